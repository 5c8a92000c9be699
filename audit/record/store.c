#include "audit/record/store.h"

#include "audit/read/reader.h"
#include "audit/record/intern.h"
#include "audit/record/spool.h"
#include "audit/record/sql.h"
#include "policy/util/alloc.h"

#include <string.h>

/* How closely `verify` can say where a record was changed. */
#define CALLS_PER_LINK 1024

/* Calls wait this long, counted in calls, for a result that can then go into their own row. */
#define WAITING_CALLS 256

struct store {
    sqlite3 *db;
    int format;
    sqlite3_stmt *inserts[TABLE_COUNT];
    sqlite3_stmt *insert_link;
    struct link previous;
    struct link link;
    struct link_hasher hasher;
    struct intern strings;
    struct intern shapes;
    struct buf key;

    /* The calls after link.rows[TABLE_CALLS], up to `last_seq`, each at its seq modulo the size. */
    struct value waiting[WAITING_CALLS][CALL_COLUMNS];
    int64_t last_seq;
};

static int begin(struct store *store, struct error *err)
{
    return sqlite3_get_autocommit(store->db) ? sql_run(store->db, "BEGIN IMMEDIATE", err) : 0;
}

static void start_link(struct store *store)
{
    store->previous = store->link;
    store->link.id++;
    link_hasher_reset(&store->hasher, store->format);
}

int store_open(sqlite3 *db, int format, struct store **out, struct error *err)
{
    AUTO_STORE struct store *store = xcalloc(1, sizeof *store);
    store->db = db;
    store->format = format;
    int blank = begin(store, err) < 0 ? -1 : schema_is_blank(db, err);
    if (blank < 0 || (blank && schema_create(db, format, err) < 0) ||
        link_read_last(db, &store->link, err) < 0 ||
        link_prepare_insert(db, format, &store->insert_link, err) < 0)
        return -1;
    for (int table = 0; table < schema_table_count(format); table++) {
        if ((uint64_t)(store->link.rows[table] | store->link.id | store->link.denials) > INT64_MAX / 2)
            return error_set(err, 0, "its hash chain is damaged");
        if (sql_prepare_insert(db, "INSERT", record_tables[table].name,
                               1 + schema_column_count(format, table), &store->inserts[table], err) < 0)
            return -1;
    }
    store->last_seq = store->link.rows[TABLE_CALLS];
    start_link(store);
    *out = TAKE(store);
    return 0;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    for (int table = 0; table < TABLE_COUNT; table++)
        sqlite3_finalize(store->inserts[table]);
    sqlite3_finalize(store->insert_link);
    if (!sqlite3_get_autocommit(store->db))
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    link_hasher_free(&store->hasher);
    intern_free(&store->strings);
    intern_free(&store->shapes);
    buf_free(&store->key);
    free(store);
}

const struct link *store_link(const struct store *store)
{
    return &store->link;
}

static int insert(struct store *store, enum table table, const struct value *columns, struct error *err)
{
    AUTO_RESET sqlite3_stmt *statement = store->inserts[table];
    sqlite3_bind_int64(statement, 1, ++store->link.rows[table]);
    for (int i = 0, count = schema_column_count(store->format, table); i < count; i++) {
        if (columns[i].type == VALUE_NUMBER)
            sqlite3_bind_int64(statement, i + 2, columns[i].number);
        else if (columns[i].type == VALUE_NULL)
            sqlite3_bind_null(statement, i + 2);
        else if (sqlite3_bind_text64(statement, i + 2, columns[i].text, columns[i].length, SQLITE_STATIC,
                                     SQLITE_UTF8) != SQLITE_OK)
            return sql_fail(store->db, err);
    }
    link_hasher_add(&store->hasher, table, columns);
    return sql_step(statement, err);
}

/* Gives *id the row of `strings` with this prefix and text, which is added if need be. */
static int find_string(struct store *store, int64_t prefix, const char *text, size_t length, int64_t *id,
                       struct error *err)
{
    buf_truncate(&store->key, 0);
    buf_add(&store->key, &prefix, sizeof prefix);
    buf_add(&store->key, text, length);
    int64_t next = store->link.rows[TABLE_STRINGS] + 1;
    if ((*id = intern_find_or_add(&store->strings, store->key.data, store->key.length, next)))
        return 0;
    *id = next;
    const struct value row[STRING_COLUMNS] = {value_number(prefix), {VALUE_TEXT, 0, text, length}};
    return insert(store, TABLE_STRINGS, row, err);
}

/* Replaces a text by its string's id, and NULL by 0. */
static int intern_value(struct store *store, struct value *value, bool is_path, struct error *err)
{
    int64_t id = 0;
    if (value->type == VALUE_TEXT) {
        const char *slash = is_path ? memrchr(value->text, '/', value->length) : NULL;
        size_t split = slash ? slash + 1 - value->text : 0;
        if ((split && find_string(store, 0, value->text, split, &id, err) < 0) ||
            find_string(store, id, value->text + split, value->length - split, &id, err) < 0)
            return -1;
    }
    *value = value_number(id);
    return 0;
}

static int malformed(struct error *err)
{
    return error_set(err, 0, "its spool holds a malformed entry");
}

/* The shape's encoded bytes are its key, so a known shape costs one lookup. */
static int add_shape(struct store *store, const char *at, const char *end, struct value *call,
                     struct error *err)
{
    int64_t next = store->link.rows[TABLE_SHAPES] + 1;
    int64_t known = intern_find_or_add(&store->shapes, at, end - at, next);
    struct value shape[SHAPE_COLUMNS];
    if (!values_decode(&at, end, shape,
                       known ? SHAPE_DECISION + 1 : schema_column_count(store->format, TABLE_SHAPES)))
        return malformed(err);
    int64_t decision = shape[SHAPE_DECISION].number;
    store->link.denials += decision == DECISION_DENY;
    call[CALL_SHAPE] = value_number(known ? known : next);
    call[CALL_REFUSING] = value_number(DECISIONS_REFUSING >> (decision & 31) & 1);
    if (known)
        return 0;
    for (int column = SHAPE_OPERATION_NAME; column <= SHAPE_ADDRESS; column++)
        if (intern_value(store, &shape[column], column == SHAPE_SECOND, err) < 0)
            return -1;
    return insert(store, TABLE_SHAPES, shape, err);
}

static int write_waiting_calls(struct store *store, int64_t up_to, struct error *err)
{
    for (int64_t seq = store->link.rows[TABLE_CALLS] + 1; seq <= up_to; seq++)
        if (insert(store, TABLE_CALLS, store->waiting[seq % WAITING_CALLS], err) < 0)
            return -1;
    return 0;
}

static int add_call(struct store *store, const char *at, const char *end, struct error *err)
{
    int64_t seq = ++store->last_seq;
    if (write_waiting_calls(store, seq - WAITING_CALLS, err) < 0)
        return -1;
    struct value *call = store->waiting[seq % WAITING_CALLS];
    int later_columns = schema_column_count(store->format, TABLE_CALLS) - CALL_STEP;
    if (!values_decode(&at, end, call, CALL_SHAPE) ||
        !values_decode(&at, end, call + CALL_STEP, later_columns))
        return malformed(err);
    return intern_value(store, &call[CALL_TARGET], true, err) < 0 ? -1 : add_shape(store, at, end, call, err);
}

static int add_row(struct store *store, enum table table, struct value *row, struct error *err)
{
    if (table == TABLE_REMARKS && row[REMARK_KIND].number == REMARK_IS_RESULT) {
        int64_t seq = row[REMARK_SEQ].number;
        if (seq > store->link.rows[TABLE_CALLS] && seq <= store->last_seq) {
            store->waiting[seq % WAITING_CALLS][CALL_ERRNO] = row[REMARK_FIRST];
            return 0;
        }
    }
    if (table == TABLE_REMARKS && row[REMARK_KIND].number == NOTE_APPROVAL && row[REMARK_FIRST].text)
        store->link.denials += !approval_was_given(row[REMARK_FIRST].text);
    for (int column = IMAGE_PROGRAM; table == TABLE_IMAGES && column < IMAGE_COLUMNS; column++)
        if (intern_value(store, &row[column], false, err) < 0)
            return -1;
    return insert(store, table, row, err);
}

/* A call fills its frame; other entries may follow each other in one. */
static int add_entries(struct store *store, const char *at, const char *end, struct error *err)
{
    while (at < end) {
        unsigned char table = *at++;
        if (table == TABLE_CALLS)
            return add_call(store, at, end, err);
        struct value row[MOST_COLUMNS] = {0};
        if (table >= schema_table_count(store->format) ||
            !values_decode(&at, end, row, schema_column_count(store->format, table)))
            return malformed(err);
        if (add_row(store, table, row, err) < 0)
            return -1;
    }
    return 0;
}

int store_add_spooled(struct store *store, const struct buf *frames, struct error *err)
{
    if (begin(store, err) < 0)
        return -1;
    struct spool_cursor cursor = {buf_str(frames), buf_str(frames) + frames->length, store->link.spooled};
    const char *entry;
    for (size_t length; spool_next_entry(&cursor, &entry, &length);)
        if (add_entries(store, entry, entry + length, err) < 0)
            return -1;
    store->link.spooled = (int64_t)cursor.position;
    return write_waiting_calls(store, store->last_seq, err);
}

int store_add_entries(struct store *store, const struct buf *entries, struct error *err)
{
    const char *at = buf_str(entries);
    return begin(store, err) < 0 ? -1 : add_entries(store, at, at + entries->length, err);
}

int store_commit(struct store *store, struct error *err)
{
    link_seal(&store->link, &store->previous, &store->hasher);
    link_bind(store->insert_link, &store->link);
    int status = sql_step(store->insert_link, err);
    sqlite3_reset(store->insert_link);
    if (status < 0 || sql_run(store->db, "COMMIT", err) < 0)
        return -1;
    if (store->link.rows[TABLE_CALLS] - store->previous.rows[TABLE_CALLS] >= CALLS_PER_LINK)
        start_link(store);
    return 0;
}
