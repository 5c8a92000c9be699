/* From a policy's file rules to the paths of a Landlock ruleset. Both look at the file system, and
 * neither changes it. */
#pragma once

#include "policy/policy.h"
#include "tracer/confine/landlock.h"

/* Restricts listing and changing to a superset of what the policy allows, now and for paths that appear
 * or are replaced later. Reading stays open: Landlock counts running a program as reading it, and
 * command rules allow programs by name, wherever they are. */
void wall_plan_files(struct wall *wall, const struct policy *policy);

/* Restricts reading to exactly what the policy allows, so that reads need not stop. When Landlock cannot
 * express that, returns -1 with the reason in *why, and leaves the wall as it was. */
MUST_USE int wall_plan_reads(struct wall *wall, const struct policy *policy, struct error *why);
