/* The grants that `agenttrace allow --save` keeps for a workspace. They are in the user's configuration,
 * which no session can change. Grants travel as words: see grant_words_add(). */
#pragma once

#include "policy/util/error.h"
#include "policy/util/strv.h"

#define SAVED_GRANTS_FILE "grants.yaml"

/* Appends the workspace's grants, oldest first. */
MUST_USE int saved_grants_list(const char *workspace, struct strv *words, struct error *err);

/* A grant that is there already is not added again. */
MUST_USE int saved_grants_add(const char *workspace, const struct strv *words, struct error *err);

/* Fails, and changes nothing, if one of them is not there. */
MUST_USE int saved_grants_remove(const char *workspace, const struct strv *words, struct error *err);
