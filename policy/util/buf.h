/* A growing byte string, always followed by a NUL. `struct buf b = {0}` is empty. */
#pragma once

#include "policy/util/cleanup.h"

#include <stddef.h>

struct buf {
    char *data; /* NULL until something is added */
    size_t length;
    size_t capacity;
};

void buf_add(struct buf *buf, const void *bytes, size_t length);
void buf_add_str(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char c);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);

/* Replaces the contents with `text`, which must lie outside the buffer. */
void buf_set(struct buf *buf, const char *text);

/* Makes room for `extra` more bytes and returns where they go; buf_truncate() then sets the length. */
char *buf_reserve(struct buf *buf, size_t extra);
void buf_truncate(struct buf *buf, size_t length);

/* The contents; "" when empty. */
const char *buf_str(const struct buf *buf);

/* Gives the contents to the caller, who frees them, and leaves the buffer empty. */
MUST_USE char *buf_take(struct buf *buf);
void buf_free(struct buf *buf);

#define AUTO_BUF CLEANUP(buf_free)
