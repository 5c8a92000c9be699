/* Writes one session's record. Events go to a memory-mapped spool, and a thread moves them to SQLite. */
#pragma once

#include "audit/mask/mask.h"
#include "audit/record/schema.h"
#include "audit/record/session_info.h"
#include "audit/record/value.h"
#include "policy/event.h"

struct recorder;

struct recorder_options {
    const char *sessions; /* STATE/sessions. It and start.id's directory in it are made, with mode 0700. */
    /* --db: an absolute path that must not exist; the session's audit.db is then a symlink to it.
     * With `sessions` NULL there is no directory. */
    const char *database;
    struct session_start start; /* `id` comes from session_new_id() */

    /* Masked wherever they appear: the values of the secret-looking NAME=VALUE entries, and `secrets`. */
    char *const *environment; /* NULL-terminated, or NULL */
    struct strv secrets;
};

/* Options are borrowed for the call. Starts a thread. The session is live until recorder_finish() or the
 * death of the process. err->code is EEXIST when `database` exists. */
MUST_USE int recorder_create(const struct recorder_options *options, struct recorder **out,
                             struct error *err);

/* Adds the paths that belong to the database at `database`, itself first: no session may touch them. */
void record_files(const char *database, struct strv *out);

/* All are valid until recorder_free(). */
struct event_sink recorder_sink(struct recorder *recorder);
const char *recorder_database(const struct recorder *recorder);
const struct strv *recorder_omissions(const struct recorder *recorder); /* the session's `not_recorded` */

/* Appends a row to a table that the sink does not fill, from any thread. `columns` are those of the table's
 * enum; texts end with a NUL, and are masked with `scope`. A failure is left for the next event to report. */
void recorder_add_row(struct recorder *recorder, enum table table, enum mask_scope scope,
                      const struct value *columns);

/* False when reading the record would surely show no denial. */
bool recorder_may_hold_denial(const struct recorder *recorder);

/* Waits until a reader can see all that the sink was given so far. From any thread. */
MUST_USE int recorder_flush(struct recorder *recorder, struct error *err);

/* Writes the end and leaves one self-contained file. Nothing may use the sink any more. Returns -1 when
 * something could not be written; what was kept stays readable. `totals` is filled in both cases. */
MUST_USE int recorder_finish(struct recorder *recorder, const struct session_end *end,
                             struct session_totals *totals, struct error *err);

/* Without recorder_finish() before it, the session is left as after kill -9. Takes NULL. */
void recorder_free(struct recorder *recorder);
