#include "tracer/loop/escort.h"

#include "policy/util/clock.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

/* A thread that only computes makes no next call, and must not slow its siblings down for long. */
#define ESCORT_MAX_NS (100 * NS_PER_MS)

/* Signals tend to come in rows, and a thread at any stop can take the next one. */
#define LINGER_NS (20 * NS_PER_MS)

void escort_note_stop(struct task *task)
{
    if (task->process->references == 1)
        return;
    task->process->returning += !task->returning;
    task->returning = true;
    task->process->escort_ends_ns = clock_steady_ns() + ESCORT_MAX_NS;
}

void escort_note_call(struct task *task)
{
    if (task->returning)
        task->process->returning--;
    task->returning = false;
}

static void interrupt_threads(struct tracer *tracer, const struct process *process)
{
    FOR_EACH_TASK (task, tracer)
        if (task->process == process && task->state == TASK_RUNNING && !task->followed)
            task_interrupt(task);
}

void escort_begin(struct task *task)
{
    escort_note_stop(task);
    if (task->process->references == 1)
        return;
    task->process->escort_lingers_ns = clock_steady_ns() + LINGER_NS;
    interrupt_threads(task->tracer, task->process);
}

/* A thread that starts a program blocks all signals meanwhile, and takes what is pending when it unblocks
 * them. Its stop for that signal would come too late for the thread that was woken. */
void escort_after_child(struct tracer *tracer, const struct process *parent)
{
    struct task_status status;
    if (parent && parent->references > 1 && procfs_status(parent->pid, &status) == 0 &&
        status_ignores(&status, SIGCHLD))
        interrupt_threads(tracer, parent);
}

bool escort_has_begun(const struct task *task)
{
    return task->process->escort_ends_ns != 0;
}

bool escort_is_needed(const struct task *task)
{
    const struct process *process = task->process;
    int64_t end_ns = process->returning ? process->escort_ends_ns : process->escort_lingers_ns;
    return end_ns && clock_steady_ns() < end_ns;
}
