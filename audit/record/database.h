/* Opens a record for reading, in whatever state its supervisor left it. */
#pragma once

#include "policy/util/error.h"

#include <sqlite3.h>

/* `path` has no symlinks. The connection has passed schema_check(). When a dead supervisor's spool cannot
 * be recovered in place (a full or read-only disk, another user's files), it is to a temporary copy. */
MUST_USE int database_open(const char *path, sqlite3 **out, struct error *err);

/* Gives a record that has no end this cause, at the time of its last event. */
MUST_USE int database_add_end(sqlite3 *db, const char *cause, const char *message, struct error *err);
