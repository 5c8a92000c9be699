#include "audit/format/tally.h"

#include "policy/util/alloc.h"

#include <string.h>

#define MAX_BYTES (4u << 20)

void *tally_row(struct tally *tally, size_t size, size_t limit, const char *const *key)
{
    buf_truncate(&tally->key, 0);
    for (; *key; key++)
        buf_add(&tally->key, *key, strlen(*key) + 1);
    void *row = map_get(&tally->index, tally->key.data, tally->key.length);
    if (row)
        return row;
    if (tally->count >= limit || tally->bytes > MAX_BYTES) {
        tally->omitted++;
        return NULL;
    }
    row = xcalloc(1, size);
    tally->bytes += tally->key.length;
    map_entry(&tally->index, tally->key.data, tally->key.length)->value = row;
    *ARRAY_PUSH(tally->rows, tally->count) = row;
    return row;
}

const char *tally_keep(struct tally *tally, const char *text)
{
    if (!text)
        return NULL;
    tally->bytes += strlen(text);
    strv_add(&tally->texts, text);
    return tally->texts.items[tally->texts.count - 1];
}

void tally_sort(struct tally *tally, int (*compare)(const void *, const void *))
{
    if (tally->count)
        qsort(tally->rows, tally->count, sizeof *tally->rows, compare);
}

void tally_free(struct tally *tally)
{
    map_free(&tally->index, free);
    strv_free(&tally->texts);
    buf_free(&tally->key);
    free(tally->rows);
    *tally = (struct tally){0};
}
