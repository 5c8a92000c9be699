/* The supervisor's own work on start-up files. Paths are resolved host names, and no symlink is followed.
 * Each function returns 0 or an errno value. */
#pragma once

#include "tracer/staging/history.h"

/* Reads a file or a symlink. EINVAL for anything else, and EFBIG beyond `limit` bytes. */
MUST_USE int version_read(const char *path, size_t limit, struct version *out);

/* Reads a file that nobody can still write: EAGAIN while it is open or mapped for writing. */
MUST_USE int version_read_closed(const char *path, size_t limit, struct version *out);

/* Makes the file or symlink in one step, and the directories above it. What is in the way is renamed. */
MUST_USE int version_write(const char *path, const struct version *version);

bool version_equal(const struct version *a, const struct version *b);
void version_free(struct version *version);
#define AUTO_VERSION CLEANUP(version_free)

/* A new name for a staged file in the directory. The caller frees it. */
MUST_USE char *staged_name_new(const char *directory);

MUST_USE int staged_rename(const char *from, const char *to);
void staged_remove(const char *path);
