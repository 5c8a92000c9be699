#include "audit/record/chain.h"

#include "audit/record/sql.h"

#include <nettle/base16.h>
#include <string.h>

/* The columns of `chain`: the id, one for each table of the record's format, and then these. */
#define LINK_ROWS 1
enum {
    LINK_DENIALS,
    LINK_SPOOLED,
    LINK_DIGEST,
    LINK_TAIL,
};

#define MOST_COUNTERS (LINK_ROWS + TABLE_COUNT + LINK_DIGEST)

void link_hasher_reset(struct link_hasher *hasher, int format)
{
    hasher->format = format;
    for (int table = 0; table < TABLE_COUNT; table++)
        sha256_init(&hasher->tables[table]);
}

static void hash_values(struct sha256_ctx *hash, const struct value *values, size_t count,
                        struct buf *scratch)
{
    buf_truncate(scratch, 0);
    values_encode(scratch, values, count);
    sha256_update(hash, scratch->length, (const uint8_t *)scratch->data);
}

void link_hasher_add(struct link_hasher *hasher, enum table table, const struct value *columns)
{
    hash_values(&hasher->tables[table], columns, schema_column_count(hasher->format, table),
                &hasher->scratch);
}

void link_hasher_free(struct link_hasher *hasher)
{
    buf_free(&hasher->scratch);
}

/* The columns before the digest. Returns how many they are. */
static int link_counters(const struct link *link, int tables, struct value counters[MOST_COUNTERS])
{
    counters[0] = value_number(link->id);
    for (int table = 0; table < tables; table++)
        counters[LINK_ROWS + table] = value_number(link->rows[table]);
    counters[LINK_ROWS + tables + LINK_DENIALS] = value_number(link->denials);
    counters[LINK_ROWS + tables + LINK_SPOOLED] = value_number(link->spooled);
    return LINK_ROWS + tables + LINK_DIGEST;
}

void link_seal(struct link *link, const struct link *previous, struct link_hasher *hasher)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, sizeof previous->digest, previous->digest);
    int tables = schema_table_count(hasher->format);
    struct value counters[MOST_COUNTERS];
    hash_values(&hash, counters, link_counters(link, tables, counters), &hasher->scratch);
    for (int table = 0; table < tables; table++) {
        struct sha256_ctx rows = hasher->tables[table];
        uint8_t digest[SHA256_DIGEST_SIZE];
        sha256_digest(&rows, sizeof digest, digest);
        sha256_update(&hash, sizeof digest, digest);
    }
    sha256_digest(&hash, sizeof link->digest, link->digest);
}

void link_from_row(sqlite3_stmt *row, struct link *link)
{
    int tail = sqlite3_column_count(row) - LINK_TAIL;
    *link = (struct link){
        .id = sqlite3_column_int64(row, 0),
        .denials = sqlite3_column_int64(row, tail + LINK_DENIALS),
        .spooled = sqlite3_column_int64(row, tail + LINK_SPOOLED),
    };
    for (int table = 0; table < TABLE_COUNT && LINK_ROWS + table < tail; table++)
        link->rows[table] = sqlite3_column_int64(row, LINK_ROWS + table);
    const void *digest = sqlite3_column_blob(row, tail + LINK_DIGEST);
    if (sqlite3_column_bytes(row, tail + LINK_DIGEST) == sizeof link->digest)
        memcpy(link->digest, digest, sizeof link->digest);
}

int link_read_last(sqlite3 *db, struct link *link, struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *row = NULL;
    if (sql_prepare(db, "SELECT * FROM chain ORDER BY id DESC LIMIT 1", &row, err) < 0)
        return -1;
    int found = sql_step(row, err);
    *link = (struct link){0};
    if (found > 0)
        link_from_row(row, link);
    return found < 0 ? -1 : 0;
}

int link_prepare_insert(sqlite3 *db, int format, sqlite3_stmt **out, struct error *err)
{
    return sql_prepare_insert(db, "REPLACE", "chain", LINK_ROWS + schema_table_count(format) + LINK_TAIL, out,
                              err);
}

void link_bind(sqlite3_stmt *insert, const struct link *link)
{
    struct value counters[MOST_COUNTERS];
    int count = link_counters(link, sqlite3_bind_parameter_count(insert) - LINK_ROWS - LINK_TAIL, counters);
    for (int column = 0; column < count; column++)
        sqlite3_bind_int64(insert, column + 1, counters[column].number);
    sqlite3_bind_blob(insert, count + 1, link->digest, sizeof link->digest, SQLITE_STATIC);
}

void link_totals(const struct link *link, struct session_totals *totals)
{
    *totals = (struct session_totals){
        .events = link->rows[TABLE_CALLS],
        .denials = link->denials,
        .processes = link->rows[TABLE_IMAGES],
    };
    base16_encode_update(totals->digest, sizeof link->digest, link->digest);
}
