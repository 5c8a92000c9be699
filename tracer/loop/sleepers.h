/* Finds out when a task went to sleep in a call that does not stop at its entry.
 *
 * A recv with SO_RCVTIMEO at 10 s that is broken off after 9 s has 1 s left, but the kernel keeps no note of
 * that, and stopping at every read would cost too much. So the threads of a process that uses such time-outs
 * are looked at eight times in each time-out. The deadline is then late by an eighth at most, which is as
 * much as the kernel's own timers for sockets can be. */
#pragma once

#include "tracer/task/task.h"

/* The task's process has a descriptor with this time-out. Its children inherit the fact. */
void sleepers_watch(struct task *task, int64_t timeout_ns);

/* For a task at the first stop after a sleep: a time, as early as is known, at which it was in that sleep. */
int64_t sleepers_asleep_since(const struct task *task);

/* Takes a look if one is due. Returns the time until the next, or WAKE_NEVER. */
int64_t sleepers_tick(struct tracer *tracer);
