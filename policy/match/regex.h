/* Regular expressions (PCRE2) on bytes, with a bound on the work that one match may take. */
#pragma once

#include "policy/util/error.h"

#include <stdbool.h>

struct regex;

enum regex_result {
    REGEX_NO,
    REGEX_YES,
    REGEX_GAVE_UP,
};

/* With `whole` it must match the whole text, in any letter case; otherwise it may match anywhere. */
MUST_USE int regex_compile(const char *pattern, bool whole, struct regex **out, struct error *err);

/* Any thread may call this. */
enum regex_result regex_match(const struct regex *regex, const char *text, size_t length);
/* The bytes that it takes in memory. */
size_t regex_size(const struct regex *regex);
void regex_free(struct regex *regex);
