/* The spool, and the thread that empties it into the database. Any thread may append and flush. */
#pragma once

#include "audit/record/session_info.h"
#include "policy/util/buf.h"
#include "policy/util/error.h"

struct writer;

/* `database` is an empty file. `opening` holds the session's first entries. */
MUST_USE int writer_start(const char *database, const char *session_id, const struct buf *opening,
                          struct writer **out, struct error *err);

/* Both wait while the spool is full. The first returns the call's seq, or -1 once anything has failed. */
MUST_USE int64_t writer_append_call(struct writer *writer, const struct buf *entry, struct error *err);
void writer_append(struct writer *writer, const struct buf *entry);

/* Whether nothing has failed so far. */
MUST_USE int writer_check(struct writer *writer, struct error *err);
MUST_USE int writer_flush(struct writer *writer, struct error *err);

/* Writes the rest and the entries of `closing`, and ends the thread. */
MUST_USE int writer_finish(struct writer *writer, const struct buf *closing, struct session_totals *totals,
                           struct error *err);
void writer_free(struct writer *writer); /* takes NULL */
