/* A child's pidfd becomes readable the moment that the child ends. But its parent cannot reap it until the
 * tracer has collected it, so a wait with WNOHANG would find nothing, and tokio, for one, panics at that.
 * Such a wait therefore stops if it names one child, and that child is collected first. */
#include "tracer/decode/decoders.h"
#include "tracer/loop/events.h"
#include "tracer/task/procfs.h"

#include <sys/syscall.h>
#include <sys/wait.h>

/* The host's id for the child that the call names, or 0 or less. */
static pid_t find_child(const struct task *task)
{
    const uint64_t *args = task->call.given;
    if (task->call.given_number == SYS_wait4)
        return task_translate_pid(task, (pid_t)args[0]);
    if ((int)args[0] == P_PID)
        return task_translate_pid(task, (pid_t)args[1]);
    return procfs_pidfd_target(task->tid, (int)args[1]);
}

static void collect_child(struct task *task)
{
    const struct task *child = task_find(task->tracer, find_child(task));
    if (child && child->process != task->process)
        events_collect_if_ended(task->tracer, child->tid);
}

void decode_reap(struct task *task)
{
    task->call.plan.unobserved = true;
    task->call.plan.prepare = collect_child;
}
