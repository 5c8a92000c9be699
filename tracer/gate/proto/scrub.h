/* Finds secrets, or their stand-ins, in a stream, and writes the one in place of the other. A secret and its
 * stand-in have the same length in each spelling, so no length in the stream changes. */
#pragma once

#include "policy/util/buf.h"
#include "tracer/gate/proto/parse.h"

#include <stdint.h>

/* One spelling of one text. */
struct needle {
    char *text, *replacement;
    size_t length;
    size_t shared;   /* the bytes at the start that the two have in common, such as "ghp_" */
    uint64_t secret; /* its bit */
};

/* Zeroed, it is empty. */
struct needles {
    struct needle *items;
    size_t count;
};

/* Adds `text` as it is, percent-encoded, as JSON escapes it, and in base64 at each offset. `replacement` must
 * differ from it only in letters and digits. */
void needles_add(struct needles *needles, const char *text, const char *replacement, uint64_t secret);
void needles_free(struct needles *needles);

/* The secrets whose needles are in `text`. */
uint64_t needles_find(const struct needles *needles, struct span text);

/* Replaces, in place, the needles of these secrets. */
void needles_replace(const struct needles *needles, uint64_t secrets, char *text, size_t length);

/* Zeroed but for `needles`, it is at the start of a stream. */
struct scrubber {
    const struct needles *needles;
    uint64_t found;

    struct buf tail;            /* the stream's last bytes, as far as they could be a needle's start */
    size_t passed;              /* how many of them have been given out */
    const struct needle *begun; /* the needle that the rest is kept back for */
    size_t begun_at;            /* in `tail` */
};

/* Appends the scrubbed bytes to `out`. It keeps back only an end that could be the start of a needle, so
 * nothing is delayed when a piece ends as an event does, with a line's end. */
void scrubber_feed(struct scrubber *scrubber, struct span bytes, struct buf *out);

static inline bool scrubber_keeps_back(const struct scrubber *scrubber)
{
    return scrubber->passed < scrubber->tail.length;
}

/* Gives out what is kept back, when the stream has ended or paused. A few bytes are chance, and pass as they
 * are. More than that are part of a secret, and are replaced. The stream may go on afterwards. */
void scrubber_release(struct scrubber *scrubber, struct buf *out);

void scrubber_free(struct scrubber *scrubber);
