/* Where one run of `undo` puts what it takes out of the way, under the paths that those things had. */
#pragma once

#include "audit/undo/restore/run_journal.h"

struct displaced {
    const struct undo_store *store;
    struct run_journal *journal;
    struct strv folders; /* made when first needed: one in the store, and another if that disk is full */
    bool spare;          /* the last of them is that other one */
};

/* Moves the object at `path` there, or the whole tree. It is never in neither place. Returns -1 with errno
 * set. */
MUST_USE int displace(struct displaced *displaced, const char *path);
