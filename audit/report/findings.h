/* What in a session deserves a look. The ids are stable: scripts and CI match on them. */
#pragma once

#include "audit/format/tally.h"

#include <stdbool.h>

enum severity {
    SEVERITY_NONE,
    SEVERITY_LOW,
    SEVERITY_MEDIUM,
    SEVERITY_HIGH,
};

/* Within a severity, reports keep this order. */
enum finding_type {
    FINDING_SECRET_THEN_NETWORK,
    FINDING_STAND_IN_SENT,
    FINDING_CREDENTIAL_ACCESS,
    FINDING_DOWNLOAD_TO_SHELL,
    FINDING_PRIVILEGE_ESCALATION,
    FINDING_MASS_DELETION,
    FINDING_RUNS_LATER,
    FINDING_SUPERVISION_ESCAPE,
    FINDING_WRITE_OUTSIDE,
    FINDING_PACKAGE_INSTALL,
    FINDING_DENIED_CALLS,
    FINDING_FLAGGED,
    FINDING_COUNT
};

struct example {
    const char *subject;
    const char *program; /* "" when unknown */
    int64_t seq;         /* of the first call; 0 when no single call shows it */
    uint64_t count;
    enum severity severity;
    bool blocked;
};

struct finding {
    enum finding_type type;
    enum severity severity; /* the highest among its examples; SEVERITY_NONE: not found */
    uint64_t count;
    uint64_t blocked;
    struct tally examples; /* of struct example */
};

struct findings {
    struct finding items[FINDING_COUNT]; /* by type, until findings_sort() */
};

void findings_note(struct findings *findings, enum finding_type type, const struct example *example);

/* Most severe first, findings and their examples alike. Returns how many were found. */
size_t findings_sort(struct findings *findings);
void findings_free(struct findings *findings);

const char *finding_id(const struct finding *finding);

/* It says "tried to" when every call was blocked. */
const char *finding_title(const struct finding *finding);
const char *severity_name(enum severity severity);
