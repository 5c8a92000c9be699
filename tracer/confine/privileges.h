/* The user and the capabilities that a session's commands run with. */
#pragma once

#include "policy/util/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Zeroed, it keeps the caller's user and drops every capability. */
struct privileges {
    bool keep_all;      /* leave the capabilities alone */
    bool keep_packages; /* root keeps what package managers need */
    bool keep_setfcap;  /* root keeps CAP_SETFCAP, without which bubblewrap cannot map user 0 */

    /* Set by privileges_set_user(), and owned. */
    char *user;
    char *home;
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    int group_count;
};

/* Looks up NAME, UID, or either with ":GROUP". A number needs no entry in the password database. */
MUST_USE int privileges_set_user(struct privileges *privileges, const char *name, struct error *err);

/* Changes the calling process for good, and sets no_new_privs. Meant for a forked child. */
MUST_USE int privileges_apply(const struct privileges *privileges, struct error *err);

/* Whether a process with these privileges could make a file in the directory. May fork to find out. */
bool privileges_can_write(const struct privileges *privileges, const char *directory);

/* For root: makes file modes apply to the calling thread, as they do to a command without capabilities,
 * or lifts that again. Returns whether that worked. */
bool privileges_obey_file_modes(bool obey);

void privileges_free(struct privileges *privileges);
