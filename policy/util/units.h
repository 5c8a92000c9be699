/* Numbers, durations and sizes as people write them. Errors quote the text and show a valid form. */
#pragma once

#include "policy/util/error.h"

#include <stdint.h>

/* A decimal whole number from 0 to `max`. */
MUST_USE int number_parse(const char *text, uint64_t max, uint64_t *out, struct error *err);

/* "90" (seconds), "500ms", "1.5h", "1h30m", "7d", "2w". A fraction of a millisecond is rounded up. */
MUST_USE int duration_parse(const char *text, int64_t *milliseconds, struct error *err);

/* "4096" (bytes), "512K", "1.5G", "2GiB", "100mb". Units are powers of 1024. */
MUST_USE int size_parse(const char *text, uint64_t *bytes, struct error *err);
