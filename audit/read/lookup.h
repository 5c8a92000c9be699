/* A scan's cache of strings and shapes. What it hands out stays valid until lookup_trim(). */
#pragma once

#include "audit/read/reader_private.h"

struct lookup;

MUST_USE int lookup_new(const struct reader *reader, struct lookup **out, struct error *err);
void lookup_free(struct lookup *lookup); /* takes NULL */

/* Forgets everything if the cache has outgrown its budget. */
void lookup_trim(struct lookup *lookup);

/* Ends the statements' hold on the database. */
void lookup_rest(struct lookup *lookup);

/* Id 0 gives NULL. A missing row is an error. */
MUST_USE int lookup_string(struct lookup *lookup, int64_t id, const char **out, struct error *err);

/* An event with only the shape's fields filled. The caller may fill the others. */
MUST_USE int lookup_shape(struct lookup *lookup, int64_t id, struct recorded_event **out, struct error *err);
