/* A list of strings that owns them. `struct strv v = {0}` is empty. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/cleanup.h"

#include <stdbool.h>
#include <stddef.h>

struct strv {
    char **items; /* NULL until something is added; then NULL-terminated */
    size_t count;
};

void strv_add(struct strv *list, const char *text);
void strv_add_owned(struct strv *list, char *text);
void strv_add_unique(struct strv *list, const char *text);

/* Adds the strings that lie one after the other in `text`, each ended by a NUL. */
void strv_add_packed(struct strv *list, const struct buf *text);

/* Removes every item that equals `text`. */
void strv_remove(struct strv *list, const char *text);

bool strv_contains(const struct strv *list, const char *text);
bool strv_contains_all(const struct strv *list, const struct strv *wanted);
void strv_sort(struct strv *list);

/* The caller frees the result. */
MUST_USE char *strv_join(const struct strv *list, const char *separator);
void strv_free(struct strv *list);

#define AUTO_STRV CLEANUP(strv_free)
