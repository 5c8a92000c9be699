/* "Did you mean ...?" */
#pragma once

#include "policy/util/error.h"

#include <stddef.h>

/* The candidate that `word` is most likely a slip for, or NULL when none is close. */
const char *suggest_closest(const char *word, const char *const *candidates, size_t count);

/* Fills the error with "unknown WHAT", the word, and the closest candidate or else all of them. */
void suggest_unknown(struct error *err, const char *what, const char *word, const char *const *candidates,
                     size_t count);
