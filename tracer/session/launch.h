/* Starting the command: it is seized and filtered before it runs, or it does not run. */
#pragma once

#include "tracer/tracer.h"

struct child {
    pid_t pid;
    int channel; /* carries the child's reason, if it ends before its exec */
};

/* Forks and seizes the child, and lets it go on to its exec. On failure nothing runs. */
MUST_USE int launch_child(struct tracer *tracer, const struct launch *launch, struct child *out,
                          struct error *err);

/* After the child has ended: returns -1 with the cause if the command never started. Closes the channel. */
MUST_USE int launch_collect(struct child *child, enum end_cause *cause, struct error *err);
