/* A YAML (or JSON) document as a tree that knows its lines. UTF-8 and UTF-16 are read, with or without
 * a byte order mark; aliases and "<<" are resolved; a duplicate key is an error. Errors read
 * "SOURCE:LINE: cause". */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"
#include "policy/util/strv.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    YAML_MAX_BYTES = 4 << 20,
    YAML_MAX_DEPTH = 32,
    YAML_MAX_VALUES = 500000,           /* with aliases expanded */
    YAML_MAX_EXPANDED_BYTES = 16 << 20, /* of text, with aliases expanded */
};

enum yaml_type {
    YAML_EMPTY, /* nothing, "~" or "null" */
    YAML_TEXT,
    YAML_LIST,
    YAML_MAP,
};

struct yaml_value {
    enum yaml_type type;
    const char *source;
    unsigned line;
    const char *key;  /* under which it stands in a map (for a list's item: the list's), or NULL */
    const char *text; /* YAML_TEXT; "" otherwise */
    const struct yaml_value *const *items; /* a list's items, or a map's values */
    size_t count;
};

struct yaml_file;

MUST_USE int yaml_parse(const char *source, const char *text, size_t length, struct yaml_file **out,
                        struct error *err);
/* err->code is ENOENT for a missing file. */
MUST_USE int yaml_read(const char *path, struct yaml_file **out, struct error *err);
void yaml_file_free(struct yaml_file *file);

static inline void yaml_cleanup(struct yaml_file **file)
{
    yaml_file_free(*file);
}
#define AUTO_YAML CLEANUP(yaml_cleanup)

/* The list of the file's documents, without the empty ones. */
const struct yaml_value *yaml_documents(const struct yaml_file *file);

/* The file's one document, which must be a map. An empty file gives an empty map. */
MUST_USE int yaml_root(const struct yaml_file *file, const struct yaml_value **out, struct error *err);

/* A map's value, or NULL. Letter case in keys is ignored. `map` may be NULL. */
const struct yaml_value *yaml_get(const struct yaml_value *map, const char *key);

/* Fills the error with "SOURCE:LINE: ..." or puts that place before its message. Both are worth -1. */
#define yaml_fail(value, err, ...) (error_fill(err, 0, __VA_ARGS__), yaml_locate(value, err))
#define yaml_locate(value, err) error_prefix(err, "%s:%u", (value)->source, (value)->line)

/* A NULL-terminated list of keys or choices. */
#define YAML_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Requires a map whose keys are all among the NULL-terminated `known`; suggests the closest. */
MUST_USE int yaml_check_keys(const struct yaml_value *map, const char *const *known, struct error *err);

/* Typed readers. A NULL value (an absent key) leaves *out alone; an empty one is an error. */
MUST_USE int yaml_text(const struct yaml_value *value, const char **out, struct error *err);
MUST_USE int yaml_bool(const struct yaml_value *value, bool *out, struct error *err);
MUST_USE int yaml_number(const struct yaml_value *value, uint64_t max, uint64_t *out, struct error *err);
MUST_USE int yaml_duration(const struct yaml_value *value, int64_t *milliseconds, struct error *err);
/* The index among the NULL-terminated `choices`, in any letter case. */
MUST_USE int yaml_choice(const struct yaml_value *value, const char *const *choices, int *out,
                         struct error *err);
/* Appends a list of texts, or a single one. */
MUST_USE int yaml_texts(const struct yaml_value *value, struct strv *out, struct error *err);

/* Treat any value as a list: NULL has no items, and what is not a list is its own only item. */
size_t yaml_length(const struct yaml_value *value);
const struct yaml_value *yaml_item(const struct yaml_value *value, size_t index);

/* Appends `text` as a scalar that reads back the same, inside [a, b] too, and is safe on a terminal.
 * Bytes that are not UTF-8 become U+FFFD: pass paths through glob_escape() first. */
void yaml_quote(const char *text, struct buf *out);
