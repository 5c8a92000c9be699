/* Passes a check's output on to stderr as it comes, and keeps the end of it. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <pthread.h>
#include <stdbool.h>

struct capture {
    int input; /* where the check writes */
    int output;
    struct buf tail;
    bool cut;
    pthread_t thread;
};

MUST_USE int capture_start(struct capture *capture, struct error *err);

/* Call once the writers are gone. Appends the end of the output, as text without NULs, to `out`. */
void capture_finish(struct capture *capture, struct buf *out);
