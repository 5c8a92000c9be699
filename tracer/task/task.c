#include "tracer/task/task.h"

#include "policy/util/alloc.h"
#include "tracer/debug/debug.h"
#include "tracer/loop/escort.h"
#include "tracer/supervisor.h"
#include "tracer/task/process.h"
#include "tracer/task/procfs.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

struct task *task_find(const struct tracer *tracer, pid_t tid)
{
    return map_get(&tracer->by_id, &tid, sizeof tid);
}

/* Only the tracer's thread changes the index, so it reads it without the lock. */
static void index_task(struct tracer *tracer, pid_t tid, struct task *task)
{
    pthread_mutex_lock(&tracer->lock);
    if (task)
        map_entry(&tracer->by_id, &tid, sizeof tid)->value = task;
    else
        map_remove(&tracer->by_id, &tid, sizeof tid);
    pthread_mutex_unlock(&tracer->lock);
}

struct task *task_add(struct tracer *tracer, pid_t tid, enum task_state state)
{
    struct task *task = xmalloc(sizeof *task);
    *task =
        (struct task){.tracer = tracer, .next = tracer->tasks, .tid = tid, .state = state, .entering = -1};
    if (task->next)
        task->next->previous = task;
    tracer->tasks = task;
    index_task(tracer, tid, task);
    return task;
}

void task_remove(struct task *task)
{
    struct tracer *tracer = task->tracer;
    freeze_note_stop(task);
    escort_note_call(task);
    call_abandon(task);
    debug_forget_task(task);
    index_task(tracer, task->tid, NULL);
    *(task->previous ? &task->previous->next : &tracer->tasks) = task->next;
    if (task->next)
        task->next->previous = task->previous;
    if (task->process) {
        process_release(tracer, task->process);
        space_release(task->space);
        if (--task->sharers->count == 0)
            free(task->sharers);
    }
    view_free(&task->view);
    buf_free(&task->known_directory.name);
    free(task->ids);
    free(task);
}

void task_renumber(struct task *task, pid_t tid)
{
    index_task(task->tracer, task->tid, NULL);
    index_task(task->tracer, tid, task);
    task->tid = tid;
    task->levels = 0;
}

bool task_is_watched(const struct task *task)
{
    /* An interrupt that met the task at a stop still breaks off its next call, and causes no stop of its own.
     */
    return task->restart.phase || task->interrupted || freeze_covers(task) || escort_is_needed(task) ||
           debug_watches(task);
}

void task_resume(struct task *task, int signal)
{
    if (freeze_delays(task)) {
        task->state = TASK_FROZEN;
        task->frozen_signal = signal;
        return;
    }
    if (task->debuggee)
        debug_before_resume(task);
    bool steps = debug_steps(task);
    bool in_call = call_is_in_kernel(&task->call);
    task->state = in_call ? TASK_IN_CALL : TASK_RUNNING;
    task->saw_area = task->space->area == AREA_READY;
    task->followed = in_call || (!steps && task_is_watched(task));
    /* This fails only for a task that was killed, and its death is reported next. */
    ptrace(task->followed ? PTRACE_SYSCALL
           : steps        ? PTRACE_SINGLESTEP
                          : PTRACE_CONT,
           task->tid, NULL, (long)signal);
}

void task_interrupt(struct task *task)
{
    task->interrupted = true;
    ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL);
}

void task_send_signal(const struct task *task, int signal)
{
    syscall(SYS_tgkill, task->process->pid, task->tid, signal);
}

unsigned task_pid_level(struct task *task)
{
    struct task_status status;
    if (!task->levels && task->tracer->host.generation && procfs_status(task->tid, &status) == 0) {
        task->levels = status.levels;
        task->ids = xreallocarray(task->ids, status.levels, sizeof *task->ids);
        memcpy(task->ids, status.tids, status.levels * sizeof *task->ids);
    }
    return task->levels ? task->levels - 1 : 0;
}

pid_t task_translate_pid(const struct task *viewer, pid_t pid)
{
    unsigned level = task_pid_level(task_find(viewer->tracer, viewer->tid));
    if (level == 0)
        return pid;
    FOR_EACH_TASK (task, viewer->tracer) {
        unsigned own = task_pid_level(task);
        if (own >= level && task->ids[level] == pid &&
            procfs_namespace_contains(viewer->tid, task->tid, own - level))
            return task->tid;
    }
    return 0;
}

bool pid_is_supervisor(pid_t pid)
{
    return pid > 0 && syscall(SYS_tgkill, getpid(), pid, 0) == 0;
}
