/* Copies of tools' settings files that have only the keys known to be harmless. The keys of each kind of
 * file are listed in audit/data/settings.yaml. */
#pragma once

#include "policy/util/buf.h"

enum copy_result {
    COPY_FAILED,  /* the file cannot be read, is too large, or is not in its format */
    COPY_WHOLE,   /* nothing was left out: the copy has the file's own bytes */
    COPY_PARTIAL, /* a key, a login in a URL or a comment was left out */
    COPY_NEEDLESS /* every key was left out, and the tool does as well when it cannot read the file */
};

/* Replaces `out` with the copy of `text`. `kind` is a name such as "npm". */
enum copy_result settings_copy(const char *kind, const struct buf *text, struct buf *out);

/* The same for the regular file at a resolved path. */
enum copy_result settings_copy_file(const char *kind, const char *path, struct buf *out);
