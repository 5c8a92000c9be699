/* Takes secrets out of text before it is stored or shown. */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>

/* What stands in a secret's place. It is plain text in YAML, globs and regular expressions. */
#define MASK_TEXT "<masked>"

/* A set of known secret values. Once filled, any thread may mask with it. Where a function takes a const
 * masker, NULL stands for an empty one. */
struct masker;

MUST_USE struct masker *masker_new(void);
void masker_free(struct masker *masker);

/* A value too short to be told from ordinary text is ignored. */
void masker_add(struct masker *masker, const char *value);

/* Adds the values of the secret-looking entries of a NULL-terminated NAME=VALUE list, and the passwords of
 * URLs in any entry. */
void masker_add_environment(struct masker *masker, char *const *environment);

/* Whether a variable, option or header of this name holds a secret: GITHUB_TOKEN, --api-key. */
bool mask_name_is_secret(const char *name, size_t length);

enum mask_scope {
    MASK_VALUES,  /* known values, well-known key shapes and URL credentials: for paths and policies */
    MASK_COMMAND, /* also what follows a secret-looking name: --token=X, PASSWORD=X, "Authorization: X" */
};

/* Appends `text` without its secrets, and returns whether there were any. */
bool mask_text(const struct masker *masker, enum mask_scope scope, const char *text, struct buf *out);

/* The same answer without the text. */
bool mask_finds_secret(const struct masker *masker, enum mask_scope scope, const char *text);

/* Whether the text holds a well-known kind of key. */
bool mask_finds_key(const char *text);

/* Appends `text` without the "USER:PASSWORD@" of its URLs, and returns whether there was one. */
bool mask_drop_logins(const char *text, struct buf *out);

/* The same as mask_text() for a command's words, each appended with its NUL. It also knows `--token X`. */
bool mask_words(const struct masker *masker, const char *const *words, size_t count, struct buf *out);
