/* Makes blocking calls behave as they do untraced.
 *
 * A traced task is woken by signals that it ignores, and by the supervisor's interrupts. The call that it
 * slept in then fails with EINTR, returns a short count, or starts its time-out again. Here the task is sent
 * back into the call, for what is left of the data and of the time:
 *
 *                  broken off            entry stop              exit stop, complete
 *     RESTART_NONE ----------> RESTART_DUE --------> RESTART_INSIDE ----------------> RESTART_NONE
 *                                |    ^                   |
 *          a handler will run,   |    +-------------------+
 *          or the process stops  v     exit stop, broken off again or more to move
 *                           RESTART_NONE, with the result that the program would get untraced
 *
 * The task stops again when such a call ends. So a freeze need not wake it a second time. */
#pragma once

#include "tracer/loop/transfer.h"

struct task;
struct tracer;

enum restart_phase {
    RESTART_NONE,
    RESTART_DUE,    /* the next thing that the task does is to enter the call again */
    RESTART_INSIDE, /* it is in a call, and stops at the end */
    RESTART_OVER,   /* it has its result, which its registers do not show; this lasts until its next call */
};

/* The call that a task is being seen through. */
struct restart {
    enum restart_phase phase;
    struct made_call call;
    int64_t began_ns; /* 0: not known */

    /* The rest is filled in when the call is first broken off. */
    bool examined;
    struct registers registers; /* the program's own, at the call's end */
    long result;                /* what the program gets if the call ends now */
    bool rewound;               /* the task stands before the call's instruction */
    struct channel channel;
    uint64_t done, goal;
    unsigned stalls;    /* peeks in a row that found nothing new, for no known reason */
    struct piece piece; /* runs in the call's place once `done` is above 0 */
    int64_t timeout_ns, deadline_ns;
    int64_t entered_ns; /* the latest attempt */
};

/* The last call with a time-out that stopped at its entry. */
struct timed_entry {
    uint64_t args[SYSCALL_ARGS];
    int number;
    int64_t at_ns;
};

/* At the seccomp stop of any call: notes when a wait begins, and which time-outs the process sets. */
void restart_note_entry(struct task *task, const struct registers *entry);

/* At the exit stop of a supervised call, once the task has its own registers back. */
void restart_after_call(struct task *task, long result);

/* At any other syscall stop. */
void restart_at_syscall(struct task *task);

/* At the stop that an interrupt causes. */
void restart_at_trap(struct task *task);

/* At a signal's delivery stop. Returns the signal to deliver, or 0. */
int restart_at_signal(struct task *task, int signal);

/* At a group stop, which breaks off calls in an untraced process too. */
void restart_at_group_stop(struct task *task);

/* The call stays broken off, as it would untraced. */
void restart_give_up(struct task *task);

/* Ends the waits whose time is up. Returns the time until the next deadline, or WAKE_NEVER. */
int64_t restart_tick(struct tracer *tracer);
