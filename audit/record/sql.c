#include "audit/record/sql.h"

#include "policy/util/progress.h"

#include <string.h>

#define BUSY_TIMEOUT_MS 5000
#define LONGEST_VALUE (64 << 20) /* above the largest argument list, even with every byte escaped */

int sql_fail(sqlite3 *db, struct error *err)
{
    int code = sqlite3_errcode(db) & 0xff, cause = sqlite3_system_errno(db);
    if (code == SQLITE_FULL)
        return error_set(err, ENOSPC, "the disk is full");
    if (code == SQLITE_NOTADB)
        return error_set(err, 0, "not an agenttrace record: it is no SQLite database");
    if (code == SQLITE_CORRUPT)
        return error_set(err, 0, "it is damaged or truncated (%s)", sqlite3_errmsg(db));
    return error_set(err, code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? cause : 0, "%s",
                     sqlite3_errmsg(db));
}

int sql_open(const char *path, int flags, const char *parameters, sqlite3 **out, struct error *err)
{
    AUTO_BUF struct buf uri = {0};
    buf_add_str(&uri, *path == '/' ? "file://" : *path ? "file:./" : "file:");
    for (const char *c = path; *c; c++) {
        if (strchr("%?#", *c))
            buf_printf(&uri, "%%%02x", *c);
        else
            buf_add_char(&uri, *c);
    }
    if (parameters)
        buf_printf(&uri, "?%s", parameters);

    AUTO_DATABASE sqlite3 *db = NULL;
    if (sqlite3_open_v2(uri.data, &db, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return sql_fail(db, err);
    sqlite3_db_config(db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(db, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_drop_modules(db, NULL);
    sqlite3_limit(db, SQLITE_LIMIT_LENGTH, LONGEST_VALUE);
    sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
    *out = TAKE(db);
    return 0;
}

int sql_run(sqlite3 *db, const char *sql, struct error *err)
{
    return sqlite3_exec(db, sql, NULL, NULL, NULL) == SQLITE_OK ? 0 : sql_fail(db, err);
}

int sql_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **out, struct error *err)
{
    return sqlite3_prepare_v2(db, sql, -1, out, NULL) == SQLITE_OK ? 0 : sql_fail(db, err);
}

int sql_prepare_insert(sqlite3 *db, const char *verb, const char *table, int columns, sqlite3_stmt **out,
                       struct error *err)
{
    AUTO_BUF struct buf sql = {0};
    buf_printf(&sql, "%s INTO %s VALUES (", verb, table);
    for (int column = 1; column <= columns; column++)
        buf_add_str(&sql, column < columns ? "?," : "?)");
    return sql_prepare(db, sql.data, out, err);
}

int sql_step(sqlite3_stmt *statement, struct error *err)
{
    int status = sqlite3_step(statement);
    return status == SQLITE_ROW ? 1 : status == SQLITE_DONE ? 0 : sql_fail(sqlite3_db_handle(statement), err);
}

int sql_number(sqlite3 *db, const char *sql, int64_t *out, struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *statement = NULL;
    int found = sql_prepare(db, sql, &statement, err) < 0 ? -1 : sql_step(statement, err);
    *out = found > 0 ? sqlite3_column_int64(statement, 0) : 0;
    return found < 0 ? -1 : 0;
}

const char *sql_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return text ? text : "";
}

int sql_copy(sqlite3 *from, sqlite3 *to, struct error *err)
{
    /* A statement in progress holds one state of the source, so that a writer cannot restart the copy. */
    AUTO_STATEMENT sqlite3_stmt *hold = NULL;
    if (sql_prepare(from, "SELECT 1 FROM sqlite_master", &hold, err) < 0 || sql_step(hold, err) < 0)
        return -1;
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    if (!backup)
        return sql_fail(to, err);
    AUTO_PROGRESS struct progress progress = {.label = "copying"};
    int status;
    while ((status = sqlite3_backup_step(backup, 1)) == SQLITE_OK) {
        progress.total = sqlite3_backup_pagecount(backup);
        progress_update(&progress, progress.total - sqlite3_backup_remaining(backup));
    }
    if (sqlite3_backup_finish(backup) != SQLITE_OK)
        return sql_fail(to, err);
    return status == SQLITE_DONE ? 0 : error_set(err, 0, "%s", sqlite3_errstr(status));
}
