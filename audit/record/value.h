/* Cells, and the one byte encoding of them that both the spool and the hash chain use. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/strv.h"

#include <stdint.h>

enum value_type {
    VALUE_NULL,
    VALUE_NUMBER,
    VALUE_TEXT,
};

struct value {
    enum value_type type;
    int64_t number; /* 0 unless VALUE_NUMBER */
    const char *text;
    size_t length;
};

static inline struct value value_number(int64_t number)
{
    return (struct value){.type = VALUE_NUMBER, .number = number};
}

/* NULL gives VALUE_NULL. */
struct value value_text(const char *text);

void values_encode(struct buf *out, const struct value *values, size_t count);

/* Reads `count` values and moves *at past them. Texts point into the input, and end with a NUL.
 * Returns false when the input is short or malformed. */
MUST_USE bool values_decode(const char **at, const char *end, struct value *values, size_t count);

/* Lists are stored as JSON arrays, for SQL's sake. Bytes that are not UTF-8 stay as they are, which no JSON
 * library allows. `words` holds each word with its NUL. */
void words_to_json(const struct buf *words, struct buf *out);

/* Appends the words, each with its NUL, and returns how many there were. It reads only what words_to_json()
 * writes, and makes the best of anything else. */
size_t words_from_json(const char *json, struct buf *words);
void strv_to_json(const struct strv *list, struct buf *out);
void strv_from_json(const char *json, struct strv *list);
