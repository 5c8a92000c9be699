/* The narrowest change that would allow a denied request. */
#pragma once

#include "audit/read/reader.h"
#include "policy/policy.h"

/* Any of the three may be empty. */
struct remedy {
    struct buf flags; /* options of `run`, quoted for a shell */
    struct buf rule;  /* where no option would do: an --overlay file, on one line */
    const char *note; /* static: why nothing would, or what to know first */
};

/* `policy` is the one that denied the event, or NULL when it is not at hand. */
void remedy_find(const struct policy *policy, const struct recorded_event *event, struct remedy *out);
void remedy_free(struct remedy *remedy);

#define AUTO_REMEDY CLEANUP(remedy_free)
