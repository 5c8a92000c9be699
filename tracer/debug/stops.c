/* Which of a task's stops its debugger is shown, and how the task goes on from them.
 *
 * The supervisor has stops of its own: it interrupts tasks, and has them repeat calls. The debugger sees none
 * of that. A call that is made three times for our reasons has one entry and one end for the debugger. */
#include "tracer/debug/bond.h"
#include "tracer/loop/events.h"
#include "tracer/supervisor.h"

#include <sched.h>
#include <stddef.h>
#include <sys/wait.h>

static int call_status(const struct debuggee *debuggee)
{
    return W_STOPCODE(debuggee->options & PTRACE_O_TRACESYSGOOD ? SIGTRAP | 0x80 : SIGTRAP);
}

static bool hold(struct task *task, int real, int shown)
{
    struct debuggee *debuggee = task->debuggee;
    task->state = TASK_HELD;
    debuggee->real = real;
    debuggee->wants_trap = debuggee->listening = false;
    bond_tell(debuggee, shown);
    return true;
}

/* A signal or an interrupt may have broken off a call whose end we kept back, to continue it. Under a
 * debugger such a call stays broken off, and its end is shown first. */
static bool hold_between_calls(struct task *task, int real, int shown)
{
    struct debuggee *debuggee = task->debuggee;
    restart_give_up(task);
    if (!debuggee->in_call)
        return hold(task, real, shown);
    debuggee->in_call = false;
    debuggee->deferred = shown;
    return hold(task, real, call_status(debuggee));
}

static bool is_at(const struct task *task, unsigned operation)
{
    struct __ptrace_syscall_info info;
    return ptrace(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof info, &info) > 0 && info.op == operation;
}

bool debug_before_stop(struct task *task, int status)
{
    struct debuggee *debuggee = task->debuggee;
    /* A task that was held moves on by itself only when it is killed. */
    debuggee->untold = false;
    debuggee->deferred = 0;
    switch (stop_classify(status)) {
    case STOP_SYSCALL:
        if (debuggee->pace != PACE_CALLS || debuggee->in_call || !is_at(task, PTRACE_SYSCALL_INFO_ENTRY))
            return false;
        debuggee->in_call = true;
        debuggee->call_result = -RESTART_ALWAYS;
        return hold(task, status, call_status(debuggee));
    case STOP_SIGNAL:
        return hold_between_calls(task, status, status);
    case STOP_GROUP:
        debuggee->newborn = false;
        return hold_between_calls(task, status, debuggee->seized ? status : W_STOPCODE(WSTOPSIG(status)));
    default:
        return false;
    }
}

bool debug_after_call(struct task *task)
{
    struct debuggee *debuggee = task->debuggee;
    if (task->restart.phase == RESTART_DUE) {
        debuggee->call_result = task->restart.result;
        return false;
    }
    debuggee->in_call = false;
    /* A supervised call takes the place of the step, so the kernel raises no trap. */
    return debuggee->pace != PACE_FREE &&
           hold(task, 0, debuggee->pace == PACE_STEP ? W_STOPCODE(SIGTRAP) : call_status(debuggee));
}

static bool wants_event(const struct task *task, int status)
{
    return task->call.phase == CALL_NONE && (task->debuggee->options & (1U << (status >> 16)));
}

static bool after_trap(struct task *task, int status)
{
    struct debuggee *debuggee = task->debuggee;
    bool newborn = debuggee->newborn;
    debuggee->newborn = false;
    if (!debuggee->seized && newborn)
        task_send_signal(task, SIGSTOP);
    return debuggee->seized && (newborn || debuggee->wants_trap || debuggee->listening) &&
           hold_between_calls(task, 0, status);
}

bool debug_after_stop(struct task *task, int status)
{
    struct debuggee *debuggee = task->debuggee;
    switch (stop_classify(status)) {
    case STOP_SYSCALL:
        return is_at(task, PTRACE_SYSCALL_INFO_EXIT) && debug_after_call(task);
    case STOP_TRAP:
        return after_trap(task, status);
    case STOP_EXEC:
        /* A second thread that calls exec gets the leader's id. */
        debuggee->message = (unsigned long)debuggee->id;
        debuggee->id = bond_id(debuggee->debugger, task);
        if (!debuggee->seized && !wants_event(task, status))
            task_send_signal(task, SIGTRAP);
        break;
    case STOP_ENDING:
        ptrace(PTRACE_GETEVENTMSG, task->tid, NULL, &debuggee->message);
        break;
    default:
        /* The end of a vfork has the same message as its start. */
        break;
    }
    return wants_event(task, status) && hold(task, 0, status);
}

/* A clone with CLONE_UNTRACED is a supervised call that is under way, so it is never shown. */
bool debug_after_fork(struct task *parent, struct task *child, int status)
{
    struct debuggee *debuggee = parent->debuggee;
    if (!child)
        return false;
    debuggee->message = (unsigned long)bond_id(debuggee->debugger, child);
    if (!wants_event(parent, status))
        return false;
    struct debuggee *offspring = bond_make(debuggee->debugger, child);
    offspring->seized = debuggee->seized;
    offspring->options = debuggee->options;
    offspring->newborn = true;
    return hold(parent, 0, status);
}

bool debug_wants_last_stop(const struct task *task)
{
    return task && task->debuggee && task->tracer->lifetime.phase != PHASE_KILLING &&
           wants_event(task, PTRACE_EVENT_EXIT << 16);
}

void debug_before_resume(struct task *task)
{
    struct debuggee *debuggee = task->debuggee;
    if (!debuggee->equipped)
        ptrace(PTRACE_SETOPTIONS, task->tid, NULL,
               STOP_OPTIONS | PTRACE_O_TRACEEXIT | PTRACE_O_TRACEVFORKDONE);
    debuggee->equipped = true;
    /* Any stop uses an interrupt up, and the last one was not shown. */
    if (debuggee->wants_trap)
        task_interrupt(task);
}

bool debug_steps(const struct task *task)
{
    return task->debuggee && task->debuggee->pace == PACE_STEP && !call_is_in_kernel(&task->call);
}

void stops_interrupt(struct debuggee *debuggee)
{
    debuggee->wants_trap = true;
    if (debuggee->task->state != TASK_HELD)
        task_interrupt(debuggee->task);
}

bool stops_at_signal(const struct debuggee *debuggee)
{
    return debuggee->real && !debuggee->deferred && stop_classify(debuggee->real) == STOP_SIGNAL;
}

/* `real` is the stop whose handling is still due, or 0. */
static void go_on(struct task *task, int real, int signal)
{
    task->state = TASK_STOPPED;
    if (real && stop_classify(real) != STOP_SIGNAL) {
        /* At a call's entry the kernel sends the debugger's signal to the task. */
        if (signal && stop_classify(real) == STOP_SYSCALL)
            task_send_signal(task, signal);
        events_carry_on(task, real);
        return;
    }
    events_deliver(task, signal);
}

void stops_resume(struct debuggee *debuggee, enum pace pace, int signal)
{
    debuggee->pace = pace;
    debuggee->in_call &= pace == PACE_CALLS;
    debuggee->untold = false;
    int deferred = debuggee->deferred, real = debuggee->real;
    debuggee->deferred = 0;
    if (deferred)
        bond_tell(debuggee, deferred);
    else /* A debugger can run one task of a stopped process. */
        go_on(debuggee->task, real && stop_classify(real) == STOP_GROUP ? 0 : real, signal);
}

void stops_listen(struct debuggee *debuggee)
{
    debuggee->listening = true;
    debuggee->untold = false;
    go_on(debuggee->task, debuggee->real, 0);
}

void stops_detach(struct debuggee *debuggee, int signal)
{
    struct task *task = debuggee->task;
    int real = debuggee->real;
    if (debuggee->deferred && real && stop_classify(real) == STOP_SIGNAL)
        signal = WSTOPSIG(real);
    bond_free(debuggee);
    go_on(task, real, signal);
}

long stops_describe_call(const struct debuggee *debuggee, struct __ptrace_syscall_info *info)
{
    long size = ptrace(PTRACE_GET_SYSCALL_INFO, debuggee->task->tid, sizeof *info, info);
    if (size < 0 || !debuggee->deferred)
        return size < 0 ? -errno : size;
    info->op = PTRACE_SYSCALL_INFO_EXIT;
    info->exit.rval = debuggee->call_result;
    info->exit.is_error = debuggee->call_result < 0;
    return offsetof(struct __ptrace_syscall_info, exit.is_error) + sizeof info->exit.is_error;
}
