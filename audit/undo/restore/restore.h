/* Takes changes back: a whole session's, some steps', or those of an earlier `undo`. */
#pragma once

#include "audit/undo/restore/plan.h"

struct restoration {
    struct undo_plan *plan; /* what could not be done is left as the `problem` of its entries */
    struct strv displaced;  /* the folders that hold what was taken out of the way */
    int unrecorded;         /* why this run's own journal could not be written: an errno value, or 0 */
};

/* Plans and carries it out, on a writable store. A path that cannot be restored is no failure. */
MUST_USE int store_restore(struct undo_store *store, const struct plan_options *options,
                           struct restoration *out, struct error *err);
void restoration_free(struct restoration *restoration);
#define AUTO_RESTORATION CLEANUP(restoration_free)
