/* Turns the paths that sessions touched into a few globs that cover them all.
 *
 * A directory stands for its contents once several of its entries were used, unless it is shared by
 * unrelated things (/, /tmp, the home directory, ~/.config). Memory grows with the globs, not the paths. */
#pragma once

#include "audit/format/places.h"
#include "policy/util/strv.h"

enum path_use {
    PATH_READ,
    PATH_WRITE,
};

struct path_set;

struct path_set *path_set_new(enum path_use use);
void path_set_free(struct path_set *set);

/* Adds an absolute path of a session that ran in `places`. `whole_tree` adds all below it too. */
void path_set_add(struct path_set *set, const struct places *places, const char *path, bool whole_tree);

/* Makes the set shorter by making it wider. Returns false when it cannot be widened any more. */
bool path_set_widen(struct path_set *set);

/* Appends the globs, in order, without those that `except` (which may be NULL) covers. */
void path_set_globs(const struct path_set *set, const struct path_set *except, struct strv *out);
