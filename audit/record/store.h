/* Turns spool entries into rows, and keeps the hash chain. The writer, recovery and export all append
 * through this. After a failure the store can only be freed; the database is as at the last commit. */
#pragma once

#include "audit/record/chain.h"

struct store;

/* Borrows `db`: a record that passed schema_check(), or a blank database, which the first commit fills.
 * `format` is that of the entries to come, and must be the record's. */
MUST_USE int store_open(sqlite3 *db, int format, struct store **out, struct error *err);
void store_free(struct store *store); /* takes NULL */

static inline void store_cleanup(struct store **store)
{
    store_free(*store);
}
#define AUTO_STORE CLEANUP(store_cleanup)

/* What has been added so far. Its digest is that of the last commit. */
const struct link *store_link(const struct store *store);

/* Adds what spool_read() gave from the position store_link()->spooled, up to the first torn entry. */
MUST_USE int store_add_spooled(struct store *store, const struct buf *frames, struct error *err);

/* Adds entries that did not go through the spool, such as those of facts_encode_end(). */
MUST_USE int store_add_entries(struct store *store, const struct buf *entries, struct error *err);

MUST_USE int store_commit(struct store *store, struct error *err);
