/* The hint for a denied request: the smallest change after which the job that made it should pass. */
#pragma once

#include "audit/read/reader.h"
#include "policy/policy.h"

/* Any part may be empty. */
struct remedy {
    struct strv words; /* options of `run` and their values: "--rw", "/a b" */
    struct buf flags;  /* the same, quoted for a shell */
    struct buf rule;   /* where no option would do: an --overlay file, on one line */
    const char *note;  /* static: why nothing would, or what to know first */
};

/* `policy` is the one that denied the event, or NULL when it is not at hand. */
void remedy_find(const struct policy *policy, const struct recorded_event *event, struct remedy *out);
void remedy_free(struct remedy *remedy);

#define AUTO_REMEDY CLEANUP(remedy_free)
