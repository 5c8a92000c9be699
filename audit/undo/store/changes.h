/* What each step changed, for listings. It takes one pass over the journal and opens no kept contents, so a
 * file that was rewritten with the same bytes counts as modified. */
#pragma once

#include "policy/util/error.h"

#include <stdbool.h>
#include <stdint.h>

enum step_change_kind {
    STEP_CHANGE_ADDED,
    STEP_CHANGE_MODIFIED,
    STEP_CHANGE_DELETED,
};

/* A directory that a step made or moved is one change, which stands for all that is in it. So is a
 * rebuildable tree. What a step made and removed again is none. */
struct step_change {
    uint32_t step;
    const char *path; /* absolute; it lasts for the call */
    enum step_change_kind kind;
    bool directory;
    bool unattributed; /* another step, or a process that kept it open, may have made this change */
    bool undone;
};

/* Calls `tell` for each, oldest first. No store, or a NULL `session_dir`, is no error. */
MUST_USE int undo_list_changes(const char *session_dir,
                               void (*tell)(void *context, const struct step_change *), void *context,
                               struct error *err);
