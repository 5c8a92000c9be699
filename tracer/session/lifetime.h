/* How long a command runs: its limits, and ending what is left of it. */
#pragma once

#include "tracer/tracer.h"

#include <signal.h>

enum phase {
    PHASE_RUNNING,
    PHASE_LINGERING,   /* the command has ended; its descendants get a moment to follow */
    PHASE_TERMINATING, /* they were sent TERM and CONT */
    PHASE_KILLING,
};

struct lifetime {
    const struct launch *launch;
    struct outcome outcome;
    struct error error; /* for the causes that have one */
    pid_t command;      /* 0 once it has ended */
    enum phase phase;
    int64_t phase_ends_ns;
    int64_t deadline_ns; /* 0: none */
    int64_t limits_checked_ns;
    int64_t active_ns;
    uint64_t calls_seen;

    /* Job control; see jobs.h. */
    int64_t suspend_ns; /* when the supervisor follows the command into its stop, or 0 */
    bool group_was_told_to_stop;
    int64_t relay_ns[NSIG];   /* when a signal to the supervisor is passed on, or 0 */
    int64_t arrived_ns[NSIG]; /* when the command last got it */
};

void lifetime_begin(struct tracer *tracer, const struct launch *launch, pid_t command);
void lifetime_task_ended(struct tracer *tracer, pid_t tid, int wait_status);

/* Ends the session in good order: TERM and CONT, then KILL. */
void lifetime_end(struct tracer *tracer, enum end_cause cause);

/* Kills the session at once. */
void lifetime_fail(struct tracer *tracer, enum end_cause cause, const struct error *err);

/* Applies the limits and deadlines. Returns true while any is set. */
bool lifetime_tick(struct tracer *tracer);
