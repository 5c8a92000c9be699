#include "tracer/loop/events.h"

#include "policy/util/clock.h"
#include "tracer/debug/debug.h"
#include "tracer/decode/decoders.h"
#include "tracer/loop/escort.h"
#include "tracer/loop/wake.h"
#include "tracer/pin/shortcut.h"
#include "tracer/session/jobs.h"
#include "tracer/supervisor.h"
#include "tracer/task/process.h"
#include "tracer/task/procfs.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum stop_kind stop_classify(int status)
{
    switch (status >> 16) {
    case PTRACE_EVENT_SECCOMP:
        return STOP_CALL;
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        return STOP_FORK;
    case PTRACE_EVENT_EXEC:
        return STOP_EXEC;
    case PTRACE_EVENT_VFORK_DONE:
        return STOP_VFORK_DONE;
    case PTRACE_EVENT_EXIT:
        return STOP_ENDING;
    case PTRACE_EVENT_STOP:
        return WSTOPSIG(status) == SIGTRAP ? STOP_TRAP : STOP_GROUP;
    default:
        return WSTOPSIG(status) == (SIGTRAP | 0x80) ? STOP_SYSCALL : STOP_SIGNAL;
    }
}

static uint64_t clone_flags(const struct registers *registers)
{
    uint64_t args[SYSCALL_ARGS];
    registers_get_args(registers, args);
    const struct syscall_spec *spec = syscall_find(registers_number(registers));
    return spec ? call_flags(spec, args) : 0;
}

static bool is_traced(pid_t tid)
{
    siginfo_t info;
    return waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static void on_fork(struct task *parent, int status)
{
    struct tracer *tracer = parent->tracer;
    unsigned long tid = 0;
    struct registers registers;
    if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &tid) < 0 ||
        registers_read(parent->tid, &registers) < 0)
        return;
    uint64_t flags = clone_flags(&registers);
    struct task *child = task_find(tracer, (pid_t)tid);
    /* A child can be killed, and reported dead, before its birth is. */
    if (!child && is_traced((pid_t)tid))
        child = task_add(tracer, (pid_t)tid, TASK_UNBORN);
    if (child)
        process_inherit(child, parent, flags);
    if (!(flags & CLONE_THREAD))
        shortcut_recall_bursts(tracer);
    if (!parent->debuggee || !debug_after_fork(parent, child, status))
        task_resume(parent, 0);
    if (child && child->state == TASK_UNCLAIMED) {
        tracer->unclaimed--;
        events_handle(tracer, child->tid, child->birth_status);
    }
}

/* The thread that called exec now has the leader's id, and the leader is gone without a report. */
static struct task *find_exec_caller(struct task *leader)
{
    unsigned long former = 0;
    pid_t tid = leader->tid;
    if (leader->process->references == 1 || ptrace(PTRACE_GETEVENTMSG, tid, NULL, &former) < 0)
        return leader;
    struct task *caller = task_find(leader->tracer, (pid_t)former);
    if (!caller || caller == leader)
        return leader;
    task_remove(leader);
    task_renumber(caller, tid);
    return caller;
}

void events_deliver(struct task *task, int signal)
{
    jobs_signal_arrived(task, signal);
    task_resume(task, signal);
}

static void on_unsupervised_call(struct task *task)
{
    if (task->served)
        served_exit(task);
    restart_at_syscall(task);
    if (task->process->debugger)
        served_enter(task);
}

static void handle_stop(struct task *task, int status, bool newborn)
{
    switch (stop_classify(status)) {
    case STOP_CALL:
        call_enter(task);
        return;
    case STOP_SYSCALL:
        if (call_is_in_kernel(&task->call)) {
            call_exit(task);
            return;
        }
        on_unsupervised_call(task);
        break;
    case STOP_FORK:
        on_fork(task, status);
        return;
    case STOP_EXEC:
        task = find_exec_caller(task);
        exec_complete(task);
        task->restart = (struct restart){0};
        debug_after_exec(task);
        break;
    case STOP_GROUP:
        restart_at_group_stop(task);
        jobs_process_stopped(task, WSTOPSIG(status));
        task->state = TASK_LISTENING;
        ptrace(PTRACE_LISTEN, task->tid, NULL, NULL);
        return;
    case STOP_TRAP:
        task->process->stop_signal = 0;
        task->interrupted = false;
        if (!newborn) {
            escort_note_stop(task);
            restart_at_trap(task);
        }
        break;
    case STOP_SIGNAL:
        jobs_signal_arrived(task, WSTOPSIG(status));
        task_resume(task, restart_at_signal(task, WSTOPSIG(status)));
        return;
    case STOP_VFORK_DONE:
    case STOP_ENDING:
        break;
    }
    if (!task->debuggee || !debug_after_stop(task, status))
        task_resume(task, 0);
}

void events_carry_on(struct task *task, int status)
{
    handle_stop(task, status, false);
}

static void on_stop(struct task *task, int status)
{
    struct registers now;
    enum stop_kind kind = stop_classify(status);
    bool newborn = task->state == TASK_UNBORN || task->state == TASK_UNCLAIMED;
    task->state = TASK_STOPPED;
    task->entering = -1;
    task->forking = false;
    freeze_note_stop(task);
    if (task->call.phase == CALL_ON_SHORTCUT && kind != STOP_CALL && kind != STOP_EXEC &&
        registers_read(task->tid, &now) == 0)
        shortcut_settle(task, &now, false);
    if (!task->debuggee || !debug_before_stop(task, status))
        handle_stop(task, status, newborn);
}

static void on_death(struct task *task, int status)
{
    struct tracer *tracer = task->tracer;
    pid_t tid = task->tid;
    if (task->state == TASK_UNCLAIMED)
        tracer->unclaimed--;
    shortcut_settle_at_death(task, status);
    /* A leader's death is reported after all its threads'. */
    if (task_leads(task)) {
        escort_after_child(tracer, process_parent(tracer, task->process));
        process_report_end(task, status);
    }
    if (task->debuggee)
        debug_task_ended(task, status);
    task_remove(task);
    lifetime_task_ended(tracer, tid, status);
}

void events_handle(struct tracer *tracer, pid_t tid, int status)
{
    struct task *task = task_find(tracer, tid);
    if (!WIFSTOPPED(status)) {
        if (task)
            on_death(task, status);
    } else if (stop_classify(status) == STOP_ENDING && !debug_wants_last_stop(task)) {
        /* The task may have been killed in any state, and its death is reported next. */
        if (task)
            shortcut_settle_at_end(task);
        ptrace(PTRACE_CONT, tid, NULL, NULL);
    } else if (tracer->lifetime.phase == PHASE_KILLING) {
        if (!task)
            task_add(tracer, tid, TASK_UNBORN);
        else if (stop_classify(status) == STOP_EXEC)
            find_exec_caller(task);
        kill(tid, SIGKILL);
    } else if (!task) {
        task = task_add(tracer, tid, TASK_UNCLAIMED);
        task->birth_status = status;
        task->birth_ns = clock_steady_ns();
        tracer->unclaimed++;
        wake_within(WAKE_SLOW_NS);
    } else {
        on_stop(task, status);
    }
}

void events_collect_if_ended(struct tracer *tracer, pid_t tid)
{
    /* A tracer is told of stops even if it asks only for exits. */
    siginfo_t info = {0};
    int status = 0;
    waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL);
    bool ended = info.si_code == CLD_EXITED || info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED;
    if (ended && waitpid(tid, &status, WNOHANG | __WALL) == tid)
        events_handle(tracer, tid, status);
}

bool events_tick(struct tracer *tracer)
{
    if (!tracer->unclaimed)
        return false;
    int64_t now = clock_steady_ns();
    FOR_EACH_TASK (task, tracer) {
        struct task_status status;
        if (task->state != TASK_UNCLAIMED || now - task->birth_ns < 2 * NS_PER_SECOND ||
            procfs_status(task->tid, &status) < 0)
            continue;
        bool orphan = status.process == task->tid && !task_find(tracer, status.parent);
        if (orphan || now - task->birth_ns > 30 * NS_PER_SECOND)
            kill(task->tid, SIGKILL);
    }
    return true;
}
