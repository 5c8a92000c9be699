/* The session's threads and processes. */
#pragma once

#include "policy/util/strv.h"
#include "tracer/call/call.h"
#include "tracer/loop/restart.h"
#include "tracer/path/view.h"
#include "tracer/pin/freeze.h"

struct debuggee;
struct debugger;
struct served_call;
struct tracer;

/* What a process runs. Forks share it. */
struct program {
    unsigned references;
    char *path;
    struct strv argv;
};

struct process {
    unsigned references; /* its tasks */
    pid_t pid;
    uint64_t serial; /* unlike a pid, never reused */
    pid_t parent_pid;
    uint64_t parent_serial;

    struct program *program;
    char *ancestors;      /* as in struct request */
    uint64_t image;       /* its row in the record */
    uint64_t next_parent; /* the parent of the image that its next exec starts */
    unsigned depth;       /* of its next exec */
    int64_t exec_ns;      /* on the steady clock; 0 until it calls exec */

    bool filtered;            /* it has a seccomp filter of its own, which sees rewritten calls */
    bool filtered_by_address; /* that filter looks at where a call comes from */
    bool landlocked;          /* it has Landlock rules of its own */
    bool sandboxed;           /* it, or an ancestor, has made a namespace or a mount */
    bool not_dumpable;        /* it asked for that, and was told yes */
    int stop_signal;          /* while it is group-stopped */
    bool told_to_end;         /* it outran the command time-out */

    int64_t shortest_timeout_ns; /* on any of its descriptors, or 0; see loop/sleepers.h */
    unsigned returning;          /* threads on their way back from a stop; see loop/escort.h */
    int64_t escort_ends_ns, escort_lingers_ns;

    int64_t changed_ns; /* its latest change, on the steady clock */
    uint64_t burst;     /* how many came right before that one; see pin/shortcut.c */

    struct debugger *debugger; /* if it is one; see debug/debug.h */
    uint64_t named_debugger;   /* the serial of the process that it named with PR_SET_PTRACER */
};

/* Tasks that share a working directory or a descriptor table, or once did. */
struct sharers {
    unsigned count;
    struct freeze_count freeze;
};

enum task_state {
    TASK_UNCLAIMED, /* stopped at birth, before its parent's fork was reported */
    TASK_UNBORN,    /* its parent's fork was reported first */
    TASK_RUNNING,
    TASK_STOPPED,   /* the stop is being handled */
    TASK_IN_CALL,   /* in a supervised call; it stops when the call ends */
    TASK_PARKED,    /* at a call's entry, until a new attempt is made */
    TASK_FROZEN,    /* at a call's entry or before a debugger's step, to be resumed when a freeze ends */
    TASK_HELD,      /* until its debugger resumes it */
    TASK_LISTENING, /* group-stopped */
    TASK_DORMANT,   /* interrupted in a sleep that this does not end, or a zombie: it will stop before it runs
                       again */
};

struct task {
    struct tracer *tracer;
    struct task *next, *previous;
    pid_t tid;
    enum task_state state;
    struct process *process; /* these three are NULL while it is unclaimed */
    struct space *space;
    struct sharers *sharers;
    struct view view;
    struct known_directory known_directory;
    struct call call;

    bool followed;     /* it was resumed so that it stops at the next entry or exit of any call */
    bool interrupted;  /* PTRACE_INTERRUPT was sent, and may yet break off a call */
    bool stops_at_end; /* it stops once more before it dies; see pin/shortcut.c */
    int entering;      /* the call at whose entry it last stopped, or -1 after any other stop */

    /* See loop/restart.h, loop/sleepers.h and loop/escort.h. */
    struct restart restart;
    struct timed_entry timed_entry;
    struct registers before_handler; /* where the latest signal with a handler met it */
    struct {
        uint64_t sleeps;
        int64_t at_ns;
    } seen_asleep;
    bool stray_sigpipe; /* the next SIGPIPE comes from a continued send, and is dropped */
    bool returning;

    enum freeze_reach freeze; /* the one that its own call has */
    bool awaited;             /* by another's freeze */
    int frozen_signal;        /* to be delivered when that ends */

    struct debuggee *debuggee;  /* if it has a debugger */
    struct served_call *served; /* if it is a debugger's thread */

    int birth_status; /* while it is unclaimed */
    int64_t birth_ns;
    bool forking;  /* it counts against the process limit until its next stop */
    bool saw_area; /* the area was ready when it last resumed, so its forks have it */

    /* Its ids in nested pid namespaces, from the outermost; read when first needed. */
    pid_t *ids;
    unsigned levels;
};

struct task *task_find(const struct tracer *tracer, pid_t tid);

/* Registers a task that belongs to no process yet. */
struct task *task_add(struct tracer *tracer, pid_t tid, enum task_state state);

/* Forgets the task, and gives up whatever its call holds. */
void task_remove(struct task *task);

/* After an exec from a second thread, that thread has the leader's id. */
void task_renumber(struct task *task, pid_t tid);

/* Whether the task has to stop at the entry and exit of calls that are not supervised. */
bool task_is_watched(const struct task *task);

/* Lets a stopped task go on, delivering `signal` unless it is 0. A freeze can put that off. */
void task_resume(struct task *task, int signal);

/* Makes a running task stop soon. A call that it sleeps in is broken off, and restart.c sends it back. */
void task_interrupt(struct task *task);

/* Sends the signal to this thread, and not to its whole process. */
void task_send_signal(const struct task *task, int signal);

/* How many pid namespaces lie between the supervisor's and the task's. */
unsigned task_pid_level(struct task *task);

/* The host's id for what `viewer` calls `pid`; 0 when its namespace has no such task. */
pid_t task_translate_pid(const struct task *viewer, pid_t pid);

/* Whether the id is the supervisor's, or one of its threads'. */
bool pid_is_supervisor(pid_t pid);

// NOLINTNEXTLINE(bugprone-macro-parentheses): `each` is the name being declared
#define FOR_EACH_TASK(each, tracer) for (struct task *each = (tracer)->tasks; each; each = each->next)

static inline bool task_leads(const struct task *task)
{
    return task->process && task->process->pid == task->tid;
}
