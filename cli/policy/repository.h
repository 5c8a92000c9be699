/* A repository's own policy, .agenttrace/policy.yaml, and whether the user trusts it. Trust is in one
 * file's exact contents at one place, and is kept in the state directory. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <stdbool.h>

#define REPOSITORY_POLICY ".agenttrace/policy.yaml"

struct repository_policy {
    char *path; /* NULL when there is none */
    struct buf text;
};

/* Looks in the workspace, then at its git root. */
MUST_USE int repository_policy_read(const char *workspace, const char *git_root,
                                    struct repository_policy *out, struct error *err);
void repository_policy_free(struct repository_policy *policy);

#define AUTO_REPOSITORY_POLICY CLEANUP(repository_policy_free)

enum trust {
    TRUST_NONE,
    TRUST_STALE, /* it has changed since it was trusted */
    TRUST_CURRENT,
};

enum trust repository_policy_trust(const struct repository_policy *policy);
MUST_USE int repository_policy_set_trust(const struct repository_policy *policy, bool trusted,
                                         struct error *err);
