#include "tracer/loop/parked.h"

#include "tracer/call/hold.h"
#include "tracer/loop/wake.h"
#include "tracer/pin/room.h"
#include "tracer/pin/shortcut.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <sys/param.h>

void parked_serve(struct tracer *tracer)
{
    for (;;) {
        struct claim *claim = tree_lock_next(&tracer->tree_lock);
        if (claim) {
            call_attempt(hold_claimant(claim));
        } else if (tracer->room_freed) {
            room_retry_waiting(tracer);
        } else if (tracer->freeze_completed) {
            tracer->freeze_completed = false;
            FOR_EACH_TASK (task, tracer)
                if (task->call.parked_for == PARK_FREEZE && freeze_is_complete(task))
                    call_attempt(task);
        } else {
            return;
        }
    }
}

/* An open of a FIFO or a terminal sleeps only once its lookup is over, and a send or a connect once it has
 * its socket. A connect to a path is different: it looks the path up again each time that it wakes. */
static bool sleeps_past_its_lookup(const struct call *call)
{
    if (call->spec->class == CALL_OPEN)
        return call->operands[0].lookup.facts & FACT_SPECIAL;
    return call->spec->class == CALL_ADDRESS && call->claim.state == CLAIM_NONE;
}

/* A call can sleep for ever, perhaps until one of the tasks that wait for it has run. */
static void take_back_from_sleeper(struct task *task)
{
    const struct call *call = &task->call;
    bool wanted = tree_lock_is_wanted(&task->tracer->tree_lock, &call->claim);
    if (wanted)
        shortcut_recall(task);
    bool crowds = call->slot.address && task->space->waiters;
    struct task_status status;
    if (call->phase != CALL_IN_KERNEL || !(wanted || crowds || task->freeze) ||
        procfs_status(task->tid, &status) < 0 || status.state != 'S')
        return;
    /* These calls copy their arguments before they do anything that can sleep. */
    if (call->spec->class == CALL_OPEN || call->spec->class == CALL_ADDRESS)
        room_release(task);
    if (sleeps_past_its_lookup(call))
        hold_release(task);
    else if (wanted || task->freeze)
        task_interrupt(task);
}

/* A task that waits for a hung mount must still be able to die of Ctrl-C. One whose tree is being walked
 * would lose the tree lock by handling a signal, so it finishes first, as a rename in the kernel does. */
static void check_errands(struct task *task)
{
    struct task_status status;
    if (!hold_awaits_errand(task))
        call_attempt(task);
    else if (task->call.claim.state == CLAIM_NONE && procfs_status(task->tid, &status) == 0 &&
             (status.pending & ~status.blocked))
        call_step_back(task);
}

int64_t parked_tick(struct tracer *tracer)
{
    int64_t period_ns = WAKE_NEVER;
    if (tracer->tree_lock.waiting)
        tree_lock_tick(&tracer->tree_lock, clock_steady_ns());
    FOR_EACH_TASK (task, tracer) {
        if (!task->process)
            continue;
        freeze_excuse(task);
        take_back_from_sleeper(task);
        if (task->call.parked_for == PARK_ERRAND)
            check_errands(task);
        enum park_reason reason = task->call.parked_for;
        if (task->freeze || reason == PARK_TREE_LOCK || reason == PARK_AREA)
            period_ns = WAKE_FAST_NS;
        else if (shortcut_tick(task) || reason == PARK_ERRAND)
            period_ns = MIN(period_ns, WAKE_SLOW_NS);
    }
    return period_ns;
}
