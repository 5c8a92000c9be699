/* Reads a record. A database may come from anyone: nothing in it is run, and every enum that comes out is
 * in range. Its text is still untrusted, so print it through policy/util/escape.h.
 * A reader belongs to one thread. It shows the record as it was when opened or last refreshed. */
#pragma once

#include "audit/record/session_info.h"
#include "policy/event.h"

struct reader;
struct scan;

/* A change of policy. The session's first policy, number 0, is in its session_start. */
struct revision {
    int64_t seq;         /* of the event that announces it */
    struct strv options; /* what was granted: "--rw", "/a b" */
    char *policy;        /* like the two members of session_start */
    char *policy_state;
};

struct session {
    struct session_start start;
    struct session_end end;
    struct session_totals totals; /* known without a scan; events are numbered 1 to totals.events */
    struct revision *revisions;   /* the policy with the number N is at N - 1 */
    size_t revision_count;
    bool live;
    const char *database; /* the path that was opened */
};

/* First recovers what a dead supervisor left in its spool. The error says whether the file is missing,
 * truncated, foreign or of a newer format. */
MUST_USE int reader_open(const char *path, struct reader **out, struct error *err);
void reader_close(struct reader *reader); /* takes NULL */

static inline void reader_cleanup(struct reader **reader)
{
    reader_close(*reader);
}
#define AUTO_READER CLEANUP(reader_cleanup)

/* Valid until the reader is refreshed or closed. */
const struct session *reader_session(const struct reader *reader);

/* Catches up with a live session. No scan may be open. */
MUST_USE int reader_refresh(struct reader *reader, struct error *err);

struct recorded_event {
    int64_t seq;
    int64_t time_ns;
    uint64_t process_id;
    int pid;
    struct request request;
    enum decision decision;
    const char *rule;        /* its name; never NULL */
    uint32_t policy;         /* the number of the policy that gave the verdict: 0 is the session's first */
    const char *policy_text; /* that policy as YAML; NULL when the record lacks it */
    uint32_t step;           /* 0: none */
    bool fixed;
    bool enforced;
    bool masked;   /* some text of `request` holds MASK_TEXT in place of a secret */
    bool unkept;   /* the policy let it through, but undo could not keep what it would destroy, and refused */
    int result;    /* the latest: 0, an errno value or RESULT_NOT_OBSERVED */
    uint64_t sent; /* bytes through the gate */
    uint64_t received;
    unsigned notes; /* 1 << kind, for each enum note_kind that reader_note() can give */

    /* Equal ids mean equal contents, so they are good cache keys. In a very large record one text can have
     * several ids. They count up from 1, but a foreign database may hold any number; 0 stands for NULL. */
    uint32_t target_id;
    uint32_t shape_id; /* all of `request` but its target, with its verdict, `enforced` and `masked` */
};

/* Zero means no restriction. */
struct scan_filter {
    int64_t first_seq;
    int64_t last_seq;
    unsigned kinds;     /* 1 << enum request_kind */
    unsigned decisions; /* 1 << enum decision, with `unkept` as a denial; DECISIONS_REFUSING is quick */
    bool effects;       /* only refusals, the network and changes to files; quicker than a whole scan */
    bool backwards;     /* newest first; slower */
};

#define DECISIONS_REFUSING (1U << DECISION_DENY | 1U << DECISION_APPROVE)

/* Events in order, in bounded memory. `filter` may be NULL. Several scans may be open, and the other
 * functions may be called meanwhile. Close each scan before its reader. */
MUST_USE int scan_open(struct reader *reader, const struct scan_filter *filter, struct scan **out,
                       struct error *err);

/* Returns 1, 0 at the end, or -1. *event and its strings are valid until the scan's next call. */
MUST_USE int scan_next(struct scan *scan, const struct recorded_event **event, struct error *err);
void scan_close(struct scan *scan); /* takes NULL */

static inline void scan_cleanup(struct scan **scan)
{
    scan_close(*scan);
}
#define AUTO_SCAN CLEANUP(scan_cleanup)

/* The next three return 1, 0 when there is no such thing, or -1. */

/* *event is valid until the next reader_event(). */
MUST_USE int reader_event(struct reader *reader, int64_t seq, const struct recorded_event **event,
                          struct error *err);

/* Replaces `text` with the event's latest note of that kind. */
MUST_USE int reader_note(struct reader *reader, int64_t seq, enum note_kind kind, struct buf *text,
                         struct error *err);

struct recorded_process {
    struct process_image image; /* no text is NULL; parent_id is below id */
    bool ended;
    int64_t end_ns;
    int wait_status; /* or IMAGE_REPLACED */
};

/* *process is valid until the next reader_process() or reader_next_process(). */
MUST_USE int reader_process(struct reader *reader, uint64_t id, const struct recorded_process **process,
                            struct error *err);

/* The same for the process with the lowest id above `after`; start with 0. */
MUST_USE int reader_next_process(struct reader *reader, uint64_t after,
                                 const struct recorded_process **process, struct error *err);

/* Whether the text of a NOTE_APPROVAL let the call run. */
bool approval_was_given(const char *answer);

/* Appends the `detail` column: a command's arguments, joined by spaces, or else request->second.
 * Returns false when the column is NULL. */
bool request_detail(const struct request *request, struct buf *out);
