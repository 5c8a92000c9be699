/* How much of a directory's tree a file pattern covers, for deciding about whole trees at once. */
#pragma once

#include "policy/match/pattern.h"
#include "policy/policy.h"

/* For the pattern that policy_file_pattern_at() gives, and the names strictly below `directory`.
 * REACH_SOME also stands for "cannot tell". */
enum reach policy_file_pattern_reach(const struct policy *policy, size_t index, const char *directory);
