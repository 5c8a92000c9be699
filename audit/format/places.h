/* Where a recorded path lies, as the session saw it. Nothing here touches the file system. */
#pragma once

#include "policy/util/buf.h"

/* How the names start of the directories that agenttrace makes for one session and then removes. */
#define SCRATCH_PREFIX "agenttrace-scratch-"

/* Absolute and borrowed; "" when unknown. */
struct places {
    const char *workspace;
    const char *home;
    const char *temporary; /* $TMPDIR */
};

struct policy;

/* From the policy's variables. With NULL, all are unknown. */
struct places places_of_policy(const struct policy *policy);

enum place_kind {
    PLACE_WORKSPACE,
    PLACE_HOME,
    PLACE_TEMPORARY, /* $TMPDIR, /tmp, /var/tmp, /dev/shm */
    PLACE_KERNEL,    /* /dev, /proc, /sys, and objects without a path */
    PLACE_ELSEWHERE,
};

/* The innermost place that holds the path. Unless `rest` is NULL, it gets what follows that place's
 * directory: "" or "/...". For the last two places that is the whole path. */
enum place_kind place_of(const struct places *places, const char *path, const char **rest);

/* Appends the path as people would write it: relative to the workspace, or from "~". Not escaped. */
void place_shorten(const struct places *places, const char *path, struct buf *out);

/* Appends the path, with a star for each process or thread id below /proc: those differ on every run. */
void place_without_pids(const char *path, struct buf *out);
