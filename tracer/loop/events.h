/* Turns each wait status into an event, and acts on it. */
#pragma once

#include "tracer/task/task.h"

void events_handle(struct tracer *tracer, pid_t tid, int status);

/* Handles the task's death now if it has died, ahead of its turn. Its parent can then reap it. */
void events_collect_if_ended(struct tracer *tracer, pid_t tid);

/* Kills new tasks whose parent died before it could report them: nothing is known of what they
 * share. Returns true while any task is unclaimed. */
bool events_tick(struct tracer *tracer);
