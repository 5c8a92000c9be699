/* The rest of a transfer that was cut short: whether there is any, and the call that moves it. */
#pragma once

#include "tracer/loop/blocking.h"
#include "tracer/loop/channel.h"

/* The call that moves the next piece. */
struct piece {
    int number;
    uint64_t args[SYSCALL_ARGS];
};

/* How many bytes, or array elements, the call asks for. */
uint64_t transfer_size(const struct made_call *call);

/* How many of them it waits for when no signal comes, on the channel that it waits for. A write to a pipe
 * waits for all. A plain read takes what there is, and gives 0 here. */
uint64_t transfer_goal(const struct made_call *call, const struct channel *channel);

/* Whether the call's time-out starts anew each time that some data has moved. */
bool transfer_renews_timeout(const struct made_call *call, const struct channel *channel);

/* The piece that follows the first `done` of `goal`. A vector goes on one element at a time, so that
 * nothing has to be written to the task's memory. False if the vector cannot be read. */
MUST_USE bool transfer_next_piece(const struct made_call *call, uint64_t done, uint64_t goal,
                                  struct piece *out);
