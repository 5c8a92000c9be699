/* What the session gets in place of a secret. */
#pragma once

#include "policy/util/cleanup.h"

/* A shorter value could occur in a reply by chance, and would be replaced there. */
#define STAND_IN_MIN_RANDOM 8

/* A random text of the value's shape, so that tools which check a key's form accept it: the same length and
 * punctuation, letters and digits where the value has them, and a prefix such as "ghp_". The caller frees it.
 * NULL when fewer than STAND_IN_MIN_RANDOM characters would differ. */
MUST_USE char *stand_in_make(const char *value);
