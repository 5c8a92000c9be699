/* The rows of `facts`, to and from the structs of audit/record/session_info.h. */
#pragma once

#include "audit/mask/mask.h"
#include "audit/record/session_info.h"
#include "policy/util/error.h"

#include <sqlite3.h>

/* Each appends spool entries, one after the other, that make up one unit. */
void facts_encode_start(struct buf *out, const struct masker *masker, const struct session_start *start);
void facts_encode_end(struct buf *out, const struct masker *masker, const struct session_end *end);

/* Fills zeroed structs, which facts_free() then empties, also after a failure. */
MUST_USE int facts_load(sqlite3 *db, struct session_start *start, struct session_end *end, struct error *err);
void facts_free(struct session_start *start, struct session_end *end);
