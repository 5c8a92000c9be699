/* Events as the rows of the `events` view, and those rows as lines of text, JSON and CSV. */
#pragma once

#include "audit/read/reader.h"

enum listing_column {
    COLUMN_SEQ,
    COLUMN_TIME,
    COLUMN_PID,
    COLUMN_PROGRAM,
    COLUMN_KIND,
    COLUMN_OPERATION,
    COLUMN_TARGET,
    COLUMN_DETAIL,
    COLUMN_DECISION,
    COLUMN_RULE,
    COLUMN_ENFORCED,
    COLUMN_ERRNO,
    COLUMN_PROCESS,
    COLUMN_APPROVAL,
    COLUMN_POLICY,
    COLUMN_STATUS,
    COLUMN_STEP,
    COLUMN_COUNT
};

extern const char *const listing_columns[COLUMN_COUNT];

/* Neither a number nor a text: NULL. */
struct cell {
    bool is_number;
    int64_t number;
    const char *text;
};

/* Start with `struct listing_row row = {0}`. It is valid as long as its event. */
struct listing_row {
    const struct recorded_event *event;
    struct cell cells[COLUMN_COUNT];
    bool denied; /* by a rule, by undo, or because an approval was not given */
    struct buf detail;
    struct buf approval;
};

/* Fills `row` from the scan's next event. Returns like scan_next(). */
MUST_USE int listing_next(struct reader *reader, struct scan *scan, struct listing_row *row,
                          struct error *err);
void listing_row_free(struct listing_row *row);
#define AUTO_LISTING_ROW CLEANUP(listing_row_free)

/* Each appends one line. */
void listing_text(struct buf *out, const struct listing_row *row, bool colour);
void listing_jsonl(struct buf *out, const struct listing_row *row);
void listing_csv(struct buf *out, const struct listing_row *row);
void listing_csv_header(struct buf *out);
