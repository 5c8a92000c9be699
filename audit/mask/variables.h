/* Which environment variables hold secrets, and what a command gets in place of one that is removed. */
#pragma once

#include "policy/util/cleanup.h"

#include <stdbool.h>

/* Whether the variable gives access to something beyond this machine's own development servers.
 * `environment` is the NULL-terminated NAME=VALUE list that it stands in. */
bool variable_is_secret(const char *name, const char *value, char *const *environment);

/* Whether its name shows that a server asks its clients for this value, and may ask for none without it. */
bool variable_is_lock(const char *name);

/* A password that nobody knows. The caller frees it. */
MUST_USE char *variable_random_password(void);

/* What to set a secret variable to where unsetting it would do harm, or NULL. The caller frees it. */
MUST_USE char *variable_stand_in(const char *name, const char *value);
