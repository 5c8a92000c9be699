/* SHA-256 as text. */
#pragma once

#include <stddef.h>

struct digest {
    char hex[65];
};

struct digest digest_of(const void *bytes, size_t length);

/* Of a file's contents and whether it is executable, or of a symlink's text. Whatever cannot be read, or is
 * not there, has one digest of its own. */
struct digest digest_of_path(const char *path);
