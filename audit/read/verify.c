#include "audit/read/verify.h"

#include "audit/read/reader_private.h"
#include "policy/util/alloc.h"
#include "policy/util/progress.h"
#include "policy/util/text.h"

#include <inttypes.h>

/* The functions here return like record_verify(). */
#define DIFFERS(...) (error_fill(err, 0, __VA_ARGS__), 0)

struct walk {
    int format;
    sqlite3_stmt *links;
    sqlite3_stmt *rows[TABLE_COUNT];
    struct link previous;
    struct link_hasher hasher;
    struct progress progress;
};

static void walk_free(struct walk *walk)
{
    progress_end(&walk->progress);
    sqlite3_finalize(walk->links);
    for (int table = 0; table < TABLE_COUNT; table++)
        sqlite3_finalize(walk->rows[table]);
    link_hasher_free(&walk->hasher);
}

static int wrong_row(enum table table, int64_t id, const char *what, struct error *err)
{
    if (table == TABLE_CALLS)
        return DIFFERS("event %" PRId64 " was %s", id, what);
    return DIFFERS("row %" PRId64 " of `%s` was %s", id, record_tables[table].name, what);
}

/* False for a type that the recorder never writes. */
static bool read_cell(sqlite3_stmt *row, int column, struct value *value)
{
    int type = sqlite3_column_type(row, column);
    *value = (struct value){0};
    if (type == SQLITE_INTEGER) {
        *value = value_number(sqlite3_column_int64(row, column));
    } else if (type == SQLITE_TEXT) {
        *value = (struct value){.type = VALUE_TEXT, .text = sql_text(row, column)};
        value->length = sqlite3_column_bytes(row, column);
    }
    return type != SQLITE_FLOAT && type != SQLITE_BLOB;
}

static int hash_rows(struct walk *walk, enum table table, int64_t last, struct error *err)
{
    sqlite3_stmt *row = walk->rows[table];
    for (int64_t id = walk->previous.rows[table] + 1; id <= last; id++) {
        int found = sql_step(row, err);
        if (found < 0)
            return -1;
        if (!found || sqlite3_column_int64(row, 0) > id)
            return wrong_row(table, id, "removed or moved", err);
        if (sqlite3_column_int64(row, 0) < id)
            return wrong_row(table, sqlite3_column_int64(row, 0), "added or moved", err);
        struct value columns[MOST_COLUMNS];
        for (int column = 0; column < schema_column_count(walk->format, table); column++)
            if (!read_cell(row, column + 1, &columns[column]))
                return wrong_row(table, id, "edited", err);
        link_hasher_add(&walk->hasher, table, columns);
        if (table == TABLE_CALLS)
            progress_update(&walk->progress, id);
    }
    return 1;
}

static int check_link(struct walk *walk, struct error *err)
{
    struct link stored;
    link_from_row(walk->links, &stored);
    if (stored.id != walk->previous.id + 1)
        return DIFFERS("link %" PRId64 " of the chain was removed or moved", walk->previous.id + 1);
    link_hasher_reset(&walk->hasher, walk->format);
    for (int table = 0; table < TABLE_COUNT; table++) {
        if (stored.rows[table] < walk->previous.rows[table])
            return DIFFERS("link %" PRId64 " of the chain was edited", stored.id);
        int status = hash_rows(walk, table, stored.rows[table], err);
        if (status <= 0)
            return status;
    }
    struct link computed = stored;
    link_seal(&computed, &walk->previous, &walk->hasher);
    if (memcmp(computed.digest, stored.digest, sizeof stored.digest) == 0) {
        walk->previous = stored;
        return 1;
    }
    int64_t first = walk->previous.rows[TABLE_CALLS] + 1, last = stored.rows[TABLE_CALLS];
    if (first > last)
        return DIFFERS("something written after event %" PRId64 " was edited or reordered", last);
    return DIFFERS("events %" PRId64 " to %" PRId64 ", or a row written with them, were edited or reordered",
                   first, last);
}

static int check_chain(struct reader *reader, struct session_totals *totals, struct error *err)
{
    CLEANUP(walk_free) struct walk walk = {.progress = {"verifying", reader->session.totals.events}};
    walk.format = schema_format(reader->db, err);
    if (walk.format < 0 || sql_prepare(reader->db, "SELECT * FROM chain ORDER BY id", &walk.links, err) < 0)
        return -1;
    for (int table = 0; table < TABLE_COUNT; table++) {
        AUTO_FREE char *sql = xasprintf("SELECT * FROM %s ORDER BY id", record_tables[table].name);
        if (sql_prepare(reader->db, sql, &walk.rows[table], err) < 0)
            return -1;
    }
    int found;
    while ((found = sql_step(walk.links, err)) > 0) {
        int status = check_link(&walk, err);
        if (status <= 0)
            return status;
    }
    for (int table = 0; found == 0 && table < TABLE_COUNT; table++)
        if ((found = sql_step(walk.rows[table], err)) > 0)
            return wrong_row(table, sqlite3_column_int64(walk.rows[table], 0),
                             "added, or its link of the chain removed", err);
    link_totals(&walk.previous, totals);
    return found < 0 ? -1 : 1;
}

/* The chain covers the tables, but queries also go through the indexes. */
static int check_indexes(sqlite3 *db, struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *row = NULL;
    if (sql_prepare(db, "PRAGMA integrity_check(1)", &row, err) < 0 || sql_step(row, err) < 0)
        return -1;
    return text_equal(sql_text(row, 0), "ok") ? 1 : DIFFERS("the file is damaged: %s", sql_text(row, 0));
}

static int check_policies(sqlite3 *db, struct error *err)
{
    int64_t named, kept;
    if (schema_format(db, err) == 1)
        return 1;
    if (sql_number(db, "SELECT max(policy) FROM shapes", &named, err) < 0 ||
        sql_number(db, "SELECT count(*) FROM revisions", &kept, err) < 0)
        return -1;
    return named <= kept
               ? 1
               : DIFFERS("a verdict names policy %" PRId64 ", which the record does not hold", named);
}

static int check_all(struct reader *reader, struct session_totals *totals, struct error *err)
{
    int status = check_chain(reader, totals, err);
    if (status > 0)
        status = check_policies(reader->db, err);
    if (status <= 0)
        return status;
    if (schema_check_views(reader->db, err) < 0)
        return 0;
    /* Without this, whole links could be cut from the end. */
    if (!reader->session.live && !*reader->session.end.cause)
        return DIFFERS("it has no end: its last rows were removed, or it was copied while it was written");
    if (text_equal(reader->session.end.message, MESSAGE_EVENTS_LOST))
        return DIFFERS(MESSAGE_EVENTS_LOST);
    return check_indexes(reader->db, err);
}

int record_verify(struct reader *reader, struct session_totals *totals, struct error *err)
{
    if (sql_run(reader->db, "BEGIN", err) < 0)
        return reader_fail(reader, err);
    int status = check_all(reader, totals, err);
    sqlite3_exec(reader->db, "ROLLBACK", NULL, NULL, NULL);
    return status < 0 ? reader_fail(reader, err) : status;
}
