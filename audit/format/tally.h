/* Groups repeats into rows, in order of first appearance and in bounded memory. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/map.h"
#include "policy/util/strv.h"

/* `struct tally t = {0}` is empty. */
struct tally {
    void **rows;
    size_t count;
    uint64_t omitted; /* look-ups that found no room */

    struct map index;
    struct strv texts;
    struct buf key;
    size_t bytes;
};

/* The row of `size` bytes under a key of several texts, which ends with NULL. A new row is zeroed.
 * Returns NULL when the row would be new and there are `limit` rows, or megabytes of text, already. */
void *tally_row(struct tally *tally, size_t size, size_t limit, const char *const *key);

#define TALLY_ROW(tally, type, limit, ...) \
    ((type *)tally_row(tally, sizeof(type), limit, (const char *const[]){__VA_ARGS__, NULL}))

/* A copy that lives as long as the tally. NULL stays NULL. */
const char *tally_keep(struct tally *tally, const char *text);

/* `compare` gets the addresses of two row pointers. */
void tally_sort(struct tally *tally, int (*compare)(const void *, const void *));
void tally_free(struct tally *tally);

#define AUTO_TALLY CLEANUP(tally_free)
