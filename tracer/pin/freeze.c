#include "tracer/pin/freeze.h"

#include "tracer/debug/debug.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <sys/syscall.h>

/* Calls that only add a descriptor are harmless, because a call on a closed one is answered with EBADF. */
static bool can_harm(int number)
{
    switch (number) {
    case SYS_close:
    case SYS_close_range:
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
    case SYS_chdir:
    case SYS_fchdir:
    /* These can take a socket's port away. */
    case SYS_connect:
    case SYS_shutdown:
    /* These change where /proc/PID/exe and /proc/PID/map_files lead. */
    case SYS_execve:
    case SYS_execveat:
    case SYS_mmap:
    case SYS_mremap:
        return true;
    default:
        return false;
    }
}

static struct freeze_count *count_of(const struct task *task)
{
    return task->freeze == FREEZE_ALL ? &task->tracer->freeze : &task->sharers->freeze;
}

bool freeze_covers(const struct task *task)
{
    return task->sharers && (task->tracer->freeze.freezes || task->sharers->freeze.freezes);
}

bool freeze_delays(const struct task *task)
{
    /* A debugger's single step can run any call, without a stop at its entry. */
    return freeze_covers(task) && !task->freeze && (can_harm(task->entering) || debug_steps(task));
}

static void await(struct task *task)
{
    if (task->state != TASK_RUNNING || task->awaited || (task->followed && !can_harm(task->entering)))
        return;
    task->awaited = true;
    task->sharers->freeze.awaited++;
    task->tracer->freeze.awaited++;
    if (!task->followed)
        task_interrupt(task);
}

bool freeze_take(struct task *task, enum freeze_reach reach)
{
    if (task->freeze < reach) {
        freeze_release(task);
        task->freeze = reach;
        if (count_of(task)->freezes++ == 0)
            FOR_EACH_TASK (other, task->tracer)
                if (reach == FREEZE_ALL || other->sharers == task->sharers)
                    await(other);
    }
    return freeze_is_complete(task);
}

bool freeze_is_complete(const struct task *task)
{
    return count_of(task)->awaited == 0;
}

void freeze_release(struct task *task)
{
    if (!task->freeze)
        return;
    bool last = --count_of(task)->freezes == 0;
    task->freeze = FREEZE_NONE;
    if (last)
        FOR_EACH_TASK (other, task->tracer)
            if (other->state == TASK_FROZEN)
                task_resume(other, other->frozen_signal);
}

void freeze_note_stop(struct task *task)
{
    if (!task->awaited)
        return;
    task->awaited = false;
    task->tracer->freeze.awaited--;
    if (--task->sharers->freeze.awaited == 0)
        task->tracer->freeze_completed = true;
}

void freeze_excuse(struct task *task)
{
    struct task_status status;
    struct resting_place place;
    if (!task->awaited || procfs_status(task->tid, &status) < 0)
        return;
    if (status.state == 'Z' || (procfs_resting_place(task->tid, &place) && !can_harm(place.call))) {
        task->state = TASK_DORMANT;
        freeze_note_stop(task);
    }
}
