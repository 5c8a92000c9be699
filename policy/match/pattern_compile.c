#include "policy/match/pattern.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/utf8.h"

#include <ctype.h>

/* The "]" that closes the class at `open`, or NULL. A "]" that comes first is a member. */
static const char *class_end(const char *open)
{
    const char *at = open + 1;
    at += *at == '!' || *at == '^';
    for (at += *at == ']'; *at && *at != ']'; at++)
        at += at[0] == '\\' && at[1];
    return *at ? at : NULL;
}

/* The first of `stops`, which are braces or commas, outside escapes, classes and inner braces, or the NUL. */
static const char *find_unnested(const char *at, const char *stops)
{
    for (size_t depth = 0; *(at += strcspn(at, "\\[{},")) && (depth > 0 || !strchr(stops, *at)); at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (*at == '[')
            at = class_end(at) ?: at + strlen(at) - 1;
        else if (*at == '{')
            depth++;
        else if (*at == '}' && depth > 0)
            depth--;
    }
    return at;
}

static int expand_braces(const char *glob, unsigned depth, size_t limit, struct strv *out, struct error *err)
{
    enum {
        MAX_GROUPS = 32
    };
    const char *open = find_unnested(glob, "{");
    if (out->count >= limit || depth > MAX_GROUPS)
        return error_set(err, 0, "braces expand too far (the limit is %d alternatives and %d groups)",
                         PATTERN_MAX_ALTERNATIVES, MAX_GROUPS);
    if (!*open) {
        strv_add(out, glob);
        return 0;
    }
    const char *close = find_unnested(open + 1, "}");
    if (!*close)
        return error_set(err, 0, "a { is not closed (write \\{ for the character)");
    AUTO_BUF struct buf choice = {0};
    buf_add(&choice, glob, (size_t)(open - glob));
    for (const char *start = open + 1; start <= close;) {
        const char *end = find_unnested(start, ",}");
        buf_truncate(&choice, (size_t)(open - glob));
        buf_add(&choice, start, (size_t)(end - start));
        buf_add_str(&choice, close + 1);
        if (expand_braces(choice.data, depth + 1, limit, out, err) < 0)
            return -1;
        start = end + 1;
    }
    return 0;
}

int pattern_expand_braces(const char *glob, struct strv *out, struct error *err)
{
    if (strlen(glob) > PATTERN_MAX_BYTES)
        return error_set(err, 0, "longer than %d bytes", PATTERN_MAX_BYTES);
    return expand_braces(glob, 0, out->count + PATTERN_MAX_ALTERNATIVES, out, err);
}

struct compiler {
    struct pattern *pattern;
    struct buf literal; /* not yet turned into the prefix or tokens */
    bool at_component;  /* whether `literal` starts a path component */
    bool is_path;
};

static struct token *add_token(struct pattern *pattern, enum token_type type, uint32_t character)
{
    struct token *token = ARRAY_PUSH(pattern->tokens, pattern->token_count);
    token->type = type;
    token->character = character;
    return token;
}

/* Keeps the last whole component in the pending text, as a key for the index. */
static void note_component(struct compiler *compiler, bool ends_component)
{
    const char *text = buf_str(&compiler->literal);
    const char *end = ends_component ? text + compiler->literal.length : strrchr(text, '/');
    const char *slash = end ? memrchr(text, '/', (size_t)(end - text)) : NULL;
    const char *start = slash ? slash + 1 : compiler->at_component ? text : NULL;
    if (!start || !end || start == end)
        return;
    free(compiler->pattern->component);
    compiler->pattern->component = xstrndup(start, (size_t)(end - start));
}

static void flush_literal(struct compiler *compiler, bool ends_component)
{
    struct pattern *pattern = compiler->pattern;
    const char *text = buf_str(&compiler->literal);
    if (!pattern->prefix) {
        pattern->prefix = xstrdup(text);
        pattern->prefix_length = compiler->literal.length;
    } else if (*text) {
        note_component(compiler, ends_component);
        if (!pattern->needle || strlen(pattern->needle) < compiler->literal.length) {
            free(pattern->needle);
            pattern->needle = xstrdup(text);
        }
        while (*text)
            add_token(pattern, TOKEN_CHARACTER, utf8_take(&text));
    }
    buf_truncate(&compiler->literal, 0);
    compiler->at_component = false;
}

/* The byte of a "\xHH" at `at`, or 0. */
static char hex_escape(const char *at)
{
    if (at[0] != '\\' || at[1] != 'x' || !isxdigit((unsigned char)at[2]) || !isxdigit((unsigned char)at[3]))
        return 0;
    return (char)strtoul((char[]){at[2], at[3], 0}, NULL, 16);
}

static uint32_t take_member(const char **at)
{
    unsigned char byte = (unsigned char)hex_escape(*at);
    if (byte) {
        *at += 4;
        return byte < 0x80 ? byte : UTF8_STRAY + byte;
    }
    *at += **at == '\\';
    return utf8_take(at);
}

static int compile_class(struct compiler *compiler, const char **cursor, struct error *err)
{
    const char *at = *cursor + 1, *end = class_end(*cursor);
    if (!end)
        return error_set(err, 0, "a [ is not closed (write \\[ for the character)");
    if (at[0] == '[' && at[1] == ':')
        return error_set(err, 0, "classes such as [[:alpha:]] are not supported: write [a-zA-Z]");
    flush_literal(compiler, false);
    struct token *token = add_token(compiler->pattern, TOKEN_CLASS, 0);
    token->negated = *at == '!' || *at == '^';
    for (at += token->negated; at < end;) {
        struct character_range *range = ARRAY_PUSH(token->ranges, token->range_count);
        range->low = range->high = take_member(&at);
        if (*at == '-' && at + 1 < end) {
            at++;
            range->high = take_member(&at);
        }
        if (range->high < range->low)
            return error_set(err, 0, "a range in [] runs backwards");
    }
    *cursor = end + 1;
    return 0;
}

/* `at` is just after a `**` that starts a path component. Returns where to go on. */
static const char *compile_directories(struct compiler *compiler, const char *at)
{
    struct pattern *pattern = compiler->pattern;
    while (text_after(at, "/**") && strchr("/", at[1 + strspn(at + 1, "*")]))
        at += 1 + strspn(at + 1, "*");
    if (*at == '/') {
        flush_literal(compiler, false);
        add_token(pattern, TOKEN_OPTIONAL, 0);
        add_token(pattern, TOKEN_GLOBSTAR, 0);
        add_token(pattern, TOKEN_CHARACTER, '/');
        compiler->at_component = true;
        return at + 1;
    }
    bool after_slash = compiler->literal.length > 0;
    pattern->is_tree = !pattern->prefix && after_slash;
    buf_truncate(&compiler->literal, compiler->literal.length - after_slash);
    flush_literal(compiler, true);
    if (after_slash) {
        add_token(pattern, TOKEN_OPTIONAL, 0);
        add_token(pattern, TOKEN_CHARACTER, '/');
    }
    add_token(pattern, TOKEN_GLOBSTAR, 0);
    return at;
}

static const char *compile_stars(struct compiler *compiler, const char *glob, const char *at)
{
    const char *after = at + strspn(at, "*");
    bool crosses = after - at > 1;
    bool starts = at == glob || text_ends_with(buf_str(&compiler->literal), "/");
    if (crosses && compiler->is_path && starts && (*after == '/' || !*after))
        return compile_directories(compiler, after);
    bool lone_domain = compiler->pattern->separator == '.' && text_equal(glob, "*");
    flush_literal(compiler, false);
    add_token(compiler->pattern,
              crosses || lone_domain || !compiler->pattern->separator ? TOKEN_GLOBSTAR : TOKEN_STAR, 0);
    return after;
}

static int compile_next(struct compiler *compiler, const char *glob, const char **cursor, struct error *err)
{
    const char *at = *cursor;
    size_t plain = strcspn(at, "*?[\\");
    if (plain > 0) {
        buf_add(&compiler->literal, at, plain);
        *cursor += plain;
    } else if (*at == '*') {
        *cursor = compile_stars(compiler, glob, at);
    } else if (*at == '?') {
        flush_literal(compiler, false);
        add_token(compiler->pattern, TOKEN_ANY, 0);
        *cursor += 1;
    } else if (*at == '[') {
        return compile_class(compiler, cursor, err);
    } else if (!at[1]) {
        return error_set(err, 0, "it ends with a lone \\");
    } else {
        buf_add_char(&compiler->literal, hex_escape(at) ?: at[1]);
        *cursor += hex_escape(at) ? 4 : 2;
    }
    return 0;
}

int pattern_compile(const char *glob, enum glob_syntax syntax, struct pattern *out, struct error *err)
{
    static const char separators[] = {
        [GLOB_PATH] = '/', [GLOB_DOMAIN] = '.', [GLOB_TEXT] = '\0', [GLOB_PATHSPEC] = '\0'};
    *out = (struct pattern){.separator = separators[syntax]};
    struct compiler compiler = {.pattern = out, .is_path = syntax == GLOB_PATH || syntax == GLOB_PATHSPEC};
    int result = 0;
    for (const char *at = glob; *at && result == 0;)
        result = compile_next(&compiler, glob, &at, err);
    if (out->prefix && compiler.literal.length > 0)
        out->ending = xstrdup(buf_str(&compiler.literal));
    flush_literal(&compiler, true);
    buf_free(&compiler.literal);
    if (result == 0 && out->token_count > PATTERN_MAX_TOKENS)
        return error_set(err, 0, "more than %d characters from its first wildcard on", PATTERN_MAX_TOKENS);
    return result;
}

void pattern_rebase(const struct pattern *pattern, size_t length, const char *start, struct pattern *out)
{
    *out = (struct pattern){
        .prefix = xasprintf("%s%s", start, pattern->prefix + length),
        .needle = pattern->needle ? xstrdup(pattern->needle) : NULL,
        .component = pattern->component ? xstrdup(pattern->component) : NULL,
        .ending = pattern->ending ? xstrdup(pattern->ending) : NULL,
        .separator = pattern->separator,
        .is_tree = pattern->is_tree,
    };
    out->prefix_length = strlen(out->prefix);
    for (size_t i = 0; i < pattern->token_count; i++) {
        const struct token *token = &pattern->tokens[i];
        struct token *copy = add_token(out, token->type, token->character);
        copy->negated = token->negated;
        for (size_t j = 0; j < token->range_count; j++)
            *ARRAY_PUSH(copy->ranges, copy->range_count) = token->ranges[j];
    }
}

void pattern_free(struct pattern *pattern)
{
    for (size_t i = 0; i < pattern->token_count; i++)
        free(pattern->tokens[i].ranges);
    free(pattern->tokens);
    free(pattern->prefix);
    free(pattern->needle);
    free(pattern->component);
    free(pattern->ending);
    *pattern = (struct pattern){0};
}
