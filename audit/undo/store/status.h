/* What a session's undo store holds, for reports. The store is the folder `undo` in the session's
 * directory, and goes away with it. */
#pragma once

#include "policy/util/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each reason for refusing a change holds these words, by which the record's readers know it. They come
 * before any path, since a long message is cut. */
#define UNKEPT_WORDS " for undo"
#define CANNOT_KEEP "cannot keep it" UNKEPT_WORDS

/* A path whose earlier state was not kept. A whole rebuildable tree is one gap. */
struct undo_gap {
    char *path;         /* relative to the workspace, unless it lies outside; raw bytes */
    const char *reason; /* static; from gap_reason() */
};

/* An `undo` or `redo` that changed something. */
struct undo_run {
    int64_t time_ns;
    char *text; /* "undo of step 3: 2 paths changed, 1 skipped" */
};

struct undo_status {
    bool present;          /* false after --no-undo, and for an exported database */
    bool has_changes;      /* the session changed something that `diff` and `undo` know of */
    uint64_t kept_bytes;   /* of earlier contents */
    struct undo_gap *gaps; /* sorted by path */
    size_t gap_count;
    struct undo_run *runs; /* oldest first */
    size_t run_count;
};

/* Reads the store in `session_dir`; a live session's too. No store, or a NULL `session_dir`, is not an
 * error: `present` is false. The caller ends *out with undo_status_free(), also after a failure. */
MUST_USE int undo_status_read(const char *session_dir, struct undo_status *out, struct error *err);
void undo_status_free(struct undo_status *status);
