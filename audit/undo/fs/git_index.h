/* git rewrites its index whenever it has looked at the files, even for `git status`. This tells such a
 * rewrite from one that stages something. */
#pragma once

#include "audit/undo/fs/copy.h"

bool git_index_is_named(const char *path);

/* A checksum of what is staged: each entry's name, mode, object and flags. 0 for anything but an index. */
uint64_t git_index_checksum(const struct contents *contents);
uint64_t git_index_checksum_at(const char *path, const struct node *node);
