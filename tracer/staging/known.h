/* Which contents a start-up file may be given without the user's leave. */
#pragma once

#include "policy/decide.h"
#include "policy/util/map.h"
#include "tracer/staging/history.h"

/* What the session has done to one guarded name. */
struct past {
    struct version *versions; /* that it deleted, in order of first appearance */
    size_t count, latest;
    uint64_t image; /* of the process that deleted it last */
    int pid;
    bool by_git;
    bool added;     /* the name was free until git put known contents there */
    bool restricts; /* only git could delete it, so it comes back when the session ends */
};

struct known {
    struct timespec session_start;
    struct map pasts; /* a path to its struct past */
    size_t bytes;     /* of all versions */

    /* The workspace's repository. */
    char *checkout, *git_directory, *common_directory;
    struct history *history; /* NULL until it is needed, or about to change */
    struct map nested;       /* another git directory to its struct history */
};

void known_init(struct known *known, const struct policy *policy);
void known_free(struct known *known);

/* DECISION_DENY or DECISION_AUDIT when that is the verdict on creating the path, and known contents would be
 * plainly allowed. Otherwise DECISION_ALLOW: the name is not guarded. */
enum decision known_guard_of(const struct policy *policy, const char *path);

/* The session is about to change this path. */
void known_before_change(struct known *known, const char *path);

/* Remembers what is at the path, which is about to be deleted. Returns 0 or an errno value. */
MUST_USE int known_remember(struct known *known, const char *path);

struct past *known_past(struct known *known, const char *path);

/* Whether the guarded path may hold this version. With NULL: whether there is any that it may. */
bool known_allows(struct known *known, const struct policy *policy, const char *path,
                  const struct version *version);
