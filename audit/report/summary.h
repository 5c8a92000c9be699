/* What `run` says about its own session: the lines at its end, and the answer to `why` from inside it. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <stdbool.h>

struct session;

enum fail_on {
    FAIL_ON_NOTHING,
    FAIL_ON_DENIED,  /* a call was denied, or would have been without --audit-only */
    FAIL_ON_FINDING, /* the report has a finding of medium severity or above; denials are among those */
};

/* From the option's value: "denied", "finding" or NULL. */
enum fail_on fail_on_parse(const char *value);

struct summary_options {
    const char *database; /* the path of the session's record; it must be closed, unless `quiet` */
    enum fail_on fail_on;
    bool quiet; /* print only why `fail_on` was met */
};

/* Prints on stderr what was denied, by which rule, the flag that would allow it, and the digest.
 * Sets *failed when `fail_on` is met. Only FAIL_ON_FINDING makes it read the allowed events. */
MUST_USE int summary_print(const struct summary_options *options, bool *failed, struct error *err);

/* The same for a session without denials, from what its supervisor knows: its id, totals, `not_recorded`
 * and `removed_variables`. Opening the record would be a tenth of a short run's time. */
void summary_print_without_denials(const struct session *session);

/* Appends, as text for the agent, the latest denials of a record that may still be written: each with
 * its rule, the rule's message and what to ask the user for. `subject` is NULL, or narrows them to a
 * sequence number, an absolute path or a name. `program` is how the user calls agenttrace, or NULL when
 * the session accepts no live grant. Any thread may call it. */
MUST_USE int summary_latest_denials(const char *database, const char *subject, const char *program,
                                    struct buf *out, struct error *err);
