/* Finds what a finished policy's author is unlikely to have meant. */
#pragma once

#include "policy/policy.h"

/* Each appends lines of the form "FILE:LINE: what is wrong". */

/* Rules that earlier ones shadow, duplicate names, grants that expose credentials, globs in place of
 * regular expressions, and keys that are not enforced. */
void policy_lint(const struct policy *policy, struct strv *findings);

/* Only the denials that an earlier rule keeps from holding. Quick enough for every start. */
void policy_find_shadowed_denials(const struct policy *policy, struct strv *findings);
