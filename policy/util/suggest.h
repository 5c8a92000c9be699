/* "Did you mean ...?" */
#pragma once

#include <stddef.h>

/* The candidate that `word` is most likely a slip for, or NULL when none is close. */
const char *suggest_closest(const char *word, const char *const *candidates, size_t count);
