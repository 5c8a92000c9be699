/* What `diff`, `undo` and `redo` share: a session's undo store, and which of its changes are meant. */
#pragma once

#include "audit/sessions/sessions.h"
#include "audit/undo/store/store.h"
#include "cli/command.h"

struct changes {
    struct session_entry session;
    struct undo_store *store;
    struct strv paths; /* absolute, one for each PATH operand */
    struct selection selection;
    bool last; /* "last" was given in place of a number */
    bool none; /* "last" was asked for, and no step has changed a file */
};

/* --step, --prompt and --since. */
extern const struct cli_option changes_options[];

/* Returns 0, or prints why it failed and returns the exit status. */
MUST_USE int changes_open(const struct arguments *arguments, unsigned store_flags, struct changes *out);
void changes_close(struct changes *changes);
#define AUTO_CHANGES CLEANUP(changes_close)
