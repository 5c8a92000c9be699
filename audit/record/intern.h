/* Remembers which row holds a key, in bounded memory: a key that has not been used for long is forgotten,
 * and then merely stored again. `struct intern i = {0}` is empty. */
#pragma once

#include "policy/util/map.h"

struct intern {
    struct map recent;
    struct map older;
    size_t recent_bytes;
};

/* The key's row id. If that is 0, the key gets `next_id`, under which the caller must store it. */
int64_t intern_find_or_add(struct intern *intern, const void *key, size_t length, int64_t next_id);
void intern_free(struct intern *intern);
