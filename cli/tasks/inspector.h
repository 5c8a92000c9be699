/* What a commit must not hold. The inspector looks at the commit itself, so a hook cannot slip anything past
 * it.
 */
#pragma once

#include "audit/mask/mask.h"
#include "cli/command.h"
#include "cli/tasks/git.h"

struct inspector {
    const struct git *git;
    struct policy *yardstick; /* the default policy, which knows the files that run later */
    struct masker *masker;
    struct strv permitted; /* absolute globs, from --commit-allow */
    struct strv refusals;  /* sentences, each with its path and the option that permits it */
};

/* *inspector starts zeroed, and needs inspector_close() also after a failure. */
MUST_USE int inspector_open(const struct arguments *arguments, const struct git *git,
                            struct inspector *inspector, struct error *err);
void inspector_close(struct inspector *inspector);

/* Adds a refusal, unless --commit-allow covers the path. `path` is from the root of the work tree. */
void inspector_refuse(struct inspector *inspector, const char *path, const char *reason);

/* Refuses what is wrong with the changes from `base` to `commit`. They may be only to the paths in
 * `expected`. */
MUST_USE int inspector_inspect(struct inspector *inspector, const char *base, const char *commit,
                               const struct strv *expected, struct error *err);
