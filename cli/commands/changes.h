/* What `diff` and `undo` share: a session's undo store and the PATH operands. */
#pragma once

#include "audit/sessions/sessions.h"
#include "audit/undo/store/store.h"
#include "cli/command.h"

struct changes {
    struct session_entry session;
    struct undo_store *store;
    struct strv paths; /* absolute, one for each PATH operand */
};

/* Only the first takes a live session, and only the last may write. */
enum changes_use {
    CHANGES_SHOW,
    CHANGES_REHEARSE,
    CHANGES_UNDO
};

/* Returns 0, or prints why it failed and returns the exit status. */
MUST_USE int changes_open(const struct arguments *arguments, enum changes_use use, struct changes *out);
void changes_close(struct changes *changes);
#define AUTO_CHANGES CLEANUP(changes_close)
