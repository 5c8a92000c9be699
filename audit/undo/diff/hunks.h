/* The lines of a unified diff between two texts. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

/* Replaces `out` with the hunks, from the first "@@" on; nothing when the texts are equal. Where both have
 * lines, the system's diff(1) does the comparing. */
MUST_USE int hunks_make(const struct buf *before, const struct buf *after, struct buf *out,
                        struct error *err);
