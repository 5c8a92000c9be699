/* Which step last changed a file. */
#pragma once

#include "audit/read/reader.h"

/* Appends the step and its prompt, if one changed a file at or below one of the absolute `paths`, which end
 * with NULL. The text is safe on a terminal. */
MUST_USE int steps_tell_last_change(struct reader *reader, const char *const *paths, struct buf *out,
                                    struct error *err);
