/* The tests that turn events into findings. */
#pragma once

#include "audit/format/places.h"
#include "audit/read/memo.h"
#include "audit/report/findings.h"
#include "policy/policy.h"

/* Looks for findings in a session's events, which it must get in order. All is borrowed. */
struct detector {
    struct findings *findings;
    const struct places *places;
    const struct policy *yardstick; /* the default policy, which tells the routine from the sensitive */
    const struct policy *own;       /* the session's, which tells what the user granted; or NULL */
    struct memo *harmless_reads;
    struct buf secret; /* the latest secret that was read */
    enum severity secret_severity;
    struct buf text;
};

/* `denied`: the event passed denial_test(). */
void detector_add(struct detector *detector, const struct recorded_event *event, bool denied);
void detector_free(struct detector *detector);
