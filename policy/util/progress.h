/* A progress line on stderr. It shows only on a terminal, and only once the work has lasted a moment. */
#pragma once

#include "policy/util/cleanup.h"

#include <stdbool.h>
#include <stdint.h>

/* Set `label` and `total`, and leave the rest zero. */
struct progress {
    const char *label;
    uint64_t total;
    uint64_t calls;
    int64_t next_ns;
    bool shown;
};

/* Cheap enough to call for every item. */
void progress_update(struct progress *progress, uint64_t done);

/* Erases the line. */
void progress_end(struct progress *progress);

#define AUTO_PROGRESS CLEANUP(progress_end)
