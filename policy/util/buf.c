#include "policy/util/buf.h"

#include "policy/util/alloc.h"

#include <stdarg.h>
#include <string.h>

char *buf_reserve(struct buf *buf, size_t extra)
{
    if (buf->length + extra >= buf->capacity) {
        buf->capacity = (buf->length + extra + 64) * 3 / 2;
        buf->data = xreallocarray(buf->data, buf->capacity, 1);
        buf->data[buf->length] = '\0';
    }
    return buf->data + buf->length;
}

void buf_truncate(struct buf *buf, size_t length)
{
    buf->length = length;
    if (buf->data)
        buf->data[length] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t length)
{
    char *end = buf_reserve(buf, length);
    if (length)
        memcpy(end, bytes, length);
    buf_truncate(buf, buf->length + length);
}

void buf_add_str(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char c)
{
    *buf_reserve(buf, 1) = c;
    buf_truncate(buf, buf->length + 1);
}

void buf_set(struct buf *buf, const char *text)
{
    buf_truncate(buf, 0);
    buf_add_str(buf, text);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    for (size_t room = 128;;) {
        va_list args;
        va_start(args, format);
        int length = vsnprintf(buf_reserve(buf, room), room + 1, format, args);
        va_end(args);
        if (length < 0 || (size_t)length <= room) {
            buf_truncate(buf, buf->length + (length < 0 ? 0 : (size_t)length));
            return;
        }
        room = (size_t)length;
    }
}

const char *buf_str(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf->data ? buf->data : xstrdup("");
    *buf = (struct buf){0};
    return text;
}

void buf_free(struct buf *buf)
{
    cleanup_free(&buf->data);
    *buf = (struct buf){0};
}
