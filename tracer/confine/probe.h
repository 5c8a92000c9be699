/* Finds out whether a layer works here, by using it. */
#pragma once

#include "policy/util/error.h"

/* Returns 0 if the layer did its job. May change the calling process for good. */
typedef int probe_function(struct error *err);

/* Runs a probe in a child process, and passes its result on. */
MUST_USE int probe_run(probe_function *probe, struct error *err);

probe_function probe_ptrace;
probe_function probe_seccomp;
probe_function probe_pinning; /* supervises `agenttrace --version`, so it needs the two above */
probe_function probe_capabilities;
probe_function probe_socket_lookup;
probe_function probe_file_wall;
probe_function probe_signal_scope;
probe_function probe_user_namespaces;
