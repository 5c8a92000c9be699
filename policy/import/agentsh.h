/* Where a policy means more in agentsh than it does here. */
#pragma once

#include "policy/util/yaml.h"

#define AGENTSH_ADVICE                                                                                       \
    "`agenttrace policy import` prints the policy with agentsh's meaning; to keep ours, add `defaults: {}` " \
    "to it"

/* Appends "FILE:LINE: what passes here and is stopped there" for each such place of an agentsh policy, and
 * nothing for any other document. */
void agentsh_list_differences(const struct yaml_value *document, struct strv *out);
