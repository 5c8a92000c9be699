/* Directories that last for one session. Each is locked while in use, so that those which a killed
 * supervisor left behind can be told apart and removed. */
#pragma once

#include "audit/format/places.h"
#include "policy/util/error.h"

#include <stdbool.h>

struct scratch {
    char *path; /* NULL: not wanted */
    int fd;     /* open and locked once `made` */
    bool made;
};

/* The path of such a directory below $TMPDIR, or else /tmp. The caller frees it. */
MUST_USE char *scratch_temporary_path(const char *session_id, const char *suffix);

/* Makes scratch->path, which must not exist, and removes its abandoned siblings. */
MUST_USE int scratch_make(struct scratch *scratch, struct error *err);

/* Removes the directory, if it was made, and frees the path. */
MUST_USE int scratch_remove(struct scratch *scratch, struct error *err);
