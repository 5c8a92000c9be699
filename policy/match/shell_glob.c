/* Translates what a shell would accept as a glob into the one dialect of glob.h. */
#include "policy/glob.h"
#include "policy/util/text.h"

static const char *add_named_class(const char *at, struct buf *out)
{
    static const char *const classes[][2] = {
        {"[:alnum:]", "a-zA-Z0-9"},  {"[:alpha:]", "a-zA-Z"}, {"[:blank:]", " \t"},
        {"[:cntrl:]", "\1-\37\177"}, {"[:digit:]", "0-9"},    {"[:graph:]", "\\!-~"},
        {"[:lower:]", "a-z"},        {"[:print:]", " -~"},    {"[:punct:]", "\\!-/:-@\\[-`\\{-~"},
        {"[:space:]", " \t-\r"},     {"[:upper:]", "A-Z"},    {"[:xdigit:]", "0-9a-fA-F"},
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        const char *rest = text_after(at, classes[i][0]);
        if (rest) {
            buf_add_str(out, classes[i][1]);
            return rest;
        }
    }
    return NULL;
}

/* Copies one character, or an escape with its character. */
static const char *add_plain(const char *at, struct buf *out)
{
    size_t length = at[0] == '\\' && at[1] ? 2 : 1;
    buf_add(out, at, length);
    return at + length;
}

/* A "[" that is never closed is an ordinary character. */
static const char *add_class(const char *open, struct buf *out)
{
    size_t before = out->length;
    const char *first = open + 1 + (open[1] == '!' || open[1] == '^'), *at = first;
    buf_add(out, open, (size_t)(first - open));
    while (*at && (*at != ']' || at == first))
        at = add_named_class(at, out) ?: add_plain(at, out);
    if (*at)
        return add_plain(at, out);
    buf_truncate(out, before);
    buf_add_str(out, "\\[");
    return open + 1;
}

static bool match_translated(const char *pattern, bool literal_braces, enum glob_syntax syntax,
                             const char *text)
{
    AUTO_BUF struct buf glob = {0};
    for (const char *at = pattern; *at;) {
        if (literal_braces && *at == '{')
            buf_add_char(&glob, '\\');
        at = *at == '[' ? add_class(at, &glob) : add_plain(at, &glob);
    }
    return glob_match_once(buf_str(&glob), syntax, text);
}

bool glob_match_leniently(const char *pattern, enum glob_syntax syntax, const char *text)
{
    if (!strpbrk(pattern, "*?[{\\"))
        return text_equal(pattern, text);
    return match_translated(pattern, false, syntax, text) ||
           (strchr(pattern, '{') && match_translated(pattern, true, syntax, text));
}

bool glob_match_directory(const char *pattern, const char *path)
{
    /* Two stars that are no component of their own, or the last one, count as one. */
    AUTO_BUF struct buf glob = {0};
    for (const char *at = pattern; *at;) {
        bool any_depth = text_after(at, "**/") && (at == pattern || strchr("/{,", at[-1]));
        size_t stars = strspn(at, "*");
        buf_add(&glob, "**", any_depth ? 2 : stars > 0);
        at = stars ? at + stars : add_plain(at, &glob);
    }
    return glob_match_leniently(buf_str(&glob), GLOB_PATH, path);
}
