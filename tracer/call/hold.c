#include "tracer/call/hold.h"

#include "tracer/pin/shortcut.h"
#include "tracer/supervisor.h"

struct route_needs hold_needs(const struct task *task)
{
    const struct call *call = &task->call;
    const struct call_plan *plan = &call->plan;
    /* A call that will not run needs no more than a lookup that no rename has disturbed. */
    if (!plan_may_run(plan))
        return (struct route_needs){.premises = plan->premises & RESTS_ON_NAME,
                                    .available = BY_SHARED_LOCK | (plan->offers & BY_SECOND_LOOK)};

    unsigned available = HOLDERS_ALWAYS | plan->offers;
    if (task->sharers->count == 1)
        available |= BY_NO_SHARER;
    if (task->space->area != AREA_UNAVAILABLE)
        available |= BY_PINNED_AREA;
    /* The task's own seccomp filter would see the other call, and might kill the task for it. */
    if (task->process->filtered)
        available &= ~(unsigned)(BY_NO_SYMLINKS | BY_CALL_BY_NAME);
    if (!PINNING || call->retry == RETRY_AS_GIVEN)
        available &= ~(unsigned)HOLDERS_REWRITING;
    return (struct route_needs){
        .premises = plan->premises,
        .available = available,
        .may_shortcut = plan->repeatable && call->retry == RETRY_NONE && shortcut_is_possible(task),
        /* The task's next stop is taken for the call's success. With a second thread, that stop could be an
         * exit in the middle of the call. */
        .may_keep_lock = task->process->references == 1 && !task->tracer->guard.first,
    };
}

enum park_reason hold_take(struct task *task, unsigned holders)
{
    if ((holders & HOLDERS_LOCKING) && !guard_hold(task, holders & BY_SOLE_LOCK ? HOLD_ALONE : HOLD_SHARED))
        return PARK_TREE_LOCK;
    if ((holders & HOLDERS_FREEZING) &&
        !guard_freeze(task, holders & BY_FREEZE_OF_ALL ? DEPENDS_ON_OTHERS : DEPENDS_ON_SHARERS))
        return PARK_FREEZE;
    return PARK_NONE;
}

void hold_end_attempt(struct task *task, enum park_reason reason)
{
    if (reason == PARK_TREE_LOCK || reason == PARK_FREEZE)
        return;
    guard_leave_queue(task);
    if (reason != PARK_NONE)
        guard_release(task);
}

void hold_release(struct task *task)
{
    guard_release(task);
}
