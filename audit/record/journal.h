/* A record is in WAL mode while it grows, so that it can be read meanwhile, and one plain file afterwards. */
#pragma once

#include "policy/util/error.h"

#include <sqlite3.h>

MUST_USE int journal_start(sqlite3 *db, struct error *err);

/* Fails on a full disk, or when a reader stays connected. The record is then whole but still in WAL mode. */
MUST_USE int journal_settle(sqlite3 *db, struct error *err);
