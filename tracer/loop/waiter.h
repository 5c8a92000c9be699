/* Waiting for the next stop. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct tracer;

struct waiter {
    bool may_poll;    /* there is more than one processor */
    pid_t last;       /* the task that stopped last */
    unsigned repeats; /* how often it has done so in a row */
    pid_t turn;       /* the task that was last asked out of turn */
    unsigned waits;
    unsigned queue;  /* turns that found a task stopped, less those that did not */
    unsigned misses; /* polls in vain, less those that paid */
    unsigned rest;   /* waits left before the next poll */
};

void waiter_init(struct waiter *waiter);

/* As waitpid. Returns 0 when the session has no task left. */
pid_t waiter_next(struct tracer *tracer, int *status);
