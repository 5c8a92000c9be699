/* git's set-up, as far as it decides where a push goes and what it runs: config, hooks, and the same of a
 * remote that lies on this machine. */
#pragma once

#include "cli/tasks/git.h"

#include <jansson.h>

/* Gives the remote's one URL for pushing. A relative path is made absolute, and *relative then gets it as
 * written. */
MUST_USE int setup_find_url(const struct git *git, const char *remote, struct buf *url, struct buf *relative,
                            struct error *err);

/* Gives the directory of the repository's hooks. */
MUST_USE int setup_find_hooks(const struct git *git, struct buf *directory, struct error *err);

/* A new object, from the name of each part ("config remote.origin.url") to the digest of its value; or NULL.
 */
MUST_USE json_t *setup_describe(const struct git *git, const char *remote, struct error *err);

/* Fails, naming the parts, if the two differ. */
MUST_USE int setup_compare(json_t *before, json_t *now, struct error *err);

/* Fails if a push would run a program from the work tree, such as a credential helper kept there. */
MUST_USE int setup_check_programs(const struct git *git, struct error *err);
