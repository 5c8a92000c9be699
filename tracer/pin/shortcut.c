#include "tracer/pin/shortcut.h"

#include "tracer/call/verdict.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

/* A thread keeps its slot until its next stop, so idle threads must not be able to fill the area. */
enum {
    SLOTS_MAX = 256
};

static bool is_possible(const struct task *task)
{
    const struct guard *guard = &task->tracer->guard;
    if (!task->call.shortcut || task->process->filtered || !task->space->executable ||
        task->space->slot_count > SLOTS_MAX || guard->freezer == task || rows_needed_consent(task))
        return false;
    /* Another thread could end the process in mid-call, and its exit would pass for success. */
    return task->call.shortcut == SHORTCUT_FREE || (task->process->references == 1 && !guard->first);
}

bool shortcut_take(struct task *task, struct registers *registers)
{
    struct call *call = &task->call;
    if (!is_possible(task))
        return false;
    uint8_t code[RETURN_CODE_SIZE];
    registers_make_return_code(&call->entry, code);
    call->return_code = call_pin(task, code, sizeof code);
    call->slot.size = (uint32_t)(task->tracer->pinned.length + 7) & ~7U;
    registers_return_through(registers, call->return_code);
    return true;
}

bool shortcut_settle(struct task *task, const struct registers *now, bool at_call_entry)
{
    struct call *call = &task->call;
    enum return_progress progress = registers_return_progress(now, call->return_code);
    bool failed = progress == RETURN_FAILED || (progress == RETURN_SUCCEEDED && at_call_entry);
    call->return_code = 0;
    /* A task can jump to the failing branch by itself, so the next attempt gets a row of its own, unless
     * that attempt finds the entry just as it was. */
    if (failed && call->shortcut == SHORTCUT_LOCKED)
        rows_keep_for_next(task);
    call_conclude(task, failed ? RESULT_NOT_OBSERVED : 0);
    if (progress == RETURN_DONE)
        return false;

    struct registers registers = call->entry;
    call->no_shortcut = failed;
    if (failed)
        registers_repeat_call(&registers);
    else
        registers_skip_call(&registers, registers_result(now));
    registers_write(task->tid, &registers);
    return true;
}

void shortcut_recall(struct task *task)
{
    struct call *call = &task->call;
    uint64_t at = 0;
    if (!call->return_code || !call->claim.held)
        return;
    /* An interrupt would cut a blocking write short, so a task that sleeps elsewhere is left asleep. */
    if (procfs_resting_place(task->tid, &at) && at - call->return_code >= RETURN_CODE_SIZE) {
        call->return_code = 0;
        call_conclude(task, 0);
    } else {
        task_interrupt(task);
    }
}
