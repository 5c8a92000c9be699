/* Finding programs as a shell does. `search` is a value of PATH; NULL stands for the usual default. */
#pragma once

#include "policy/util/strv.h"

/* Adds every executable file that `name` could mean, in order. A name with a slash means only itself. */
void which_all(const char *name, const char *search, struct strv *out);

/* The first of those, or NULL. The caller frees it. */
MUST_USE char *which(const char *name, const char *search);
