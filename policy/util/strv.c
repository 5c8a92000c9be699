#include "policy/util/strv.h"

#include "policy/util/alloc.h"
#include "policy/util/buf.h"

#include <string.h>

void strv_add_owned(struct strv *list, char *text)
{
    list->items = array_grow(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
}

void strv_add(struct strv *list, const char *text)
{
    strv_add_owned(list, xstrdup(text));
}

void strv_add_unique(struct strv *list, const char *text)
{
    if (!strv_contains(list, text))
        strv_add(list, text);
}

void strv_add_packed(struct strv *list, const struct buf *text)
{
    for (size_t at = 0; at < text->length; at += strlen(text->data + at) + 1)
        strv_add(list, text->data + at);
}

void strv_remove(struct strv *list, const char *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        char *item = TAKE(list->items[i]);
        if (strcmp(item, text) == 0)
            free(item);
        else
            list->items[kept++] = item;
    }
    list->count = kept;
}

bool strv_contains(const struct strv *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

static int compare_items(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void strv_sort(struct strv *list)
{
    if (list->count > 1)
        qsort(list->items, list->count, sizeof *list->items, compare_items);
}

char *strv_join(const struct strv *list, const char *separator)
{
    struct buf joined = {0};
    for (size_t i = 0; i < list->count; i++) {
        buf_add_str(&joined, i ? separator : "");
        buf_add_str(&joined, list->items[i]);
    }
    return buf_take(&joined);
}

void strv_free(struct strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        cleanup_free(&list->items[i]);
    cleanup_free(&list->items);
    *list = (struct strv){0};
}

bool strv_contains_all(const struct strv *list, const struct strv *wanted)
{
    for (size_t i = 0; i < wanted->count; i++)
        if (!strv_contains(list, wanted->items[i]))
            return false;
    return true;
}
