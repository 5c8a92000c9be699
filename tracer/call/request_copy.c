#include "tracer/call/request_copy.h"

#include "policy/util/text.h"

static size_t size_of(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

/* Copies the text to *cursor, and moves the cursor past it. */
static const char *put(char **cursor, const char *text)
{
    if (!text)
        return NULL;
    const char *copy = *cursor;
    *cursor = mempcpy(*cursor, text, strlen(text) + 1);
    return copy;
}

struct request *request_copy(const struct request *request)
{
    size_t size = sizeof *request + size_of(request->program) + size_of(request->ancestors) +
                  size_of(request->target) + size_of(request->second) + size_of(request->interpreter);
    for (size_t i = 0; i < request->argc; i++)
        size += sizeof *request->argv + size_of(request->argv[i]);

    struct request *copy = xmalloc(size);
    const char **argv = (const char **)(copy + 1);
    char *cursor = (char *)(argv + request->argc);
    *copy = *request;
    copy->program = put(&cursor, request->program);
    copy->ancestors = put(&cursor, request->ancestors);
    copy->target = put(&cursor, request->target);
    copy->second = put(&cursor, request->second);
    copy->interpreter = put(&cursor, request->interpreter);
    copy->argv = request->argc ? argv : NULL;
    for (size_t i = 0; i < request->argc; i++)
        argv[i] = put(&cursor, request->argv[i]);
    return copy;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? text_equal(a, b) : a == b;
}

bool request_equal(const struct request *a, const struct request *b)
{
    bool same = a->kind == b->kind && a->operation == b->operation && a->facts == b->facts &&
                a->refusal == b->refusal && a->argc == b->argc && a->depth == b->depth &&
                a->port == b->port && a->signal == b->signal && a->recipient == b->recipient &&
                a->relations == b->relations && memcmp(&a->address, &b->address, sizeof a->address) == 0 &&
                same_text(a->program, b->program) && same_text(a->target, b->target) &&
                same_text(a->second, b->second) && same_text(a->interpreter, b->interpreter);
    for (size_t i = 0; same && i < a->argc; i++)
        same = text_equal(a->argv[i], b->argv[i]);
    return same;
}
