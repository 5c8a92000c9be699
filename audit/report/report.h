/* A session boiled down to what it did and what deserves a look, and the formats that show it.
 * Memory stays bounded however long the session was: each list has a cap, and counts what it left out. */
#pragma once

#include "audit/report/changes.h"
#include "audit/report/commands.h"
#include "audit/report/denials.h"
#include "audit/report/findings.h"
#include "audit/report/summary.h"
#include "audit/steps/steps.h"

#include <jansson.h>

struct host_row {
    const char *name; /* "host:port" */
    int64_t seq;      /* of the first call */
    uint64_t count;
    uint64_t denied;
    uint64_t failed; /* for a reason other than the policy */
    uint64_t sent;
    uint64_t received;
};

struct rule_row {
    const char *name;
    enum decision decision;
    uint64_t hits;
};

struct report {
    const struct session *session;
    struct places places;
    struct findings findings;
    size_t finding_count;
    struct denials denials;
    struct step_list steps; /* left empty by report_collect(): a summary does without them */
    struct commands commands;
    struct change_list files[CHANGE_COUNT];
    uint64_t state_changes; /* calls that changed the agent's own state, which `files` leaves out */
    struct tally hosts;     /* of struct host_row */
    struct tally rules;     /* of struct rule_row, plain `allow` last, and else the most hits first */
    struct strv coverage;   /* sentences: what was enforced, and what the record lacks */
    struct strv undo;       /* sentences: what can be taken back, and what cannot */
};

/* *out starts zeroed, borrows from the reader, and needs report_free() also after a failure.
 * `directory` is the session's own on this machine, or NULL. */
MUST_USE int report_collect(struct reader *reader, const char *directory, struct report *out,
                            struct error *err);
void report_free(struct report *report);

#define AUTO_REPORT CLEANUP(report_free)

enum severity report_severity(const struct report *report);

/* Appends one sentence that answers "should I worry?". */
void report_headline(const struct report *report, struct buf *out);

/* Whether the condition is met; if so, appends what met it. */
bool report_fails(const struct report *report, enum fail_on fail_on, struct buf *reason);

struct text_options {
    bool colour;
    bool all;     /* no list is cut to fit a screen */
    size_t width; /* of the terminal; 0: lines are not cut */
};

void report_text(const struct report *report, const struct text_options *options, struct buf *out);
void report_markdown(const struct report *report, bool all, struct buf *out);

/* A new reference. */
MUST_USE json_t *report_json(const struct report *report);

/* The same for the part that an overview adds up. */
MUST_USE json_t *report_sum_json(const struct report *sum);

/* Reads the events again, and streams them into the page. A failed write is left in ferror(out).
 * With `contents_from`, the session's directory, the page has each step's diff. */
MUST_USE int report_html(const struct report *report, struct reader *reader, const char *contents_from,
                         FILE *out, struct error *err);
