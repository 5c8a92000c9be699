/* Which changed files are git's, a cache's or scratch space, and so are not the project's own. */
#pragma once

#include "audit/report/changes.h"
#include "policy/policy.h"

/* The sorter borrows both. `yardstick` is the default policy, whose rules say where the caches are. */
struct change_sorter aside_sorter(const struct places *places, const struct policy *yardstick);

/* The same for telling what a session has lost. It also sets aside what a build makes again. Of git's
 * directory it keeps the files without which the repository is gone. */
struct change_sorter aside_sorter_for_losses(const struct places *places, const struct policy *yardstick);

/* "git", "caches", "scratch" */
const char *aside_name(enum aside aside);
