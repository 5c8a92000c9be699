/* Gets an original ready beside its place before anything is taken away for it, so that a full disk or a
 * kill leaves every file whole. Functions that return int give -1 with errno set. */
#pragma once

#include "audit/undo/restore/plan.h"

struct object_name original_staged_name(const struct original *original);

MUST_USE int original_stage(struct undo_plan *plan, struct original *original);

/* Gives the staged original one of its names, which must be free. */
MUST_USE int original_place(struct undo_plan *plan, struct original *original, struct place to);

/* Drops what is left of it in the staging directory, unless that is all there is. */
void original_unstage(struct undo_plan *plan, const struct original *original);
