/* Recognises file names that will differ on the next run, such as those of mkstemp(). */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>

/* Appends a glob for one path component: the name itself, escaped, or a pattern where it looks generated.
 * A random suffix can happen to read like a word, so `in_temporary_directory` lowers the bar.
 * Returns whether the result is a pattern. */
bool name_generalise(const char *name, bool in_temporary_directory, struct buf *out);
