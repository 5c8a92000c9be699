/* Calls that wait for an answer from another thread: the user's consent, or the change hook's copy. */
#pragma once

#include "tracer/task/task.h"

/* Asks the user about the task's latest event, unless its row was asked about before. */
enum consent consent_ask(struct task *task, struct row *row);

/* Applies the answers that other threads have left. A task that waits for the user and has a signal pending
 * is let go to handle it. Returns true while any task waits for the user. */
bool consent_tick(struct tracer *tracer);
