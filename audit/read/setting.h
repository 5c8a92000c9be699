/* The surroundings in which a recorded session ran, rebuilt from its record alone. */
#pragma once

#include "audit/format/places.h"
#include "audit/read/reader.h"
#include "policy/policy.h"

/* Borrows from the session. */
struct places setting_places(const struct session *session);

/* An empty policy with the session's variables, symlinks and protected paths. */
MUST_USE int setting_new_policy(const struct session *session, struct policy **out, struct error *err);

/* The policies that the session ran under: the first, with its revisions behind it (see policy/revision.h).
 * Each gets the `overlays` on top, which may be NULL. */
MUST_USE int setting_load_policies(const struct session *session, const struct strv *overlays,
                                   struct policy **out, struct error *err);

/* The same without overlays, for the caller to free. NULL when it does not load, as
 * may happen with a record from another version; the verdicts in the record are good without it. */
MUST_USE struct policy *setting_own_policy(const struct session *session);

/* Whether a live grant has come to allow a call that was held back. */
bool setting_granted_since(const struct policy *own, const struct recorded_event *event);

/* Adds what `run` would add to any policy: the rules of the administrator, of the agent's profile and of a
 * private home. `own` comes from setting_own_policy(), here and below. */
MUST_USE int setting_add_run_rules(const struct session *session, const struct policy *own,
                                   struct policy *policy, struct error *err);

/* The finished policy that the session would have had with this YAML text as its --policy. */
MUST_USE int setting_derive_policy(const struct session *session, const struct policy *own, const char *text,
                                   struct policy **out, struct error *err);
