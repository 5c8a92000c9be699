#include "tracer/call/call.h"

#include "tracer/call/hold.h"
#include "tracer/call/verdict.h"
#include "tracer/debug/debug.h"
#include "tracer/decode/decoders.h"
#include "tracer/loop/wake.h"
#include "tracer/pin/room.h"
#include "tracer/pin/shortcut.h"
#include "tracer/staging/staging.h"
#include "tracer/supervisor.h"

#include <string.h>

static void enter_phase(struct call *call, enum call_phase next)
{
    bool drawn = next == CALL_AT_ENTRY ? call->phase == CALL_NONE || call->phase == CALL_PARKED
                                       : next == CALL_NONE || call->phase == CALL_AT_ENTRY;
    /* With a call in an unknown state nothing can be promised. The kernel kills the session with us. */
    if (!drawn) {
        fprintf(stderr, "agenttrace: internal error: a call went from phase %d to %d\n", call->phase, next);
        abort();
    }
    call->phase = next;
    call->parked_for = PARK_NONE;
    if (next != CALL_ON_SHORTCUT)
        call->return_code = 0;
}

static void finish_change(struct task *task, int code)
{
    const struct change_hook *hook = &task->tracer->options.change;
    if (task->call.changing && hook->after)
        hook->after(hook->context, &task->call.event, code);
    task->call.changing = false;
}

static void keep_rows(struct task *task)
{
    rows_keep(&task->call.rows, &task->tracer->options.approval, false);
}

void call_conclude(struct task *task, int code)
{
    rows_conclude(&task->call.rows, &task->tracer->options.sink, code);
    finish_change(task, code);
    enter_phase(&task->call, CALL_NONE);
    room_release(task);
    hold_release(task);
}

static bool is_rewritten(const struct call *call)
{
    return call->number != call->given_number || memcmp(call->args, call->given, sizeof call->args) != 0;
}

static void answer(struct task *task)
{
    long result = task->call.plan.answer;
    struct registers registers = task->call.entry;
    call_conclude(task, result < 0 ? (int)-result : 0);
    registers_skip_call(&registers, result);
    registers_write(task->tid, &registers);
    task_resume(task, 0);
}

static void run(struct task *task)
{
    struct call *call = &task->call;
    struct registers registers = call->entry;
    if (call->route.shortcut)
        shortcut_take(task, &registers);
    if (!room_write(task)) {
        verdict_fail(task, EACCES, "its arguments could not be pinned");
        answer(task);
        return;
    }
    bool rewritten = call->route.shortcut || is_rewritten(call);
    if (rewritten)
        registers_set_call(&registers, call->number, call->args);
    /* A task that was just killed keeps its old registers. On a shortcut those would pass for a success. */
    if (rewritten ? registers_write(task->tid, &registers) < 0 : call->plan.unobserved) {
        call_conclude(task, RESULT_NOT_OBSERVED);
        task_resume(task, 0);
        return;
    }

    enter_phase(call, call->route.shortcut ? CALL_ON_SHORTCUT : CALL_IN_KERNEL);
    /* The lock was taken for the lookup, and the route may not need it. The change hook relies on it for as
     * long as it awaits a result, which a shortcut without the lock does not give. */
    if (!(call->route.holders & (HOLDERS_LOCKING | HOLDERS_FREEZING)) &&
        (call->route.shortcut || !call->changing)) {
        finish_change(task, RESULT_NOT_OBSERVED);
        hold_release(task);
    }
    /* If the call blocks, the tick has to end the freeze. */
    if (call->route.holders & HOLDERS_FREEZING)
        wake_soon();
    task_resume(task, 0);
}

static void map_area(struct task *task)
{
    struct registers registers = task->call.entry;
    hold_release(task);
    room_start_mapping(task, &registers);
    registers_write(task->tid, &registers);
    enter_phase(&task->call, CALL_MAPPING);
    task_resume(task, 0);
}

static void park(struct task *task, enum park_reason reason)
{
    keep_rows(task);
    room_release(task);
    hold_park(task, reason);
    if (reason == PARK_AREA)
        room_await(task);
    enter_phase(&task->call, CALL_PARKED);
    task->call.parked_for = reason;
    task->state = TASK_PARKED;
}

static void plan_and_route(struct task *task)
{
    struct call *call = &task->call;
    decode_close(call);
    plan_clear(&call->plan);
    decode(task);
    struct route_needs needs = hold_needs(task);
    call->route = route_choose(&needs);
    if (call->route.unheld) {
        plan_fail(task, EACCES, "the pinned area cannot be mapped");
        call->route = (struct call_route){0};
    }
}

/* Decodes the call, and takes the lock and the freeze that its route needs. */
static enum park_reason decode_and_hold(struct task *task)
{
    struct remote_mounts *remote = &task->tracer->host.remote;
    struct errand **scout = &task->call.errands[ERRAND_SCOUT];
    if (!*scout || !(*scout)->done)
        remote_begin_watch(remote, scout);
    plan_and_route(task);
    if (!remote_end_watch(remote))
        return hold_take(task);
    hold_release(task);
    if (*scout && !(*scout)->started)
        errand_start(*scout);
    return PARK_ERRAND;
}

static bool uses_area(const struct call *call)
{
    return plan_may_run(&call->plan) &&
           ((call->route.holders & BY_PINNED_AREA) || call->route.shortcut || call->plan.room);
}

static void attempt(struct task *task)
{
    struct call *call = &task->call;
    if (decode_usually_pins(task) && room_needs_mapping(task)) {
        map_area(task);
        return;
    }
    enum park_reason reason = decode_and_hold(task);
    if (!reason && uses_area(call)) {
        if (room_needs_mapping(task)) {
            map_area(task);
            return;
        }
        reason = room_reserve(task, call->plan.room) ? PARK_NONE : PARK_AREA;
    }
    if (!reason)
        reason = verdicts_carry_out(task, 0);
    if (reason) {
        park(task, reason);
        return;
    }

    call->retry = RETRY_NONE;
    call->number = call->given_number;
    memcpy(call->args, call->given, sizeof call->args);
    buf_truncate(&task->tracer->pinned, 0);
    if (call->plan.prepare && !call->plan.answered)
        call->plan.prepare(task);
    if (call->plan.answered)
        answer(task);
    else
        run(task);
}

void call_attempt(struct task *task)
{
    if (task->call.parked_for == PARK_AREA)
        room_stop_awaiting(task);
    enter_phase(&task->call, CALL_AT_ENTRY);
    task->state = TASK_STOPPED;
    attempt(task);
    /* This comes last, so that the task does not wait for it. */
    decode_close(&task->call);
}

void call_enter(struct task *task)
{
    struct call *call = &task->call;
    struct registers now;
    if (registers_read(task->tid, &now) < 0)
        return;
    if (call->phase == CALL_ON_SHORTCUT && shortcut_settle(task, &now, true)) {
        task_resume(task, 0);
        return;
    }
    staging_settle(task);
    call->entry = now;
    restart_note_entry(task, &now);
    /* A scout that is still out is kept, so that a call which signals keep breaking off does not send many.
     */
    if (call->errands[ERRAND_SCOUT] && call->errands[ERRAND_SCOUT]->done)
        errand_release(TAKE(call->errands[ERRAND_SCOUT]));
    call->given_number = registers_number(&call->entry);
    registers_get_args(&call->entry, call->given);
    call->spec = syscall_find(call->given_number);
    call->route = (struct call_route){0};
    call_attempt(task);
}

/* Ends this attempt without a result. The task goes back to the instruction that made the call. */
static void repeat(struct task *task)
{
    struct registers registers = task->call.entry;
    keep_rows(task);
    call_conclude(task, RESULT_NOT_OBSERVED);
    registers_repeat_call(&registers);
    registers_write(task->tid, &registers);
    task_resume(task, 0);
}

/* A rewritten call can fail where the task's own would not: the task may not search a directory above
 * its working directory, or the tree has changed since the lookup. */
static bool may_be_fault_of_route(const struct call *call, long result)
{
    if (!(call->route.holders & HOLDERS_REWRITING))
        return false;
    if ((call->route.holders & (BY_CALL_BY_NAME | BY_OPEN_FLAGS)) &&
        (result == -ENOENT || result == -ENOTDIR || (result == -EEXIST && call->spec->class == CALL_OPEN)))
        return true;
    return result == -EACCES || result == -ELOOP || (result == -ENOSYS && call->number != call->given_number);
}

void call_exit(struct task *task)
{
    struct call *call = &task->call;
    long kernel_result = 0;
    if (registers_read_result(task->tid, &kernel_result) < 0)
        return;
    if (call->phase == CALL_MAPPING) {
        room_finish_mapping(task, kernel_result);
        repeat(task);
        return;
    }
    if (may_be_fault_of_route(call, kernel_result)) {
        call->retry = RETRY_AS_GIVEN;
        finish_change(task, (int)-kernel_result);
        repeat(task);
        return;
    }
    /* An EINTR that our own interrupt caused becomes a restart. */
    long result = kernel_result == -EINTR && task->interrupted ? -RESTART_NO_HANDLER : kernel_result;
    if (call->plan.finish)
        result = call->plan.finish(task, result);

    /* After a signal the kernel may restart the call, or fail it with EINTR. A restart replaces the result.
     */
    bool broken_off = result <= -RESTART_SYS && result >= -RESTART_BLOCK;
    int code = broken_off ? EINTR : result < 0 ? (int)-result : 0;
    if (broken_off) {
        rows_report(&call->rows, &task->tracer->options.sink, code);
        keep_rows(task);
    }
    call_conclude(task, code);

    if (result != kernel_result || is_rewritten(call)) {
        struct registers registers = call->entry;
        /* The kernel might restart the call with our first argument in place of the task's. */
        if (MACHINE_HIDES_FIRST_ARG && code == EINTR && call->args[0] != call->given[0])
            registers_repeat_call(&registers);
        else
            registers_set_result(&registers, result);
        registers_write(task->tid, &registers);
    }
    restart_after_call(task, result);
    if (!task->debuggee || !debug_after_call(task))
        task_resume(task, 0);
}

long call_refuse_late(struct task *task, int number, enum refusal refusal, const char *target)
{
    struct call *call = &task->call;
    call->spec = syscall_find(number);
    plan_clear(&call->plan);
    plan_add_refusal(task, refusal, target);
    long result = verdicts_carry_out(task, 0) ? -EPERM : call->plan.answer;
    call_conclude(task, (int)-result);
    return result;
}

void call_step_back(struct task *task)
{
    repeat(task);
}

void call_abandon(struct task *task)
{
    struct call *call = &task->call;
    if (!task->process)
        return;
    if (call->phase == CALL_MAPPING)
        room_abandon_mapping(task);
    if (call->parked_for == PARK_AREA)
        room_stop_awaiting(task);
    /* A mount, or the move of a mount point, may have run just before the task was killed. */
    if (call->phase == CALL_IN_KERNEL && (call->route.holders & BY_SOLE_LOCK) &&
        (task->tracer->host.generation || call->spec->class == CALL_SANDBOX))
        task->tracer->host.generation++;
    task->state = TASK_STOPPED;
    call_conclude(task, RESULT_NOT_OBSERVED);
    errand_release(call->errands[ERRAND_SCOUT]);
    rows_free(&call->rows, &task->tracer->options.approval);
    plan_clear(&call->plan);
    decode_free(call);
}
