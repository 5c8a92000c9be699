#include "policy/util/alloc.h"

#include <stdarg.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 4
};

static void *checked(void *memory)
{
    if (!memory) {
        fputs("agenttrace: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *xasprintf(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

void *array_grow(void *items, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it needs no field of its own. */
    if (!items || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0))
        items = xreallocarray(items, items ? count * 2 : FIRST_CAPACITY, size);
    memset((char *)items + count * size, 0, size);
    return items;
}
