/* Spool entries: a table's number in one byte, then a row's values, with texts in place of string ids.
 * A call's entry has its columns up to the target, then those of its shape.
 * Every text is masked here, on its way in. Each function appends one entry to `out`. */
#pragma once

#include "audit/mask/mask.h"
#include "audit/record/schema.h"
#include "audit/record/value.h"
#include "policy/event.h"

void entry_add_event(struct buf *out, const struct masker *masker, const struct event *event);
void entry_add_image(struct buf *out, const struct masker *masker, const struct process_image *image);
void entry_add_exit(struct buf *out, uint64_t process, int64_t end_ns, int wait_status);
void entry_add_note(struct buf *out, const struct masker *masker, int64_t seq, enum note_kind kind,
                    const char *text);
void entry_add_result(struct buf *out, int64_t seq, int code);
void entry_add_traffic(struct buf *out, int64_t seq, uint64_t sent, uint64_t received);

/* A row of any table that holds no string ids. */
void entry_add_row(struct buf *out, const struct masker *masker, enum mask_scope scope, enum table table,
                   const struct value *columns);

/* `value` must be masked already. */
void entry_add_fact(struct buf *out, const char *name, struct value value);
