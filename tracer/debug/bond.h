/* A debugger and the tasks that it debugs. For the files of tracer/debug/ alone. */
#pragma once

#include "tracer/debug/debug.h"

#include <sys/ptrace.h>

/* A process that debugs. Any of its threads may make requests. */
struct debugger {
    struct tracer *tracer;
    struct process *process;
    unsigned level;             /* of its pid namespace */
    struct debuggee *debuggees; /* those with the oldest news come first */
    bool writes_memory;         /* it has opened a /proc/PID/mem for writing */
};

/* How the debugger last resumed the task. */
enum pace {
    PACE_FREE,
    PACE_CALLS,
    PACE_STEP,
};

struct debuggee {
    struct debugger *debugger;
    struct debuggee *next;
    struct task *task; /* NULL once it has ended, until the debugger has heard so */
    pid_t id;          /* as the debugger's pid namespace numbers it */
    pid_t group;       /* its process group at the latest news, as the host numbers it */

    bool seized; /* by PTRACE_SEIZE, and not in one of the older ways */
    uint64_t options;
    enum pace pace;
    bool newborn;    /* it was attached at a fork, and has not stopped yet */
    bool wants_trap; /* PTRACE_INTERRUPT awaits its stop */
    bool listening;
    bool equipped; /* the kernel reports its end, and that of its vforks */

    bool in_call;     /* the debugger has seen a call's entry, and not yet its end */
    long call_result; /* what that call has come to so far */

    /* While the task is held, or has ended. These three are wait statuses. */
    int real;              /* the stop that the task really stands at, if our handling is still due; or 0 */
    int shown;             /* what the debugger is told */
    int deferred;          /* what it is told next, without the task moving; or 0 */
    bool untold;           /* no wait has returned `shown` yet */
    unsigned long message; /* for PTRACE_GETEVENTMSG */
};

/* The task's process as a debugger. From now on its threads stop at every call. */
struct debugger *debugger_of(struct task *task);

/* Takes NULL for a process that is no debugger. */
struct debuggee *debugger_find(const struct debugger *debugger, pid_t id);

struct debuggee *bond_make(struct debugger *debugger, struct task *task);
void bond_free(struct debuggee *debuggee);

/* Lets the task go, as when its debugger ends. */
void bond_break(struct debuggee *debuggee);

/* Gives the debugger something to wait for. */
void bond_tell(struct debuggee *debuggee, int status);

/* The task's id in the debugger's pid namespace. */
pid_t bond_id(const struct debugger *debugger, struct task *task);

/* Whether `process`, running `program`, has rights that the debugger lacks. */
bool bond_would_gain(const struct tracer *tracer, const struct process *debugger,
                     const struct process *process, const char *program);

/* The program that the task's process is in the middle of starting, or NULL. Its memory may already be that
 * program's. */
const char *bond_next_program(const struct task *task);

/* attach.c */
void attach_decode(struct task *task);

/* stops.c */
bool stops_at_signal(const struct debuggee *debuggee);
void stops_resume(struct debuggee *debuggee, enum pace pace, int signal);
void stops_listen(struct debuggee *debuggee);
void stops_detach(struct debuggee *debuggee, int signal);
void stops_interrupt(struct debuggee *debuggee);
long stops_describe_call(const struct debuggee *debuggee, struct __ptrace_syscall_info *info);

/* served.c: breaks off the waits of the debugger's threads, so that they look again. */
void served_wake(const struct debugger *debugger);

/* memory.c: the result of a write that the kernel refused, because the descriptor can only read. */
long memory_file_write(struct task *task, int number, const uint64_t args[SYSCALL_ARGS]);
