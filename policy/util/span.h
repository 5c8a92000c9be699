/* Pieces of a text that need no NUL at their end. Nothing here allocates or makes a system call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <strings.h>

/* Bytes that belong to someone else. */
struct span {
    const char *data;
    size_t length;
};

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

/* Unlike strchr(), it does not find NUL in every set. */
static inline bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static inline bool span_equal(struct span span, const char *text)
{
    return span.length == strlen(text) && (!span.length || memcmp(span.data, text, span.length) == 0);
}

/* Compares without regard to case. */
static inline bool span_is(struct span span, const char *text)
{
    return span.length == strlen(text) && (!span.length || strncasecmp(span.data, text, span.length) == 0);
}

/* Removes and returns the first `length` bytes, which must be there. */
static inline struct span span_take(struct span *span, size_t length)
{
    struct span taken = {span->data, length};
    span->data += length;
    span->length -= length;
    return taken;
}

/* Removes what precedes the first `separator`, or everything, and returns it. The separator is dropped. */
static inline struct span span_split(struct span *span, char separator)
{
    const char *found = memchr(span->data, separator, span->length);
    struct span first = span_take(span, found ? (size_t)(found - span->data) : span->length);
    span_take(span, found != NULL);
    return first;
}

static inline struct span span_trim(struct span span)
{
    while (span.length && (span.data[0] == ' ' || span.data[0] == '\t'))
        span_take(&span, 1);
    while (span.length && (span.data[span.length - 1] == ' ' || span.data[span.length - 1] == '\t'))
        span.length--;
    return span;
}
