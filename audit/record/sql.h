/* SQLite with this project's errors and cleanup. */
#pragma once

#include "audit/record/value.h"
#include "policy/util/error.h"

#include <sqlite3.h>

/* Opens a connection for one thread, on which nothing that the database defines is ever run: no view,
 * trigger or virtual table. `path` is taken literally; "" makes a temporary database. `parameters` are a
 * URI's, or NULL. */
MUST_USE int sql_open(const char *path, int flags, const char *parameters, sqlite3 **out, struct error *err);

/* Fills *err from the connection's last failure, and returns -1. */
int sql_fail(sqlite3 *db, struct error *err);

MUST_USE int sql_run(sqlite3 *db, const char *sql, struct error *err);
MUST_USE int sql_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **out, struct error *err);

/* "VERB INTO table VALUES (?,?...)". */
MUST_USE int sql_prepare_insert(sqlite3 *db, const char *verb, const char *table, int columns,
                                sqlite3_stmt **out, struct error *err);

/* Returns 1 with a row, 0 at the end, or -1. */
MUST_USE int sql_step(sqlite3_stmt *statement, struct error *err);

/* The first cell of the first row; 0 when there is none. */
MUST_USE int sql_number(sqlite3 *db, const char *sql, int64_t *out, struct error *err);

/* A cell as text; "" for NULL. Valid until the statement moves. */
const char *sql_text(sqlite3_stmt *statement, int column);

/* Copies a consistent state of one whole database over another. */
MUST_USE int sql_copy(sqlite3 *from, sqlite3 *to, struct error *err);

static inline void sql_cleanup_statement(sqlite3_stmt **statement)
{
    sqlite3_finalize(*statement);
}

static inline void sql_cleanup_reset(sqlite3_stmt **statement)
{
    sqlite3_reset(*statement);
}

static inline void sql_cleanup_database(sqlite3 **db)
{
    sqlite3_close(*db);
}

#define AUTO_STATEMENT CLEANUP(sql_cleanup_statement)
#define AUTO_RESET CLEANUP(sql_cleanup_reset) /* for a borrowed statement, which must not keep its lock */
#define AUTO_DATABASE CLEANUP(sql_cleanup_database)
