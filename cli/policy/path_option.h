/* From a path as the user typed it to a pattern for a rule. */
#pragma once

#include "policy/policy.h"

/* The path is relative to the current directory, and is no glob if it exists as typed. The result means the
 * same from any directory. The caller frees it. */
MUST_USE char *path_option_pattern(const char *value, enum grant_kind kind);
