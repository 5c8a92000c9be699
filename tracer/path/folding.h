/* Directories in which one file has several names: vfat, Windows drives under WSL, ext4 with casefold, shares
 * from macOS. See policy/spelling.h for how the rules deal with that. All paths here are names on the host.
 */
#pragma once

#include "policy/decide.h"

/* The last name that had no other restricted spelling. One call asks about its name several times, and the
 * next calls are often about the same one. That depends on the policy alone, so it cannot go stale. */
struct plain_name {
    const struct policy *policy;
    struct buf path;
};

/* Adds FACT_FOLDS_CASE to the request if one of its names is, on this file system, another spelling of a name
 * that the policy restricts. The file system is asked only about such near misses, and in doubt it folds.
 * `memo` may be NULL. */
void folding_add_fact(const struct policy *policy, struct request *request, struct plain_name *memo);

/* Windows and vfat also give each long name a short one, such as GIT~1 for .git. Replaces those in `name`
 * with the long ones. False when one of them cannot be looked up. */
MUST_USE bool folding_expand_short_names(struct buf *name);

/* Takes `path` as scratch space. A directory that is still to be made will fold as its parent does. */
bool directory_folds(char *path);
