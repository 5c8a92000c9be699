#include "audit/record/journal.h"

#include "audit/record/sql.h"

#define RETRY_MS 5
#define START_PATIENCE_MS 5000
#define SETTLE_PATIENCE_MS 250

/* A change of mode needs the database to itself, and does not always wait through the busy handler. */
static int change_mode(sqlite3 *db, const char *sql, int patience_ms, struct error *err)
{
    for (int waited = 0; sql_run(db, sql, err) < 0; waited += RETRY_MS) {
        if (sqlite3_errcode(db) != SQLITE_BUSY || waited >= patience_ms)
            return -1;
        sqlite3_sleep(RETRY_MS);
    }
    return 0;
}

/* Either change rewrites only the header, so it goes by way of a mode without a journal file. */
int journal_start(sqlite3 *db, struct error *err)
{
    return change_mode(db, "PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL", START_PATIENCE_MS, err);
}

int journal_settle(sqlite3 *db, struct error *err)
{
    /* Leaving WAL mode after a checkpoint that failed unnoticed would not be safe. */
    if (sql_run(db, "PRAGMA wal_checkpoint(PASSIVE)", err) < 0)
        return -1;
    return change_mode(db, "PRAGMA journal_mode = MEMORY", SETTLE_PATIENCE_MS, err);
}
