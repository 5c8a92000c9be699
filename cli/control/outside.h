/* Starts a program for the user, outside the session: no rule holds for it, so the session must have no
 * say in what it runs. */
#pragma once

#include "policy/policy.h"

/* Whether the session could put a file in the directory without a question. */
bool outside_is_writable(const struct policy *policy, const char *directory);

/* A value for PATH without the directories that the session can write. The caller frees it. */
MUST_USE char *outside_search_path(const struct policy *policy);

/* Runs argv in "/", in a process group of its own and with no terminal. That is its PATH, on which argv[0]
 * is looked up. `stdio` are its descriptors; -1 is /dev/null.
 * Returns the pid, or -1. Call it on a thread other than the tracer's, which would take it for a tracee. */
MUST_USE int outside_start(const struct policy *policy, const char *const *argv, const int stdio[3],
                           struct error *err);
