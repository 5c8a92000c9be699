/* Settings files that are closed, but may be read through a copy without their secrets. */
#pragma once

#include "policy/decide.h"

/* If the request, whose verdict this is, would be granted with FACT_SETTINGS_COPY: the kind of file that its
 * rule names with `unless: harmless_KIND`, such as "npm". Otherwise NULL. */
const char *policy_copy_kind(const struct policy *policy, const struct request *request,
                             const struct verdict *verdict);
