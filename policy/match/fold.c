#include "policy/match/fold.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/utf8.h"

#include <utf8proc.h>

enum {
    EXPANSION_MAX = 8 /* the characters that one can fold into */
};

static char fold_ascii(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Returns how many characters it put into `out`. Windows compares in upper case, and ext4 by Unicode's
 * folding. */
static size_t fold_character(uint32_t c, utf8proc_int32_t out[EXPANSION_MAX])
{
    out[0] = c < 0x80 ? fold_ascii((char)c) : (utf8proc_int32_t)c;
    if (c < 0x80 || utf8_is_stray(c))
        return 1;
    utf8proc_ssize_t count =
        utf8proc_decompose_char(utf8proc_toupper(out[0]), out, EXPANSION_MAX,
                                UTF8PROC_CASEFOLD | UTF8PROC_DECOMPOSE | UTF8PROC_IGNORE, NULL);
    return count < 0 || count > EXPANSION_MAX ? 1 : (size_t)count;
}

static void add_folded(struct buf *out, uint32_t c)
{
    utf8proc_int32_t folded[EXPANSION_MAX];
    for (size_t i = 0, count = fold_character(c, folded); i < count; i++)
        pattern_add_character(out, (uint32_t)folded[i]);
}

static void add_folded_text(struct buf *out, const char *text)
{
    while (*text) {
        size_t ascii = 0;
        while ((signed char)text[ascii] > 0)
            ascii++;
        char *to = buf_reserve(out, ascii);
        for (size_t i = 0; i < ascii; i++)
            to[i] = fold_ascii(*text++);
        buf_truncate(out, out->length + ascii);
        if (*text)
            add_folded(out, utf8_take(&text));
    }
}

/* Drops the dots and spaces that end a component, unless nothing would be left of it. */
static void trim_components(struct buf *path)
{
    char *to = path->data;
    for (const char *from = path->data; *from;) {
        size_t length = (size_t)(strchrnul(from, '/') - from), kept = length;
        while (kept && (from[kept - 1] == '.' || from[kept - 1] == ' '))
            kept--;
        kept = kept ? kept : length;
        if (to != from)
            memmove(to, from, kept);
        to += kept;
        from += length;
        if (*from)
            *to++ = *from++;
    }
    buf_truncate(path, (size_t)(to - path->data));
}

void fold_path(const char *path, struct buf *out)
{
    buf_set(out, "");
    add_folded_text(out, path);
    trim_components(out);
}

static char *fold_copy(const char *text)
{
    struct buf folded = {0};
    if (text)
        add_folded_text(&folded, text);
    return text ? buf_take(&folded) : NULL;
}

static bool is_folded_character(uint32_t c)
{
    return c < 0x80 && fold_ascii((char)c) == (char)c;
}

static bool is_folded(const struct pattern *pattern)
{
    for (const char *at = pattern->prefix; *at; at++)
        if (!is_folded_character((unsigned char)*at))
            return false;
    for (size_t i = 0; i < pattern->token_count; i++) {
        const struct token *token = &pattern->tokens[i];
        if (token->type == TOKEN_ANY || token->type == TOKEN_CLASS || !is_folded_character(token->character))
            return false;
    }
    return true;
}

static void add_token(struct pattern *pattern, enum token_type type, uint32_t character)
{
    *ARRAY_PUSH(pattern->tokens, pattern->token_count) = (struct token){.type = type, .character = character};
}

bool pattern_fold(const struct pattern *pattern, struct pattern *out)
{
    if (is_folded(pattern))
        return false;
    *out = (struct pattern){.prefix = fold_copy(pattern->prefix),
                            .needle = fold_copy(pattern->needle),
                            .component = fold_copy(pattern->component),
                            .ending = fold_copy(pattern->ending),
                            .separator = pattern->separator,
                            .is_tree = pattern->is_tree};
    out->prefix_length = strlen(out->prefix);
    for (const struct token *token = pattern->tokens; token && token < pattern->tokens + pattern->token_count;
         token++) {
        utf8proc_int32_t folded[EXPANSION_MAX];
        size_t count = token->type == TOKEN_CHARACTER ? fold_character(token->character, folded) : 0;
        for (size_t i = 0; i < count; i++)
            add_token(out, TOKEN_CHARACTER, (uint32_t)folded[i]);
        /* The one character that ? stands for can fold into several. */
        if (token->type != TOKEN_CHARACTER)
            add_token(out, token->type < TOKEN_STAR ? TOKEN_STAR : token->type, 0);
    }
    if (out->token_count > PATTERN_MAX_TOKENS) {
        out->token_count = 0;
        add_token(out, TOKEN_GLOBSTAR, 0);
    }
    return true;
}

/* A search for a spelling. Literal parts are written as the pattern has them, and the rest as the path does.
 */
struct respelling {
    const struct pattern *pattern;
    struct buf path;
    bool below;    /* the path ends in a slash, and need not use up the pattern */
    bool *visited; /* for each token and each place in the path */
    struct buf *out;
};

static void respelling_free(struct respelling *search)
{
    buf_free(&search->path);
    free(search->visited);
}

static bool has_no_width(const char *text)
{
    utf8proc_int32_t folded[EXPANSION_MAX];
    return *text && fold_character(utf8_take(&text), folded) == 0;
}

/* Moves *at past text that is alike to `literal`, which holds at most one slash, at its end. */
static bool take_literal(struct respelling *search, const char **at, const char *literal)
{
    AUTO_BUF struct buf wanted = {0};
    AUTO_BUF struct buf found = {0};
    add_folded_text(&wanted, literal);
    while (**at && (found.length < wanted.length || has_no_width(*at)))
        add_folded(&found, utf8_take(at));
    buf_add_str(search->out, literal);
    return text_equal(buf_str(&wanted), buf_str(&found));
}

/* Moves *at past text that is alike to `literal`, or with `below` to the path's end. */
static bool take_literals(struct respelling *search, const char **at, const char *literal)
{
    while (*literal && (**at || !search->below)) {
        size_t length = strcspn(literal, "/");
        AUTO_FREE char *piece = xstrndup(literal, length + (literal[length] == '/'));
        if (!take_literal(search, at, piece))
            return false;
        literal += strlen(piece);
    }
    return true;
}

/* Moves *at past one character that the wildcard accepts in some case. */
static bool take_character(struct respelling *search, const char **at, const struct token *token)
{
    if (!**at || (**at == '/' && token->type != TOKEN_GLOBSTAR))
        return false;
    utf8proc_int32_t c = (utf8proc_int32_t)utf8_take(at);
    const utf8proc_int32_t cases[] = {c, utf8proc_tolower(c), utf8proc_toupper(c)};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (token->type != TOKEN_CLASS || token_class_has(token, (uint32_t)cases[i])) {
            pattern_add_character(search->out, (uint32_t)cases[i]);
            return true;
        }
    }
    return false;
}

/* Whether the tokens from `state` on can match from `at`. A star takes as little as it can, so that as much
 * as possible is spelled as the pattern has it. */
static bool respell_from(struct respelling *search, size_t state, const char *at)
{
    const struct pattern *pattern = search->pattern;
    for (;;) {
        if (!*at && (search->below || state == pattern->token_count))
            return true;
        bool *visited =
            &search->visited[state * (search->path.length + 1) + (size_t)(at - search->path.data)];
        if (state == pattern->token_count || *visited)
            return false;
        *visited = true;

        const struct token *token = &pattern->tokens[state];
        size_t length = search->out->length;
        if (token->type >= TOKEN_STAR &&
            respell_from(search, state + (token->type == TOKEN_OPTIONAL ? 3 : 1), at))
            return true;
        buf_truncate(search->out, length);
        if (token->type == TOKEN_CHARACTER) {
            AUTO_BUF struct buf literal = {0};
            for (; state < pattern->token_count && pattern->tokens[state].type == TOKEN_CHARACTER; state++)
                pattern_add_character(&literal, pattern->tokens[state].character);
            if (!take_literals(search, &at, buf_str(&literal)))
                return false;
            continue;
        }
        if (token->type != TOKEN_OPTIONAL && !take_character(search, &at, token))
            return false;
        state += token->type != TOKEN_STAR && token->type != TOKEN_GLOBSTAR;
    }
}

bool pattern_respell(const struct pattern *pattern, const char *path, bool below, struct buf *out)
{
    CLEANUP(respelling_free) struct respelling search = {.pattern = pattern, .below = below, .out = out};
    buf_set(&search.path, path);
    trim_components(&search.path);
    if (below)
        buf_add_char(&search.path, '/');
    buf_set(out, "");
    const char *at = search.path.data;
    if (!take_literals(&search, &at, pattern->prefix))
        return false;
    search.visited = xcalloc(pattern->token_count + 1, search.path.length + 1);
    if (!respell_from(&search, 0, at))
        return false;
    buf_truncate(out, out->length - below);
    return true;
}
