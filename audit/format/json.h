/* Recorded text as Jansson values, which must be UTF-8. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/strv.h"

#include <jansson.h>

/* New references. A byte that is not UTF-8 becomes the four characters \xff, and NULL becomes null. */
MUST_USE json_t *json_text(const char *text);
MUST_USE json_t *json_texts(const struct strv *list);

struct json_field {
    const char *name;
    json_t *value; /* taken over */
};

/* A new object. */
MUST_USE json_t *json_fields(const struct json_field *fields, size_t count);

#define JSON_OBJECT_OF(...)                               \
    json_fields((const struct json_field[]){__VA_ARGS__}, \
                COUNT_OF(((const struct json_field[]){__VA_ARGS__})))

/* Appends the value and a newline as ASCII, which is safe on a terminal and in an HTML script element. */
void json_print(const json_t *value, struct buf *out);
