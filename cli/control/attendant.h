/* Takes each new question to whoever can answer it: it tells the user, and runs the --approver. */
#pragma once

#include "cli/run/run.h"

struct attendant;

/* `approver` is a program's path, or NULL. On the main thread. */
MUST_USE struct attendant *attendant_new(const struct run *run, const char *approver);

/* For the control thread, whenever a question may have come or gone. Returns the milliseconds after which
 * to call it again, or -1. */
int attendant_tick(struct attendant *attendant);

/* Ends the programs that still run. The control thread must be gone. Takes NULL. */
void attendant_free(struct attendant *attendant);
