/* Writing a profile's rules as the text of a policy overlay. */
#pragma once

#include "policy/profile.h"

/* Adds the pattern for `prefix` as it stands, followed by the pattern `rest`. */
void rule_text_pattern(struct strv *out, const char *prefix, const char *rest);

/* Adds a pattern for each directory between "/" and `path`, which may be NULL. */
void rule_text_parents(struct strv *out, const char *path);

/* Appends one key of a rule, with its list. */
void rule_text_list(struct buf *out, const char *key, const struct strv *items);

/* Adds the patterns for a rule's `programs` that mean the agent itself; none if it cannot be told apart. */
void rule_text_own_programs(const struct profile *profile, struct strv *out);

/* Merges the text into the policy, unless it is empty. */
MUST_USE int rule_text_apply(const struct profile *profile, const struct buf *text, struct policy *policy,
                             struct error *err);
