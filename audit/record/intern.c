#include "audit/record/intern.h"

#define GENERATION_BYTES (8 << 20)
#define ENTRY_OVERHEAD (sizeof(struct map_entry) + 32) /* with its bucket and the allocator's header */

int64_t intern_find_or_add(struct intern *intern, const void *key, size_t length, int64_t next_id)
{
    if (intern->recent_bytes > GENERATION_BYTES) {
        map_free(&intern->older, NULL);
        *intern = (struct intern){.older = intern->recent};
    }
    struct map_entry *entry = map_entry(&intern->recent, key, length);
    if (entry->value)
        return (intptr_t)entry->value;
    intern->recent_bytes += length + ENTRY_OVERHEAD;
    void *known = map_get(&intern->older, key, length);
    entry->value = known ? known : (void *)(intptr_t)next_id;
    return (intptr_t)known;
}

void intern_free(struct intern *intern)
{
    map_free(&intern->recent, NULL);
    map_free(&intern->older, NULL);
    intern->recent_bytes = 0;
}
