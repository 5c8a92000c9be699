/* The paths that some sessions changed, from their records. */
#pragma once

#include "policy/util/error.h"
#include "policy/util/map.h"
#include "policy/util/strv.h"

struct touched {
    struct map paths;
    struct map trees; /* directories that were moved, under both names */
};

/* A session that never began, or has been pruned, adds nothing. */
MUST_USE int touched_collect(const struct strv *session_ids, struct touched *out, struct error *err);
bool touched_has(const struct touched *touched, const char *path);
void touched_free(struct touched *touched);
