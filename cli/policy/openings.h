/* Tells the user what a grant opens. */
#pragma once

#include "policy/revision.h"

/* Appends a line for each opening, and the warnings. They are safe for a terminal. Fails when every
 * opening stays denied, so that the grant would do nothing. */
MUST_USE int openings_describe(const struct openings *openings, const struct policy *next, struct buf *out,
                               struct error *err);

/* A path that is a symlink opens only what it leads to, which is the next opening. */
bool opening_is_link(const struct openings *openings, size_t index);
