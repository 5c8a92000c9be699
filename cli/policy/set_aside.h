/* An option replaces its counterpart in the user's configuration. That is easy to forget, and can quietly
 * drop denials that the user relies on. */
#pragma once

#include "cli/command.h"
#include "policy/policy.h"

/* Adds one warning to the policy if --policy, --overlay or --deny has set such denials aside. The policy has
 * its layers, and no grant yet. */
void set_aside_warn(const struct arguments *arguments, struct policy *policy);
