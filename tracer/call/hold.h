/* Taking what a call's route needs: room in the pinned area, the tree lock and a freeze. */
#pragma once

#include "tracer/task/task.h"

/* What the task's plan needs, and what the task's situation can offer. */
struct route_needs hold_needs(const struct task *task);

/* Takes the lock and the freeze that are among `holders`. Returns why the call must wait, or PARK_NONE. */
MUST_USE enum park_reason hold_take(struct task *task, unsigned holders);

/* The attempt is over, and ended by parking for this reason, or not at all. A call that waits for the lock or
 * for a freeze keeps its place in the queue. One that waits for anything else gives up all that it holds. */
void hold_end_attempt(struct task *task, enum park_reason reason);

/* Gives up the lock and the freeze. */
void hold_release(struct task *task);
