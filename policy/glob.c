#include "policy/glob.h"

#include "policy/match/pattern.h"
#include "policy/util/alloc.h"
#include "policy/util/utf8.h"

#include <string.h>

struct glob {
    struct pattern *alternatives;
    size_t count;
};

int glob_compile(const char *pattern, enum glob_syntax syntax, struct glob **out, struct error *err)
{
    AUTO_STRV struct strv texts = {0};
    AUTO_GLOB struct glob *glob = xcalloc(1, sizeof *glob);
    int result = pattern_expand_braces(pattern, &texts, err);
    for (size_t i = 0; i < texts.count && result == 0; i++)
        result = pattern_compile(texts.items[i], syntax, ARRAY_PUSH(glob->alternatives, glob->count), err);
    if (result < 0)
        return error_prefix(err, "bad glob \"%.200s\"", pattern);
    *out = TAKE(glob);
    return 0;
}

bool glob_match(const struct glob *glob, const char *text)
{
    for (size_t i = 0; i < glob->count; i++) {
        if (pattern_match(&glob->alternatives[i], text))
            return true;
    }
    return false;
}

void glob_free(struct glob *glob)
{
    if (!glob)
        return;
    for (size_t i = 0; i < glob->count; i++)
        pattern_free(&glob->alternatives[i]);
    free(glob->alternatives);
    free(glob);
}

bool glob_match_once(const char *pattern, enum glob_syntax syntax, const char *text)
{
    AUTO_GLOB struct glob *glob = NULL;
    struct error ignored;
    return glob_compile(pattern, syntax, &glob, &ignored) == 0 && glob_match(glob, text);
}

void glob_escape(const char *text, struct buf *out)
{
    for (const char *at = text; *at;) {
        const char *start = at;
        uint32_t c = utf8_take(&at);
        if (!utf8_is_visible(c)) {
            for (; start < at; start++)
                buf_printf(out, "\\x%02x", (unsigned char)*start);
            continue;
        }
        if (c < 0x80 && (strchr("*?[]{},\\$", (int)c) || (c == '~' && start == text)))
            buf_add_char(out, '\\');
        buf_add(out, start, (size_t)(at - start));
    }
}
