/* Whole directory trees. Nothing here follows a symlink. */
#pragma once

#include "policy/util/error.h"

#include <stdbool.h>
#include <stdint.h>

/* Removes the tree or file at `path`, read-only directories too. One that is missing is no error. */
MUST_USE int tree_remove(const char *path, struct error *err);

/* Whether `path` is a directory that can be listed, and holds nothing. */
bool tree_is_empty(const char *path);

/* The disk space of what can be reached below `path`. */
uint64_t tree_size(const char *path);
