/* Finds the proxies that the gate chains to: --proxy, or else the caller's own variables. */
#pragma once

#include "cli/run/run.h"
#include "tracer/gate/upstream.h"

/* Adds their credentials to run->secrets, and blanks them in this process's command line. Returns 0 or an
 * exit status; either way the caller ends *out with upstream_free(). */
MUST_USE int network_upstream_find(struct run *run, struct upstream *out, struct error *err);
