#include "tracer/gate/proto/scrub.h"

#include "policy/util/alloc.h"
#include "policy/util/base64.h"

#include <ctype.h>

/* So many bytes of a needle, beyond those that it shares with its replacement, can occur by chance. */
#define CHANCE_BYTES 4

enum spelling {
    SPELLING_PLAIN,
    SPELLING_PERCENT,
    SPELLING_JSON,
    SPELLING_BASE64, /* plus the offset, from 0 to 2 */
    SPELLING_COUNT = SPELLING_BASE64 + 3
};

/* Only the characters that depend on `text` alone, whatever stands around it. */
static void spell_base64(const char *text, size_t offset, struct buf *out)
{
    AUTO_BUF struct buf padded = {0}, encoded = {0};
    buf_printf(&padded, "%*s%s", (int)offset, "", text);
    base64_add(&encoded, (struct span){padded.data, padded.length});
    size_t start = (offset * 8 + 5) / 6, end = padded.length * 8 / 6;
    buf_add(out, encoded.data + start, end > start ? end - start : 0);
}

static char *spell(const char *text, enum spelling spelling)
{
    struct buf out = {0};
    if (spelling >= SPELLING_BASE64)
        spell_base64(text, spelling - SPELLING_BASE64, &out);
    for (const char *c = text; spelling < SPELLING_BASE64 && *c; c++) {
        if (spelling == SPELLING_PERCENT && !isalnum((unsigned char)*c) && !strchr("-._~", *c))
            buf_printf(&out, "%%%02X", (unsigned char)*c);
        else
            buf_printf(&out, "%s%c", spelling == SPELLING_JSON && strchr("/\"\\", *c) ? "\\" : "", *c);
    }
    return buf_take(&out);
}

void needles_add(struct needles *needles, const char *text, const char *replacement, uint64_t secret)
{
    for (enum spelling spelling = 0; spelling < SPELLING_COUNT; spelling++) {
        AUTO_FREE char *spelled = spell(text, spelling);
        if (!*spelled || (spelling != SPELLING_PLAIN && strcmp(spelled, text) == 0))
            continue;
        struct needle *needle = ARRAY_PUSH(needles->items, needles->count);
        *needle = (struct needle){
            .replacement = spell(replacement, spelling), .length = strlen(spelled), .secret = secret};
        needle->text = TAKE(spelled);
        while (needle->shared < needle->length &&
               needle->text[needle->shared] == needle->replacement[needle->shared])
            needle->shared++;
    }
}

void needles_free(struct needles *needles)
{
    for (size_t i = 0; i < needles->count; i++) {
        free(needles->items[i].text);
        free(needles->items[i].replacement);
    }
    free(TAKE(needles->items));
    needles->count = 0;
}

/* Writes the replacement for each needle in `text` at the same place in `copy`, unless that is NULL. Returns
 * the secrets that it found, and gives the end of the last needle. */
static uint64_t search(const struct needles *needles, uint64_t secrets, struct span text, char *copy,
                       size_t *last_end)
{
    uint64_t found = 0;
    *last_end = 0;
    for (size_t i = 0; text.length && i < needles->count; i++) {
        const struct needle *needle = &needles->items[i];
        const char *hit;
        for (size_t at = 0; (needle->secret & secrets) &&
                            (hit = memmem(text.data + at, text.length - at, needle->text, needle->length));) {
            if (copy)
                memcpy(copy + (hit - text.data), needle->replacement, needle->length);
            at = hit - text.data + needle->length;
            *last_end = at > *last_end ? at : *last_end;
            found |= needle->secret;
        }
    }
    return found;
}

uint64_t needles_find(const struct needles *needles, struct span text)
{
    return search(needles, UINT64_MAX, text, NULL, &(size_t){0});
}

void needles_replace(const struct needles *needles, uint64_t secrets, char *text, size_t length)
{
    search(needles, secrets, (struct span){text, length}, text, &(size_t){0});
}

/* Looks for needles that start in `text` and do not end in it. Returns where the first of them starts, and
 * gives the place up to which replacing any of them would change nothing. */
static size_t find_begun(struct scrubber *scrubber, struct span text, size_t from, size_t *safe_end)
{
    size_t first = *safe_end = text.length;
    for (size_t i = 0; i < scrubber->needles->count; i++) {
        const struct needle *needle = &scrubber->needles->items[i];
        size_t at = text.length - from < needle->length ? from : text.length - needle->length + 1;
        while (at < text.length && (text.data[at] != needle->text[0] ||
                                    memcmp(text.data + at, needle->text, text.length - at) != 0))
            at++;
        first = at < first ? at : first;
        if (at + needle->shared < *safe_end) {
            *safe_end = at + needle->shared;
            scrubber->begun = needle;
            scrubber->begun_at = at;
        }
    }
    scrubber->begun_at -= first;
    return first;
}

void scrubber_feed(struct scrubber *scrubber, struct span bytes, struct buf *out)
{
    AUTO_BUF struct buf joined = scrubber->tail, clean = {0};
    scrubber->tail = (struct buf){0};
    buf_add(&joined, bytes.data, bytes.length);
    buf_add(&clean, joined.data, joined.length);
    struct span text = {joined.data, joined.length};
    size_t last_end, safe_end;
    scrubber->found |= search(scrubber->needles, UINT64_MAX, text, clean.data, &last_end);
    size_t tail_start = find_begun(scrubber, text, last_end, &safe_end);
    if (safe_end > scrubber->passed) {
        buf_add(out, clean.data + scrubber->passed, safe_end - scrubber->passed);
        scrubber->passed = safe_end;
    }
    buf_add(&scrubber->tail, text.data + tail_start, text.length - tail_start);
    scrubber->passed -= tail_start;
}

void scrubber_release(struct scrubber *scrubber, struct buf *out)
{
    if (!scrubber_keeps_back(scrubber))
        return;
    const struct needle *needle = scrubber->begun;
    size_t length = scrubber->tail.length;
    bool chance = length - scrubber->begun_at - needle->shared <= CHANCE_BYTES;
    const char *source = chance ? needle->text : needle->replacement;
    buf_add(out, source + (scrubber->passed - scrubber->begun_at), length - scrubber->passed);
    scrubber->passed = length;
}

void scrubber_free(struct scrubber *scrubber)
{
    buf_free(&scrubber->tail);
    *scrubber = (struct scrubber){0};
}
