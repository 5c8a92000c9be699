/* What a repository held before the session.
 *
 * Its refs, reflogs and index are read once, and only those that have not changed since the session began.
 * All else is reached from them by hash, so no object, ref or alternate that the session adds can count. */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

struct history;

/* A file or a symlink. */
struct version {
    mode_t mode;
    struct buf contents; /* a symlink's text */
};

/* Must come before the session's first change in the git directory, or what that change replaces is missed.
 */
MUST_USE struct history *history_read(const char *git_directory, struct timespec session_start);
void history_free(struct history *history);

/* Whether the index, or one of the `depth` commits nearest to a ref, has this version under `path`, which is
 * relative to the checkout. With a NULL version, any will do. */
bool history_holds(struct history *history, const char *path, const struct version *version, size_t depth);
