#include "tracer/call/call.h"

#include "policy/util/alloc.h"
#include "tracer/call/verdict.h"
#include "tracer/decode/decoders.h"
#include "tracer/loop/wake.h"
#include "tracer/pin/shortcut.h"
#include "tracer/supervisor.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static enum step decode_refused(struct task *task)
{
    return judge_refusal(task, task->call.spec->refusal, "");
}

static enum step (*const decoders[CALL_CLASS_COUNT])(struct task *task) = {
    [CALL_REFUSED] = decode_refused, [CALL_OPEN] = decode_open,       [CALL_CHANGE] = decode_change,
    [CALL_MOVE] = decode_move,       [CALL_EXEC] = decode_exec,       [CALL_SOCKET] = decode_socket,
    [CALL_ADDRESS] = decode_address, [CALL_LISTEN] = decode_listen,   [CALL_SIGNAL] = decode_signal,
    [CALL_CLONE] = decode_clone,     [CALL_SANDBOX] = decode_sandbox, [CALL_MEMORY] = decode_memory,
    [CALL_CONTROL] = decode_control, [CALL_LIST] = decode_list,
};

static void stop_awaiting_room(struct task *task)
{
    if (task->call.awaits_room)
        task->space->waiters--;
    task->call.awaits_room = false;
}

static void free_slot(struct task *task)
{
    if (task->call.slot.address && task->space->waiters)
        task->tracer->room_freed = true;
    slot_release(task->space, &task->call.slot);
}

enum step call_reserve(struct task *task, uint32_t size)
{
    struct space *space = task->space;
    if (space->area == AREA_ABSENT || space->area == AREA_UNSURE)
        return STEP_MAP;
    if (space->area == AREA_UNAVAILABLE)
        return judge_refusal(task, REFUSAL_UNREADABLE, "the pinned area cannot be mapped");
    if (space->area == AREA_READY && slot_reserve(space, &task->call.slot, size))
        return STEP_RUN;
    task->call.awaits_room = true;
    space->waiters++;
    return STEP_PARK;
}

uint64_t call_pin(struct task *task, const void *bytes, size_t length)
{
    struct buf *pinned = &task->tracer->pinned;
    while (pinned->length % sizeof(uint64_t))
        buf_add_char(pinned, '\0');
    uint64_t address = task->call.slot.address + pinned->length;
    buf_add(pinned, bytes, length);
    return address;
}

void calls_retry_for_room(struct tracer *tracer)
{
    tracer->room_freed = false;
    FOR_EACH_TASK (task, tracer)
        if (task->call.awaits_room)
            call_judge(task);
}

static long finish_mapping(struct task *task, long result)
{
    struct space *space = task->space;
    space->area = result == AREA_START ? AREA_READY : AREA_UNAVAILABLE;
    /* A security module can forbid executable memory. The area works without, only slower. */
    if (space->executable && (result == -EACCES || result == -EPERM)) {
        space->executable = false;
        space->area = AREA_ABSENT;
    }
    task->tracer->room_freed |= task->space->waiters > 0;
    task->call.repeat = true;
    return result;
}

static void turn_into_mapping(struct task *task)
{
    struct call *call = &task->call;
    int fixed = task->space->area == AREA_UNSURE ? MAP_FIXED : MAP_FIXED_NOREPLACE;
    const uint64_t args[SYSCALL_ARGS] = {AREA_START,
                                         AREA_END - AREA_START,
                                         PROT_READ | (task->space->executable ? PROT_EXEC : 0),
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | fixed,
                                         UINT64_MAX,
                                         0};
    task->space->area = AREA_MAPPING;
    call->number = SYS_mmap;
    memcpy(call->args, args, sizeof args);
    call->finish = finish_mapping;
    call->unobserved = false;
}

static void finish_change(struct task *task, int code)
{
    struct call *call = &task->call;
    if (call->changing) {
        const struct change_hook *hook = &task->tracer->options.change;
        call->changing = false;
        if (hook->after)
            hook->after(hook->context, &call->event, code);
    }
}

static void release(struct task *task, int code)
{
    finish_change(task, code);
    task->call.in_flight = false;
    free_slot(task);
    guard_release(task);
}

void call_conclude(struct task *task, int code)
{
    rows_conclude(task, code);
    release(task, code);
}

static bool is_rewritten(const struct call *call)
{
    return call->number != call->given_number || memcmp(call->args, call->given, sizeof call->args) != 0;
}

static void answer(struct task *task)
{
    struct call *call = &task->call;
    struct registers registers = call->entry;
    call_conclude(task, call->answer < 0 ? (int)-call->answer : 0);
    registers_skip_call(&registers, call->answer);
    registers_write(task->tid, &registers);
    task_resume(task, 0);
}

static bool write_pinned(struct task *task)
{
    const struct buf *pinned = &task->tracer->pinned;
    const struct slot *slot = &task->call.slot;
    return !pinned->length ||
           (pinned->length <= slot->size &&
            space_write(task->space, task->tid, slot->address, pinned->data, pinned->length) == 0);
}

static void run(struct task *task)
{
    struct call *call = &task->call;
    struct registers registers = call->entry;
    bool shortcut = shortcut_take(task, &registers);
    if (!write_pinned(task)) {
        call->return_code = 0;
        call->answer = -EACCES;
        rows_explain(task, "its arguments could not be pinned");
        answer(task);
        return;
    }
    bool rewritten = shortcut || is_rewritten(call);
    if (rewritten) {
        registers_set_call(&registers, call->number, call->args);
        registers_write(task->tid, &registers);
    }
    if (shortcut) {
        if (call->shortcut == SHORTCUT_FREE) {
            finish_change(task, RESULT_NOT_OBSERVED);
            guard_release(task);
        }
    } else if (call->unobserved && !rewritten) {
        call_conclude(task, RESULT_NOT_OBSERVED);
    } else {
        call->in_flight = true;
        if (task->tracer->guard.freezer == task)
            wake_soon();
    }
    task_resume(task, 0);
}

static enum step decode(struct task *task)
{
    struct call *call = &task->call;
    stop_awaiting_room(task);
    task->state = TASK_STOPPED;
    call->number = call->given_number;
    memcpy(call->args, call->given, sizeof call->args);
    call->finish = NULL;
    call->unobserved = call->repeat = false;
    call->shortcut = SHORTCUT_NONE;
    call->claim.waits = false;
    buf_truncate(&task->tracer->pinned, 0);

    /* A call outside the table stopped for an inner filter. With no tracer, that gives ENOSYS. */
    enum step (*decoder)(struct task *) = call->spec ? decoders[call->spec->class] : NULL;
    return decoder && !syscall_is_missing(call->number) ? decoder(task) : call_fail(call, ENOSYS);
}

static void act(struct task *task, enum step step)
{
    struct call *call = &task->call;
    if (!call->claim.waits)
        guard_leave_queue(task);

    if (step == STEP_PARK || step == STEP_MAP) {
        rows_keep(task);
        free_slot(task);
        if (!call->claim.waits)
            guard_release(task);
    }
    if (step == STEP_PARK) {
        task->state = TASK_PARKED;
        return;
    }
    if (step != STEP_RUN || call->no_shortcut)
        call->shortcut = SHORTCUT_NONE;
    call->avoid_direct = call->no_shortcut = false;
    if (step == STEP_MAP)
        turn_into_mapping(task);
    if (step == STEP_ANSWER)
        answer(task);
    else
        run(task);
}

void call_judge(struct task *task)
{
    act(task, decode(task));
    /* Last, so that the task does not wait for it. */
    for (size_t i = 0; i < COUNT_OF(task->call.operands); i++)
        lookup_close(&task->call.operands[i].lookup);
}

void call_enter(struct task *task)
{
    struct call *call = &task->call;
    struct registers now;
    if (registers_read(task->tid, &now) < 0)
        return;
    if (call->return_code && shortcut_settle(task, &now, true)) {
        task_resume(task, 0);
        return;
    }
    call->entry = now;
    task->restart.phase = RESTART_NONE;
    call->given_number = registers_number(&call->entry);
    registers_get_args(&call->entry, call->given);
    call->spec = syscall_find(call->given_number);
    call_judge(task);
}

void call_exit(struct task *task)
{
    struct call *call = &task->call;
    long kernel_result = 0;
    if (registers_read_result(task->tid, &kernel_result) < 0)
        return;
    long result = kernel_result == -EINTR && task->interrupted ? -RESTART_NO_HANDLER : kernel_result;
    if (call->finish)
        result = call->finish(task, result);

    bool broken_off = result <= -RESTART_SYS && result >= -RESTART_BLOCK;
    int code = broken_off ? EINTR : result < 0 ? (int)-result : 0;
    if (broken_off)
        rows_report(task, code);
    if (broken_off || call->repeat)
        rows_keep(task);
    call_conclude(task, code);

    if (call->repeat || result != kernel_result || is_rewritten(call)) {
        struct registers registers = call->entry;
        if (call->repeat)
            registers_repeat_call(&registers);
        else
            registers_set_result(&registers, result);
        registers_write(task->tid, &registers);
    }
    task_resume(task, 0);
}

void call_step_back(struct task *task)
{
    struct registers registers = task->call.entry;
    registers_repeat_call(&registers);
    registers_write(task->tid, &registers);
    task_resume(task, 0);
}

void call_abandon(struct task *task)
{
    struct call *call = &task->call;
    if (!task->process)
        return;
    if (call->in_flight && call->finish == finish_mapping) {
        task->space->area = AREA_UNSURE;
        task->tracer->room_freed = true;
    }
    /* A call that reshapes the tree may have run, unseen, before the task was killed. */
    if (call->in_flight && call->claim.held == HOLD_ALONE &&
        (task->tracer->host.generation || call->spec->class == CALL_SANDBOX))
        task->tracer->host.generation++;
    stop_awaiting_room(task);
    guard_leave_queue(task);
    task->state = TASK_STOPPED;
    release(task, RESULT_NOT_OBSERVED);
    rows_free(task);
    exec_plan_free(TAKE(call->exec));
    buf_free(&call->text);
    for (size_t i = 0; i < COUNT_OF(call->operands); i++) {
        buf_free(&call->operands[i].path);
        lookup_release(&call->operands[i].lookup);
    }
}
