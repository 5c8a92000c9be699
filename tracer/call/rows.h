/* The rows that one task's call has in the record.
 *
 * A call can take several attempts: it waits for an approval, say, or a signal interrupts it. It must still
 * have one row, and be asked about once. So an attempt that ends without a result keeps its rows, and a later
 * attempt continues the row whose request is the same, byte for byte. */
#pragma once

#include "tracer/tracer.h"

enum consent {
    CONSENT_NOT_ASKED,
    CONSENT_AWAITED,
    CONSENT_GIVEN,
    CONSENT_REFUSED
};

struct row {
    struct request *request; /* the row's own copy */
    uint64_t process_id;
    const char *rule_name; /* only compared, by its address */
    int64_t seq;           /* in the record; 0 when it is left out, or already has its result */
    uint64_t ordinal;      /* counts the session's requests */
    bool if_unchanged;     /* it may be continued only while no later request has changed its paths */

    enum consent consent;
    uint64_t ticket;     /* of the answer that it waits for, or 0 */
    bool awaits_changes; /* that answer is the change hook's, not the user's */
};

struct row_list {
    struct row *items;
    size_t count;
};

struct rows {
    struct row_list current; /* of this attempt */
    struct row_list kept;    /* of earlier ones */
};

/* Whether a kept row is `if_unchanged`. */
bool rows_depend_on_changes(const struct rows *rows);

/* Moves the kept row of this event into the current attempt. NULL when there is none. `changed` is the
 * ordinal of the latest change on the event's paths. */
struct row *rows_continue(struct rows *rows, const struct event *event, uint64_t changed);

/* Gives the current attempt a new row. It may move when the next one is added. */
struct row *rows_add(struct rows *rows, const struct event *event, int64_t seq, uint64_t ordinal);

/* The last row of the current attempt, or NULL. */
struct row *rows_latest(const struct rows *rows);

/* The kept row that waits for this ticket, or NULL. */
struct row *rows_find_ticket(const struct rows *rows, uint64_t ticket);

/* Records a result for the current rows: 0, an errno value, or RESULT_NOT_OBSERVED. */
void rows_report(const struct rows *rows, const struct event_sink *sink, int code);

/* The same, and then forgets them. Any consent that they had is used up. */
void rows_conclude(struct rows *rows, const struct event_sink *sink, int code);

/* Keeps the current rows for a later attempt; see `if_unchanged` above. Questions about rows that are dropped
 * to make room are withdrawn from `approval`. */
void rows_keep(struct rows *rows, const struct approval_hook *approval, bool if_unchanged);

/* Withdraws the questions that are still open, and frees the rows. */
void rows_free(struct rows *rows, const struct approval_hook *approval);
