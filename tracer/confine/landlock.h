/* Landlock rulesets, adapted to the running kernel's ABI. */
#pragma once

#include "policy/util/error.h"
#include "policy/util/strv.h"

/* ABI 1 cannot allow a rename between directories, so it is of no use for files. */
enum {
    LANDLOCK_ABI_FILES = 2,
    LANDLOCK_ABI_SIGNALS = 6
};

/* Older headers lack this call's number. */
enum {
    NR_LANDLOCK_RESTRICT_SELF = 446
};

/* Set to a number, it caps landlock_abi(), to imitate an older kernel. */
#define LANDLOCK_ABI_VARIABLE "AGENTTRACE_LANDLOCK_ABI"

/* The kernel's ABI version, or 0 without Landlock. */
int landlock_abi(void);

/* What a ruleset restricts, and where it still allows that. Each path is absolute, and stands for
 * everything below it too. Zeroed, it restricts nothing. */
struct wall {
    bool restricts_files;   /* listing and changing */
    bool restricts_reading; /* of files, too */
    bool restricts_signals; /* to the process and its descendants */

    struct strv listable;
    struct strv changeable; /* and listable: Landlock refuses a move that gains a right */
    struct strv readable;   /* resolved: one that has become a symlink is left out */
    struct strv missing;    /* directories to make first, parents before children */
};

/* Confines the calling process for good. Needs no_new_privs, and an ABI that has what is restricted.
 * A path that is gone or out of reach is left out. */
MUST_USE int landlock_apply(const struct wall *wall, struct error *err);

void wall_free(struct wall *wall);

#define AUTO_WALL CLEANUP(wall_free)
