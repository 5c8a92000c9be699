/* For a part of `run` that looks at events on their way to the record. */
#pragma once

#include "policy/event.h"

/* A sink that passes every call on to *next. The caller replaces the functions that it is interested in.
 * Those get `next` as their context, so it is best made the first member of the caller's state. */
struct event_sink forwarding_sink(struct event_sink *next);
