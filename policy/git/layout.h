/* Finds a checkout's git directories by reading git's own files. A session may have written any of them. */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>
#include <sys/stat.h>

/* Opens DIRECTORY/NAME for reading if it is a regular file, so that a FIFO cannot make us wait. Returns -1
 * otherwise. */
MUST_USE int git_file_open(const char *directory, const char *name, struct stat *info);

/* Replaces `out` with the contents of such a file. */
MUST_USE bool git_file_read(const char *directory, const char *name, size_t limit, struct buf *out);

/* The results below are resolved paths that the caller frees, or NULL. */

/* Where the line `text` leads from `directory`. */
MUST_USE char *git_path_resolve(const char *directory, const char *text);

/* The path that the file DIRECTORY/NAME holds after `label`. */
MUST_USE char *git_pointer_read(const char *directory, const char *name, const char *label);

/* CHECKOUT/.git, or where that file or symlink points. */
MUST_USE char *git_directory_of(const char *checkout);

/* Where a git directory keeps objects, refs, hooks and config: itself, unless it is a linked worktree's. */
MUST_USE char *git_common_directory(const char *git_directory);
