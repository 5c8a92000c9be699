/* Rules with `after: NAME`. Such a rule is dormant until a call has been let through under the rule NAME.
 *
 * That is the one thing about a finished policy that changes. Whoever acts on verdicts, in a session or in a
 * replay, calls policy_remember() for each verdict with `arms` whose call goes ahead. Any thread may. */
#pragma once

#include "policy/request.h"

struct policy;

/* Wakes the rules that wait for this one, in the policy and its successors. Returns whether there were any.
 */
bool policy_remember(const struct policy *policy, const char *rule_name);

/* Makes every such rule dormant again. */
void policy_forget(const struct policy *policy);

/* Wakes in `policy` what is awake in `former`, which it replaces. */
void policy_inherit_memory(const struct policy *policy, const struct policy *former);

/* Whether a rule of this kind is still dormant. */
bool policy_has_dormant_rules(const struct policy *policy, enum request_kind kind);

/* The name of a file rule that has or is named by `after`, and that covers reading; or NULL. Such reads
 * cannot be left to the kernel. */
const char *policy_memory_needs_reads(const struct policy *policy);
