/* The calls that block with a time-out or move data bit by bit, and what it takes to go on with one. */
#pragma once

#include "tracer/arch/registers.h"

#include <stdbool.h>

/* Where a call's time-out is found. */
enum timeout_kind {
    TIMEOUT_OF_CHANNEL,   /* SO_RCVTIMEO, SO_SNDTIMEO or a terminal's VTIME */
    TIMEOUT_MILLISECONDS, /* an int argument */
    TIMEOUT_TIMESPEC,
    TIMEOUT_TIMESPEC_LEFT, /* the kernel replaces the structure with the time that is left */
    TIMEOUT_TIMEVAL_LEFT,
};

/* How a call describes the data that it is to move. */
enum data_shape {
    DATA_NONE,
    DATA_ARRAY,   /* `count` elements of `unit` bytes at `data` */
    DATA_VECTOR,  /* `count` iovecs at `data` */
    DATA_MESSAGE, /* a msghdr at `data` */
    DATA_COUNT,   /* `count` bytes from another descriptor */
};

/* Arguments are named by position, as in the syscall table: ARG(n), or 0 for none. */
struct blocking_call {
    int number;
    uint8_t source, sink; /* the descriptors that it waits to read from and to write to */
    enum data_shape shape;
    uint8_t data, count;
    uint8_t unit;  /* 0 means bytes */
    uint8_t flags; /* MSG_* */
    enum timeout_kind timeout_kind;
    uint8_t timeout;
    int expired; /* its errno when the time is up, or 0 if it then returns 0 */
};

/* A call as the program made it. */
struct made_call {
    pid_t tid, pid;
    const struct blocking_call *kind; /* NULL for a call that the table does not list */
    int number;
    uint64_t args[SYSCALL_ARGS];
};

const struct blocking_call *blocking_find(int number);

static inline uint64_t made_arg(const struct made_call *call, uint8_t position)
{
    return position ? call->args[position - 1] : 0;
}

/* The time-out that the call's own arguments give, or 0 if they give none. */
int64_t blocking_timeout_ns(const struct made_call *call);

/* Whether the kernel keeps the time that is left in the task's memory, as it does for select. */
bool blocking_counts_down(const struct blocking_call *kind);

/* For such a call: stores the time that is left. */
void blocking_set_time_left(const struct made_call *call, int64_t left_ns);

/* The time-out that a setsockopt or a tcsetattr is about to put on a descriptor, or 0. */
int64_t blocking_timeout_being_set(const struct made_call *call);
