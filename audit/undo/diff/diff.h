/* The net change of a session, or of some of its steps, as a patch. */
#pragma once

#include "audit/undo/diff/patch.h"
#include "audit/undo/restore/plan.h"

/* Writes the selected entries. What a patch cannot carry (binary files, .git, what was not kept) is named in
 * remarks before it. */
MUST_USE int plan_write_diff(const struct undo_plan *plan, struct patch_style style, FILE *out,
                             struct error *err);
