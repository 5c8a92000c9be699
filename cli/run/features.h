/* All the features of `run`, taken through one phase at a time. */
#pragma once

#include "cli/run/run.h"

enum feature_phase {
    PHASE_LAYERS,
    PHASE_PREPARE,
    PHASE_START,
    PHASE_READY,
};

/* The features' states, for one run. */
struct features;

MUST_USE struct features *features_new(void);

/* Stops at the first feature that fails, and returns its exit status. */
MUST_USE int features_advance(struct features *features, enum feature_phase phase, struct run *run,
                              struct error *err);

void features_describe(struct features *features, const struct run *run, struct buf *out);

MUST_USE int features_admit(struct features *features, const struct run *run, const struct opening *opening,
                            struct error *err);
void features_follow_policy(struct features *features, struct run *run, const struct policy *next);

/* Runs the `finish` phase and frees the states. */
void features_finish(struct features *features, struct run *run);

/* The option table at `index` among the features that have one; NULL after the last. */
const struct cli_option *features_options(size_t index);
