/* Taking what a call's route needs: room in the pinned area, the tree lock and a freeze. */
#pragma once

#include "tracer/task/task.h"

/* What the task's plan needs, and what the task's situation can offer. */
struct route_needs hold_needs(const struct task *task);

/* Takes the lock and the freeze that the call's route needs, and starts the errands that its decoder left.
 * Returns why the call must wait, or PARK_NONE. */
MUST_USE enum park_reason hold_take(struct task *task);

/* The call is parked. It keeps only what it needs to go on from there: its place in the lock's queue, or the
 * lock while it waits for a freeze or for the walk of a tree. */
void hold_park(struct task *task, enum park_reason reason);

/* Gives up the lock, the freeze, and what was found out under them. */
void hold_release(struct task *task);

/* Whether an errand of the call is still under way. */
bool hold_awaits_errand(const struct task *task);

struct task *hold_claimant(struct claim *claim);
