/* What the files of the reader share. */
#pragma once

#include "audit/read/reader.h"
#include "audit/record/chain.h"
#include "audit/record/sql.h"

struct reader {
    sqlite3 *db;
    char *path;      /* as given */
    char *real_path; /* where its spool is */
    struct session session;
    struct link link; /* the last one: rows beyond it came later, and are not shown */

    /* Made when first needed. */
    struct scan *single;
    sqlite3_stmt *find_note;
    sqlite3_stmt *find_process;

    struct recorded_process process;
    struct strv process_argv;
    struct buf process_program;
    struct buf process_cwd;
};

/* Names the file in front of the error, and returns -1. */
int reader_fail(const struct reader *reader, struct error *err);

/* Prepares a statement that gives a table's rows in order, as far as the reader shows them. The columns
 * are the id, and then those of the table's enum. A record of an older format may have no rows. */
MUST_USE int reader_rows(struct reader *reader, enum table table, sqlite3_stmt **out, struct error *err);

/* Gives the event `seq` through a scan that has no filter. Returns like scan_next(). */
MUST_USE int scan_fetch(struct scan *scan, int64_t seq, const struct recorded_event **event,
                        struct error *err);
