/* The sessions on this machine. `sessions` is STATE/sessions, which holds one directory for each:
 * audit.db (a symlink under --db), and whatever other parts keep there, such as the undo store. */
#pragma once

#include "policy/util/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SESSION_DATABASE "audit.db"

/* A fresh id. It has no side effect. The caller frees it. */
MUST_USE char *session_new_id(void);

struct session_entry {
    char *id;        /* NULL for a database path that is no session of this machine */
    char *directory; /* likewise */
    char *workspace; /* likewise */
    char *database;
    int64_t start_ns;
    bool live; /* its supervisor holds a lock that dies with it */
};

void session_entry_free(struct session_entry *entry);
#define AUTO_SESSION_ENTRY CLEANUP(session_entry_free)

struct session_list {
    struct session_entry *items; /* newest first */
    size_t count;
};

/* Opens no database. A missing `sessions` gives an empty list. */
MUST_USE int sessions_list(const char *sessions, struct session_list *out, struct error *err);
void session_list_free(struct session_list *list);
#define AUTO_SESSION_LIST CLEANUP(session_list_free)

struct session_query {
    /* An id or a prefix of one, the path of a database, or "last" or NULL: the newest session of
     * `workspace`, else the newest. */
    const char *name;
    const char *workspace; /* may be NULL */
    bool live_only;        /* "last" looks only at live sessions; a named one that ended is an error */
};

MUST_USE int sessions_find(const char *sessions, const struct session_query *query, struct session_entry *out,
                           struct error *err);

struct reader;

/* reader_open() on the entry's database. Fails when that is gone, or another session has taken its path. */
MUST_USE int session_open(const struct session_entry *entry, struct reader **out, struct error *err);

/* Whether the session's own supervisor is writing its record now. */
bool session_is_live(const struct session_entry *entry);

/* Makes the session's directory and notes its workspace and start there. For the recorder. */
MUST_USE int session_directory_make(const char *sessions, const char *id, const char *workspace,
                                    int64_t start_ns, struct error *err);

/* For a session that only served another, as a judge's does: "last" passes over it. */
void session_mark_helper(const char *sessions, const char *id);

/* Removes the session's directory with all that is in it. A database at another path (--db) stays. */
MUST_USE int session_remove(const char *sessions, const char *id, struct error *err);
