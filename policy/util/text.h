/* Questions about strings and paths. None touches the file system. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows `prefix` in `text`, or NULL when it does not start so. */
static inline const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && text_equal(text + length - tail, suffix);
}

static inline const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* For normalised absolute paths: "" when `path` is `dir`, "/rest" when it is below it, else NULL. */
static inline const char *path_below(const char *path, const char *dir)
{
    if (text_equal(dir, "/"))
        return path[0] != '/' ? NULL : path[1] ? path : "";
    const char *rest = text_after(path, dir);
    return rest && (*rest == '\0' || *rest == '/') ? rest : NULL;
}
