/* The general lookup: one component at a time, through symlinks, /proc links and nested mounts. */
#pragma once

#include "tracer/path/lookup.h"

/* Fills a freshly reset lookup, but for the facts that follow from the object's type. */
void walk_path(struct task *task, const struct lookup_query *query, struct lookup *out);
