/* Allocation that cannot fail: out of memory ends the program, and with it every tracee. */
#pragma once

#include "policy/util/cleanup.h"

#include <stddef.h>

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *old, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

/* Makes room for one more element in an array that holds `count` and was only ever grown here. */
NEVER_NULL void *array_grow(void *items, size_t count, size_t size);

/* Appends a zeroed element to such an array and yields its address. */
#define ARRAY_PUSH(items, count)                                 \
    ({                                                           \
        (items) = array_grow((items), (count), sizeof *(items)); \
        &(items)[(count)++];                                     \
    })
