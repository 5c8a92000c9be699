/* Which part of the file system a store follows. */
#pragma once

#include "policy/util/strv.h"

struct extent {
    char *workspace;
    struct strv roots;       /* further trees: those granted for writing, and git directories */
    struct strv rebuildable; /* names or patterns of directories that are followed only as a whole */
};

/* The outermost followed tree that holds the path, or NULL. */
const char *extent_root_of(const struct extent *extent, const char *path);

/* Whether the directory at this absolute path is a rebuildable tree. */
bool extent_is_rebuildable(const struct extent *extent, const char *path);

/* How many bytes of `path` name the .git directory or rebuildable tree that it is in or is; else 0. Listings
 * sum such trees up. */
size_t extent_bulk_length(const struct extent *extent, const char *path, bool is_directory);

void extent_free(struct extent *extent);

/* Whether the directory at `relative` (to its root) is a rebuildable tree. */
bool tree_is_rebuildable(const struct strv *patterns, const char *relative);
