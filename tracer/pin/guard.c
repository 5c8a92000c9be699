#include "tracer/pin/guard.h"

#include "tracer/loop/wake.h"
#include "tracer/pin/shortcut.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

static void drop_lock(struct task *task)
{
    struct guard *guard = &task->tracer->guard;
    if (!task->call.claim.held)
        return;
    task->call.claim.held = HOLD_NONE;
    guard->holders--;
    guard->alone = false;
    guard->releases++;
}

static bool wait_in_queue(struct task *task, enum hold wanted)
{
    struct guard *guard = &task->tracer->guard;
    struct claim *claim = &task->call.claim;
    drop_lock(task);
    claim->wanted = wanted;
    if (!claim->queued) {
        claim->queued = true;
        claim->next = NULL;
        *(guard->last ? &guard->last->call.claim.next : &guard->first) = task;
        guard->last = task;
    }
    wake_soon();
    return false;
}

void guard_leave_queue(struct task *task)
{
    struct guard *guard = &task->tracer->guard;
    if (!task->call.claim.queued)
        return;
    struct task *before = NULL, **link = &guard->first;
    for (; *link != task; link = &before->call.claim.next)
        before = *link;
    *link = task->call.claim.next;
    if (guard->last == task)
        guard->last = before;
    task->call.claim.queued = false;
}

static bool lock_is_free(const struct task *task, enum hold hold)
{
    const struct guard *guard = &task->tracer->guard;
    unsigned others = guard->holders - (task->call.claim.held ? 1 : 0);
    return others == 0 || (hold != HOLD_ALONE && !guard->alone);
}

bool guard_hold(struct task *task, enum hold hold)
{
    struct guard *guard = &task->tracer->guard;
    struct claim *claim = &task->call.claim;
    if (!PINNING || claim->held >= hold)
        return true;
    if (!lock_is_free(task, hold) && !guard->alone)
        FOR_EACH_TASK (other, task->tracer)
            shortcut_recall(other);
    if ((guard->first && guard->first != task) || !lock_is_free(task, hold))
        return wait_in_queue(task, hold);
    guard->holders += claim->held ? 0 : 1;
    guard->alone = hold == HOLD_ALONE;
    claim->held = hold;
    return true;
}

bool guard_holds_back(const struct task *task)
{
    const struct guard *guard = &task->tracer->guard;
    return guard->freezer && guard->freezer != task &&
           (guard->freezes_all || guard->freezer->sharers == task->sharers);
}

static bool freeze_is_complete(const struct tracer *tracer)
{
    FOR_EACH_TASK (task, tracer)
        if (task->state == TASK_RUNNING && guard_holds_back(task))
            return false;
    return true;
}

bool guard_freeze(struct task *task, enum dependence dependence)
{
    struct guard *guard = &task->tracer->guard;
    bool all = dependence == DEPENDS_ON_OTHERS;
    if (!PINNING || !dependence || (!all && task->sharers->count == 1))
        return true;
    if (guard->freezer == task && (guard->freezes_all || !all))
        return true;
    if ((!guard->freezer || guard->freezer == task) && (!guard->first || guard->first == task)) {
        guard->freezer = task;
        guard->freezes_all = all;
        FOR_EACH_TASK (other, task->tracer)
            if (other->state == TASK_RUNNING && guard_holds_back(other))
                task_interrupt(other);
        if (freeze_is_complete(task->tracer))
            return true;
    }
    return wait_in_queue(task, task->call.claim.held);
}

void guard_release(struct task *task)
{
    struct guard *guard = &task->tracer->guard;
    drop_lock(task);
    if (guard->freezer != task)
        return;
    guard->freezer = NULL;
    guard->releases++;
    FOR_EACH_TASK (other, task->tracer)
        if (other->state == TASK_HELD)
            task_resume(other, other->held_signal);
}

void guard_serve(struct tracer *tracer)
{
    struct guard *guard = &tracer->guard;
    for (struct task *task; (task = guard->first);) {
        if (!lock_is_free(task, task->call.claim.wanted) ||
            (guard->freezer == task && !freeze_is_complete(tracer)))
            return;
        call_attempt(task);
        if (guard->first == task)
            return;
    }
}

static void loosen(struct task *task)
{
    const struct call *call = &task->call;
    shortcut_recall(task);
    bool awaited = task->state == TASK_RUNNING && guard_holds_back(task);
    bool holds = task->state == TASK_IN_CALL && (call->claim.held || task->tracer->guard.freezer == task);
    struct task_status status;
    if ((!awaited && !holds) || procfs_status(task->tid, &status) < 0)
        return;
    if (awaited && (status.state == 'Z' || (status.state == 'D' && task->in_vfork)))
        task->state = TASK_DORMANT;
    if (!holds || status.state != 'S')
        return;
    /* An open that sleeps on a FIFO or a terminal is past its lookup. A connect looks again when it wakes. */
    if (call->spec->class == CALL_OPEN && (call->operands[0].lookup.facts & FACT_SPECIAL))
        guard_release(task);
    else
        task_interrupt(task);
}

bool guard_tick(struct tracer *tracer)
{
    struct guard *guard = &tracer->guard;
    if (!guard->first && !guard->freezer)
        return false;
    if (guard->releases == guard->releases_at_tick || guard->freezer)
        FOR_EACH_TASK (task, tracer)
            loosen(task);
    guard->releases_at_tick = guard->releases;
    return true;
}
