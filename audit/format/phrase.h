/* Small pieces of English that every report uses. Each function appends to `out`, and escapes nothing. */
#pragma once

#include "audit/format/places.h"
#include "audit/read/reader.h"

/* "1234" */
void phrase_digits(struct buf *out, int64_t number);

/* "1,234" */
void phrase_number(struct buf *out, uint64_t number);

/* "1 file", "1,234 files" */
void phrase_count(struct buf *out, uint64_t count, const char *noun);

/* "1.5 MiB" */
void phrase_bytes(struct buf *out, uint64_t bytes);

/* "2026-03-01T12:00:00Z" */
void phrase_time(struct buf *out, int64_t time_ns);

/* "exited 0", "killed by SIGKILL"; nothing for an image that exec replaced. */
void phrase_wait_status(struct buf *out, int wait_status);

/* "exited 0 after 4.2 s", "still running" */
void phrase_outcome(struct buf *out, const struct session *session);

/* Cuts the text between characters to at most `limit` (3 or more) bytes, and ends it with "...". */
void phrase_cut(struct buf *text, size_t limit);

/* A command line as a shell would take it, cut short when it is very long. */
void phrase_command(struct buf *out, const char *const *argv, size_t argc);

/* What a request acts on: "~/.ssh/id", "a -> b", "curl example.com", "example.com:443". */
void phrase_subject(struct buf *out, const struct places *places, const struct request *request);

/* The operation and its subject: "read ~/.ssh/id". */
void phrase_request(struct buf *out, const struct places *places, const struct request *request);

/* Starts the next item of a list: appends ", " unless `out` is empty. */
void phrase_comma(struct buf *out);
