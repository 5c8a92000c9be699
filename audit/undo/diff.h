/* A session's net change as a patch. */
#pragma once

#include "audit/undo/patch.h"
#include "audit/undo/plan.h"

/* Writes the selected entries. What a patch cannot carry (binary files, .git, what was not kept) is named in
 * remarks before it. */
MUST_USE int plan_write_diff(const struct undo_plan *plan, struct patch_style style, FILE *out,
                             struct error *err);

/* Calls `tell` for each selected path whose earlier state was not kept. Returns how many there are. */
size_t plan_each_gap(const struct undo_plan *plan,
                     void (*tell)(void *context, const char *path, const char *reason), void *context);
