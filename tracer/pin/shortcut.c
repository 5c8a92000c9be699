#include "tracer/pin/shortcut.h"

#include "tracer/pin/room.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

/* A thread keeps its slot until its next stop, so idle threads must not be able to fill the area. */
enum {
    SLOTS_MAX = 256
};

bool shortcut_is_possible(const struct task *task)
{
    /* The way back stops the task with a call of our choice, which the task's own filter might punish.
     * A debugger would see the task's rewritten registers there. */
    return !task->process->filtered && !task->debuggee && task->space->area == AREA_READY &&
           task->space->executable && task->space->slot_count < SLOTS_MAX;
}

void shortcut_take(struct task *task, struct registers *registers)
{
    struct call *call = &task->call;
    uint8_t code[RETURN_CODE_SIZE];
    registers_make_return_code(&call->entry, code);
    call->return_code = room_pin(task, code, sizeof code);
    registers_return_through(registers, call->return_code);
}

bool shortcut_settle(struct task *task, const struct registers *now, bool at_call_entry)
{
    struct call *call = &task->call;
    enum return_progress progress = registers_return_progress(now, call->return_code);
    bool failed = progress == RETURN_FAILED || (progress == RETURN_SUCCEEDED && at_call_entry);
    /* A task can jump to the failing branch after a success, to have one row stand for two calls. So the
     * repeated call gets a row of its own. The exception is a call that makes or removes an entry: if the
     * very next request finds the entry as it was, the first try really did fail. */
    if (failed && (call->route.holders & BY_SHARED_LOCK))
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

void shortcut_recall(struct task *task)
{
    struct call *call = &task->call;
    struct resting_place place;
    if (call->phase != CALL_ON_SHORTCUT || call->claim.state != CLAIM_HELD)
        return;
    /* A task that sleeps in other code has left the call behind, and need not be woken. */
    if (procfs_resting_place(task->tid, &place) && place.address - call->return_code >= RETURN_CODE_SIZE)
        call_conclude(task, 0);
    else
        task_interrupt(task);
}
