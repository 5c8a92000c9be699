/* How many lines a change adds and removes, without making the patch. */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>

struct line_counts {
    size_t added, removed;
};

/* False when the texts differ in so many places that diff(1) is quicker. */
bool lines_count_changes(const struct buf *before, const struct buf *after, struct line_counts *out);
