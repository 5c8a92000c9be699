/* Puts the workspace back as it was before a session. */
#pragma once

#include "audit/undo/restore/plan.h"

/* Plans and carries out the undo on a writable store. What could not be done is left as the `problem` of the
 * plan's entries, and is no failure. `displaced` gets the folders that hold what was taken out of the way. */
MUST_USE int store_restore(struct undo_store *store, const struct plan_options *options,
                           struct undo_plan **out, struct strv *displaced, struct error *err);
