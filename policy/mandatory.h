/* The administrator's denials. They are judged before every other rule and apart from them, so that no grant
 * or approval lifts them, and they hold under --audit-only too. cli/policy/administrator.h finds the file and
 * checks who owns it. */
#pragma once

#include "policy/policy.h"

#define ADMINISTRATOR_DIRECTORY "/etc/agenttrace"
#define ADMINISTRATOR_FILE ADMINISTRATOR_DIRECTORY "/policy.yaml"

/* The start of those rules' names. A denial that is named so is mandatory, also when it comes back from a
 * record. */
#define MANDATORY_PREFIX "administrator:"

/* Adds the rules in the document's sections of rules. Each must be a denial, and must not depend on the
 * workspace or on a variable, since the user chooses those. For the same reason "~" covers
 * `account_home`, which may be NULL, as well as $HOME. */
MUST_USE int policy_add_mandatory(struct policy *policy, const struct yaml_value *document,
                                  const char *account_home, struct error *err);

/* Of a finished policy. */
bool policy_has_mandatory_rules(const struct policy *policy, enum request_kind kind);
