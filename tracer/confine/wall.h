/* From a policy's file rules to the paths of a Landlock ruleset. Both look at the file system, and
 * neither changes it. */
#pragma once

#include "policy/policy.h"
#include "tracer/confine/landlock.h"

/* Restricts listing and changing to a superset of what the policy allows, now and for paths that appear
 * or are replaced later. Reading stays open: Landlock counts running a program as reading it, and
 * command rules allow programs by name, wherever they are. */
void wall_plan_files(struct wall *wall, const struct policy *policy);

/* A ruleset cannot be widened, so this adds all that a live grant may open: every tree but those of the
 * operating system, such as /etc and /usr (but not /usr/local). */
void wall_plan_live_grants(struct wall *wall);

/* Whether the wall lets a session read, or change, what lies at and below this path. */
bool wall_admits_reading(const struct wall *wall, const char *path);
bool wall_admits_changing(const struct wall *wall, const char *path);

/* Restricts reading to exactly what the policy allows, so that reads need not stop. When Landlock cannot
 * express that, returns -1 with the reason in *why, and leaves the wall as it was. */
MUST_USE int wall_plan_reads(struct wall *wall, const struct policy *policy, struct error *why);
