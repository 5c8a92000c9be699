/* The quick lookup. Most paths hold no symlink: once a system call has shown that, the spelling gives the
 * name. */
#pragma once

#include "tracer/path/lookup.h"

/* Fills `out`, or returns false: the path must then be walked, and `out` holds nothing of use. */
MUST_USE bool plain_look_up(struct task *task, const struct lookup_query *query, struct lookup *out);
