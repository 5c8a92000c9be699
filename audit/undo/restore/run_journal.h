/* Records one run of `undo` or `redo` as a segment, in a journal of its own. That is all `redo` needs: it
 * takes this segment back like any step's. The contents that the run replaces are not copied, since they stay
 * among the displaced files.
 *
 * A full disk must not keep the user from undoing, so a failure here only ends the recording. */
#pragma once

#include "audit/undo/restore/plan.h"

struct run_journal {
    const struct undo_plan *plan;
    struct journal journal; /* its `fd` is -1 when the run has nothing to do */
    struct map files;       /* struct identity -> its number, while it is not kept */
    int failure;            /* the first errno value */
};

/* Notes what is now at each path that the plan will change. */
void run_journal_begin(struct run_journal *run, const struct undo_plan *plan);

/* The file that was `node` has been put at `place`, whose path is `path`. */
void run_journal_add_displaced(struct run_journal *run, const struct node *node, struct place place,
                               const char *path);

/* Notes what the run has left and since when it has worked, syncs the journal and frees it. Returns the
 * failure, or 0. */
int run_journal_end(struct run_journal *run, int64_t start_ns);
