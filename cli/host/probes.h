/* The probes of `doctor` that concern agenttrace's own files and its whole program. */
#pragma once

#include "tracer/confine/probe.h"

probe_function probe_state;
probe_function probe_local_state;
probe_function probe_exact_case;
probe_function probe_session; /* with the user's own configuration; it leaves no record */
