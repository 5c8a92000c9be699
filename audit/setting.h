/* The surroundings in which a recorded session ran, rebuilt from its record alone. */
#pragma once

#include "audit/places.h"
#include "audit/reader.h"
#include "policy/policy.h"

/* Borrows from the session. */
struct places setting_places(const struct session *session);

/* An empty policy with the session's variables, symlinks and protected paths. */
MUST_USE int setting_new_policy(const struct session *session, struct policy **out, struct error *err);

/* Adds the rules that the session ran under. */
MUST_USE int setting_add_own_rules(const struct session *session, struct policy *policy, struct error *err);

/* The finished policy that the session ran under, for the caller to free. NULL when it does not load, as
 * may happen with a record from another version; the verdicts in the record are good without it. */
MUST_USE struct policy *setting_own_policy(const struct session *session);

/* Adds what `run` adds to any policy for the session's agent: its state and its login.
 * `profiles` is the directory of the user's own profiles, or NULL. */
MUST_USE int setting_add_agent(const struct session *session, const char *profiles, struct policy *policy,
                               struct error *err);

/* What the default policy would have been for this session. It is the yardstick of what is routine and
 * what is sensitive, whatever the session's own rules said. */
MUST_USE int setting_default_policy(const struct session *session, struct policy **out, struct error *err);

/* Whether the event was allowed by a rule that `run` adds under any policy, such as an agent's API host.
 * `own` is the session's policy, or NULL. */
bool setting_granted_by_run(const struct policy *own, const struct recorded_event *event);
