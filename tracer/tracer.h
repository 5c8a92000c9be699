/* The supervisor: starts a command under ptrace and seccomp, and judges its calls until it ends. */
#pragma once

#include "policy/event.h"

#include <sys/socket.h>

struct tracer;

enum hook_answer {
    HOOK_PROCEED,
    HOOK_REFUSE,
    HOOK_PARK,  /* that one task waits until tracer_answer() is called with the ticket */
    HOOK_ABORT, /* change hook: the call does not run, and the session ends with END_RECORD_FAILED */
};

/* Hooks run on the tracer's thread and must not block. A hook that is NULL is left out. */

/* Asked for an enforced DECISION_APPROVE, after the event got its row `seq`. Without it the call is refused.
 */
struct approval_hook {
    void *context;
    enum hook_answer (*ask)(void *context, const struct event *event, int64_t seq, uint64_t ticket);
    /* The task died, or its call was interrupted for good, before the answer. */
    void (*withdraw)(void *context, uint64_t ticket);
};

/* Told of every file operation but read and list that is about to run, after the event got its row.
 * Objects with FACT_SCRATCH are left out. Nothing on its path is renamed or linked during `before`.
 * After HOOK_PARK and tracer_answer(ticket, true), the call is judged anew and `before` is asked again.
 * With HOOK_REFUSE, `why` gives the call's errno (0: EACCES) and the reason that is recorded. */
struct change_hook {
    void *context;
    enum hook_answer (*before)(void *context, const struct event *event, uint64_t ticket, struct error *why);
    /* Follows each HOOK_PROCEED. `code` is 0, an errno value, or RESULT_NOT_OBSERVED if the task died. */
    void (*after)(void *context, const struct event *event, int code);
};

/* A connect or an addressed send that is about to run. */
struct socket_use {
    const struct event *event;
    int64_t seq;    /* its row, or 0 */
    int socket;     /* a duplicate of the task's, valid during the hook; or -1 */
    uint64_t inode; /* of that socket */
};

/* Sees each IP connect and addressed send. */
struct network_hook {
    void *context;
    /* Before the verdict: may add facts (FACT_OWN_PEER for the gate) and a host name that outlives the call.
     */
    void (*describe)(void *context, struct request *request);
    /* Before an allowed call runs. The hook may change `address`, within its family, to send the call
     * elsewhere. */
    void (*before)(void *context, const struct socket_use *use, struct sockaddr_storage *address);
    /* A rule with `after` has woken, and the call that woke it, of whatever kind, is about to run. */
    void (*awaken)(void *context);
};

/* A process of the session asks its supervisor with prctl(TRACER_QUERY, question, buffer, size), which
 * gets through an inner sandbox that has no sockets. It returns the length of the answer, cut to `size`. */
enum {
    TRACER_QUERY = 0x61747279
};

/* Appends the answer, or returns -1. Every task waits for it, so it must be brief. */
struct query_hook {
    void *context;
    int (*answer)(void *context, const char *question, struct buf *answer, struct error *err);
};

/* The supervisor stops itself when the command does, as after Ctrl-Z, and all its threads with it. `begin`
 * comes before that, and returns a descriptor or -1. Whenever that is readable, the supervisor wakes, calls
 * `serve` and stops again; the command stays stopped. These may block. */
struct suspension_hook {
    void *context;
    int (*begin)(void *context);
    void (*serve)(void *context);
    void (*end)(void *context);
};

/* Zero means no limit. */
struct tracer_limits {
    unsigned max_processes;
    uint64_t max_memory;        /* resident bytes of the whole session */
    int64_t command_timeout_ms; /* for each process below the launched one */
    int64_t idle_timeout_ms;    /* without a supervised call */
};

struct tracer_options {
    const struct policy *policy;
    struct event_sink sink;
    struct approval_hook approval;
    struct change_hook change;
    struct network_hook network;
    struct query_hook query;
    struct suspension_hook suspension;
    /* Replaces `out` with the harmless part of a settings file; see policy/copy.h. False: there is none. */
    bool (*make_copy)(const char *kind, const char *path, struct buf *out);
    struct tracer_limits limits;
    bool audit_only;
    bool skip_reads; /* --fast: read-only opens do not stop */
    bool stacks;     /* attach a native stack to each denial */
    bool wait;       /* wait for left-over processes instead of ending them */
};

struct launch {
    char *const *argv; /* argv[0] is looked up on the PATH of `envp` */
    char *const *envp;
    const char *program; /* runs in place of that lookup, unless NULL */
    const char *cwd;     /* NULL: the supervisor's */
    int stdio[3];        /* descriptors above 2 to use as 0, 1 and 2; 0 inherits */
    bool detached;       /* in a session of its own, with no terminal */
    int64_t timeout_ms;  /* 0: none */

    /* Runs in the forked child, before the filter is installed and the command starts. */
    int (*confine)(void *context, struct error *err);
    void *confine_context;
};

enum end_cause {
    END_EXITED,         /* the command ended: see wait_status */
    END_NOT_FOUND,      /* the error says more, here and for the next three */
    END_NOT_EXECUTABLE, /* or denied */
    END_CANNOT_ENFORCE,
    END_RECORD_FAILED,
    END_TIMEOUT,
    END_IDLE,
    END_MEMORY,
    END_STOPPED, /* the supervisor was told to end the session: see `signal` */
};

struct outcome {
    enum end_cause cause;
    int wait_status;    /* the command's, once it started */
    int signal;         /* the last INT, QUIT, TERM or HUP that the supervisor got, or 0 */
    unsigned leftovers; /* processes that outlived the command and were ended */
};

/* Copies the options; what they point to must outlive the tracer. One tracer to a process. From here
 * on it handles INT, QUIT, TERM, HUP, the job-control signals and SIGRTMIN. Other threads of the process
 * must block every signal (see thread_start()) and must wait for their own children. */
MUST_USE int tracer_new(const struct tracer_options *options, struct tracer **out, struct error *err);

/* Runs one command, and returns when it and all its descendants are gone. May be called again, on
 * the same thread, for the session's next command. Returns -1 for the causes that fill *err. */
MUST_USE int tracer_run(struct tracer *tracer, const struct launch *launch, struct outcome *outcome,
                        struct error *err);

/* Releases a parked call, from any thread. An unknown ticket is ignored. */
void tracer_answer(struct tracer *tracer, uint64_t ticket, bool proceed);

/* Whether the process belongs to the running session; from any thread. */
bool tracer_owns(struct tracer *tracer, int pid);

/* Whether a process of the session listens for TCP at this loopback address; from any thread. */
bool tracer_owns_listener(struct tracer *tracer, const struct ip_address *address, uint16_t port);

void tracer_free(struct tracer *tracer);
