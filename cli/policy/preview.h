/* The policy that `run` would build from the same options, for `policy show` and `policy check`. */
#pragma once

#include "cli/policy/setup.h"

/* --agent --net --allow */
extern const struct cli_option preview_options[];

/* Returns 0 and gives the finished policy to the caller, or an exit status with *err filled. */
MUST_USE int policy_preview(const struct arguments *arguments, struct policy **out, struct error *err);
