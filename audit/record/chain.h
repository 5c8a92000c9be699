/* The SHA-256 chain. A link's digest covers the digest before it, its own counters, and the rows that each
 * table gained since the link before. */
#pragma once

#include "audit/record/schema.h"
#include "audit/record/session_info.h"
#include "audit/record/value.h"

#include <nettle/sha2.h>

/* A row of `chain`. Before the first one, everything is zero. */
struct link {
    int64_t id;
    int64_t rows[TABLE_COUNT]; /* the last id of each table */
    int64_t denials;
    int64_t spooled; /* the spool's position up to which entries are in the database */
    uint8_t digest[SHA256_DIGEST_SIZE];
};

/* The rows of one link. Zeroed memory must go through link_hasher_reset() first. */
struct link_hasher {
    int format;
    struct sha256_ctx tables[TABLE_COUNT];
    struct buf scratch;
};

void link_hasher_reset(struct link_hasher *hasher, int format);
void link_hasher_add(struct link_hasher *hasher, enum table table, const struct value *columns);
void link_hasher_free(struct link_hasher *hasher);

/* Fills link->digest. More rows may be added afterwards, for a longer version of the same link. */
void link_seal(struct link *link, const struct link *previous, struct link_hasher *hasher);

/* From a row of "SELECT * FROM chain". */
void link_from_row(sqlite3_stmt *row, struct link *link);
MUST_USE int link_read_last(sqlite3 *db, struct link *link, struct error *err);

MUST_USE int link_prepare_insert(sqlite3 *db, int format, sqlite3_stmt **out, struct error *err);
void link_bind(sqlite3_stmt *insert, const struct link *link);

void link_totals(const struct link *link, struct session_totals *totals);
