#include "tracer/pin/shortcut.h"

#include "tracer/call/hold.h"
#include "tracer/loop/events.h"
#include "tracer/loop/wake.h"
#include "tracer/pin/room.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <sys/wait.h>

enum {
    /* A thread keeps its slot until its next stop, so idle threads must not be able to fill the area. */
    SLOTS_MAX = 256,
    /* This many changes, none of them a pause after the one before, are a burst. */
    BURST_CHANGES = 32,
};

#define PAUSE_NS (20 * NS_PER_MS)

static bool changes(const struct call *call)
{
    return call->plan.count && call->plan.items[call->plan.count - 1].changes;
}

/* A sandbox refuses changes with a read-only mount. A failed shortcut can leave a row without a result, which
 * a report takes for a change that was made. */
static bool changes_read_only_mount(const struct task *task)
{
    const struct lookup *lookup = &task->call.operands[0].lookup;
    return task->view.nested && changes(&task->call) &&
           host_mount_is_read_only(&task->tracer->host, task->tid,
                                   lookup->exists ? lookup->object.id.mount : lookup->parent_mount);
}

bool shortcut_is_possible(const struct task *task)
{
    /* The task's own Landlock rules refuse calls that look sure to succeed. They can even refuse to open a
     * file once it is made, so a repeat would differ. */
    if (task->process->landlocked)
        return false;
    /* The call seems to come from the way back, which the task's own filter might punish. A debugger would
     * see the task's rewritten registers there. */
    return !task->process->filtered_by_address && !task->debuggee && task->space->area == AREA_READY &&
           task->space->executable && task->space->slot_count < SLOTS_MAX && !changes_read_only_mount(task);
}

bool shortcut_may_keep_lock(const struct task *task)
{
    /* An agent's thread saves a file and falls asleep, and another starts the next step. Undo must know by
     * then that the save is over. So among threads, only a burst of changes does without second stops. */
    const struct process *process = task->process;
    bool bursting = process->burst >= BURST_CHANGES && clock_steady_ns() - process->changed_ns < PAUSE_NS;
    return !task->tracer->tree_lock.waiting &&
           (process->references == 1 || bursting || !changes(&task->call));
}

void shortcut_note_change(const struct task *task)
{
    struct process *process = task->process;
    int64_t now = clock_steady_ns();
    process->burst = now - process->changed_ns < PAUSE_NS ? process->burst + 1 : 0;
    process->changed_ns = now;
}

void shortcut_take(struct task *task, struct registers *registers)
{
    struct call *call = &task->call;
    uint8_t code[RETURN_CODE_SIZE];
    registers_make_return_code(&call->entry, call->number, code);
    call->return_code = room_pin(task, code, sizeof code);
    registers_return_through(registers, call->return_code);
    if (!(call->route.holders & HOLDERS_LOCKING))
        return;
    if (changes(call))
        wake_within(WAKE_SLOW_NS);
    /* Another thread can end the process before a change has run. Only the registers then tell. A leader that
     * ends before its threads would keep the lock for ever, because its death is reported after theirs. */
    if (task->process->references > 1 && (changes(call) || task_leads(task)) && !task->stops_at_end) {
        task->stops_at_end = true;
        ptrace(PTRACE_SETOPTIONS, task->tid, NULL, STOP_OPTIONS | PTRACE_O_TRACEEXIT);
    }
}

bool shortcut_settle(struct task *task, const struct registers *now, bool at_call_entry)
{
    struct call *call = &task->call;
    enum return_progress progress = registers_return_progress(now, call->return_code);
    bool failed = progress == RETURN_FAILED || (progress == RETURN_SUCCEEDED && at_call_entry);
    /* A task can jump to the failing branch after a success, to have one row stand for two calls. So the
     * repeated call gets a row of its own. The exception is a call that makes, moves or removes an entry: if
     * it finds the entry as it was, and nobody can have put it back, the first try really did fail. */
    if (failed && (call->route.holders & HOLDERS_LOCKING) && changes(call) && call->operands[0].has_path)
        rows_keep(&call->rows, &task->tracer->options.approval, true);
    call_conclude(task, failed ? RESULT_NOT_OBSERVED : 0);
    if (progress == RETURN_DONE)
        return false;

    struct registers registers = call->entry;
    call->retry = failed ? RETRY_OBSERVED : RETRY_NONE;
    if (failed)
        registers_repeat_call(&registers);
    else
        registers_skip_call(&registers, registers_result(now));
    registers_write(task->tid, &registers);
    return true;
}

void shortcut_settle_at_end(struct task *task)
{
    struct registers now;
    if (task->call.phase != CALL_ON_SHORTCUT || registers_read(task->tid, &now) < 0)
        return;
    bool failed = registers_return_progress(&now, task->call.return_code) == RETURN_FAILED;
    call_conclude(task, failed ? RESULT_NOT_OBSERVED : 0);
}

void shortcut_settle_at_death(struct task *task, int status)
{
    if (task->call.phase == CALL_ON_SHORTCUT && WIFEXITED(status) && !task->stops_at_end)
        call_conclude(task, 0);
}

static bool keeps_lock(const struct call *call)
{
    return call->phase == CALL_ON_SHORTCUT && call->claim.state == CLAIM_HELD;
}

enum whereabouts {
    RUNS,
    SLEEPS_IN_CALL,
    HAS_GONE_ON,
};

/* A task that sleeps in other code has left the call behind. Its call is concluded, and it need not be woken.
 */
static enum whereabouts look_for(struct task *task)
{
    struct resting_place place;
    if (!procfs_resting_place(task->tid, &place))
        return RUNS;
    if (place.address - task->call.return_code < RETURN_CODE_SIZE)
        return SLEEPS_IN_CALL;
    call_conclude(task, 0);
    return HAS_GONE_ON;
}

void shortcut_recall(struct task *task)
{
    if (keeps_lock(&task->call) && look_for(task) != HAS_GONE_ON)
        task_interrupt(task);
}

void shortcut_recall_bursts(struct tracer *tracer)
{
    for (struct claim *claim = tracer->tree_lock.first, *next = NULL; claim; claim = next) {
        struct task *task = hold_claimant(claim);
        next = claim->next;
        /* A call that sleeps on a FUSE or network mount is left alone: an interrupt would cancel its request,
         * which would then be sent a second time. */
        if (task->process->references > 1 && keeps_lock(&task->call) && changes(&task->call) &&
            look_for(task) == RUNS)
            task_interrupt(task);
    }
}

bool shortcut_tick(struct task *task)
{
    const struct call *call = &task->call;
    if (!keeps_lock(call) || !changes(call))
        return false;
    return llabs(clock_wall_ns() - call->event.time_ns) < PAUSE_NS || look_for(task) != HAS_GONE_ON;
}
