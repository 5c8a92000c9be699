/* Works out what a run will do, without side effects: its policy, command, environment and options. */
#pragma once

#include "cli/run/features.h"

/* What the plan holds besides the run. It starts zeroed. */
struct plan {
    struct policy *policy;
    char *database; /* --db, absolute; or NULL */
};

/* Takes a zeroed run through the `layers` and `prepare` phases. Returns 0, or the exit status with *err
 * filled. Either way, plan_free() ends what it put in both. */
MUST_USE int plan_make(struct plan *plan, struct run *run, struct features *features, struct error *err);

/* For --dry-run: the merged policy on stdout, with all else in comments above it. */
void plan_print(const struct plan *plan, const struct run *run, struct features *features);

void plan_free(struct plan *plan, struct run *run);
