/* Runs a pattern's automaton on all its paths at once, so no input makes it backtrack.
 * State i means "token i comes next"; the state after the last token accepts. */
#include "policy/match/pattern.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/utf8.h"

enum {
    STATE_WORDS = (PATTERN_MAX_TOKENS + 1) / 64
};

/* Stand-ins for whatever a wildcard of another pattern may match. No text holds them. */
enum {
    SOME_CHARACTER = 0x110000,
    SOME_NAME,
    SOME_PATH
};

static size_t word_count(const struct pattern *pattern)
{
    return pattern->token_count / 64 + 1;
}

static bool has_state(const uint64_t *states, size_t state)
{
    return states[state / 64] >> (state % 64) & 1;
}

/* The first state from `state` on, or one beyond all. */
static size_t next_state(const struct pattern *pattern, const uint64_t *states, size_t state)
{
    for (; state < pattern->token_count; state = (state | 63) + 1)
        if (states[state / 64] >> (state % 64))
            return state + (size_t)__builtin_ctzll(states[state / 64] >> (state % 64));
    return state;
}

/* Adds the state and those that follow from it without input. */
static void enter(const struct pattern *pattern, uint64_t *states, size_t state)
{
    for (; !has_state(states, state); state++) {
        states[state / 64] |= UINT64_C(1) << (state % 64);
        if (state == pattern->token_count || pattern->tokens[state].type < TOKEN_STAR)
            return;
        if (pattern->tokens[state].type == TOKEN_OPTIONAL)
            enter(pattern, states, state + 3);
    }
}

bool token_class_has(const struct token *token, uint32_t c)
{
    for (size_t i = 0; i < token->range_count; i++) {
        if (c >= token->ranges[i].low && c <= token->ranges[i].high)
            return !token->negated;
    }
    return token->negated;
}

static bool accepts(const struct pattern *pattern, const struct token *token, uint32_t c)
{
    bool separates = c == (uint32_t)pattern->separator;
    switch (token->type) {
    case TOKEN_CHARACTER:
        return c == token->character;
    case TOKEN_ANY:
        return !separates && c <= SOME_CHARACTER;
    case TOKEN_CLASS:
        return !separates && c < SOME_CHARACTER && token_class_has(token, c);
    case TOKEN_STAR:
        return !separates && c != SOME_PATH;
    default:
        return token->type == TOKEN_GLOBSTAR;
    }
}

/* Returns whether any state is left. */
static bool step(const struct pattern *pattern, uint64_t *states, uint32_t c)
{
    uint64_t before[STATE_WORDS];
    size_t words = word_count(pattern);
    for (size_t word = 0; word < words; word++) {
        before[word] = states[word];
        states[word] = 0;
    }
    bool alive = false;
    for (size_t word = 0; word < words; word++) {
        for (uint64_t bits = before[word]; bits; bits &= bits - 1) {
            size_t state = word * 64 + (size_t)__builtin_ctzll(bits);
            if (state == pattern->token_count || !accepts(pattern, &pattern->tokens[state], c))
                continue;
            enter(pattern, states, pattern->tokens[state].type < TOKEN_STAR ? state + 1 : state);
            alive = true;
        }
    }
    return alive;
}

static bool run(const struct pattern *pattern, uint64_t *states, const char *text)
{
    enter(pattern, states, 0);
    while (*text) {
        if (!step(pattern, states, utf8_take(&text)))
            return false;
    }
    return true;
}

bool pattern_match(const struct pattern *pattern, const char *text)
{
    if (strncmp(text, pattern->prefix, pattern->prefix_length) != 0)
        return false;
    const char *rest = text + pattern->prefix_length;
    if (pattern->token_count == 0)
        return !*rest;
    if (pattern->is_tree)
        return !*rest || *rest == '/';
    if (pattern->token_count == 1 && pattern->tokens[0].type == TOKEN_GLOBSTAR)
        return true;
    if (pattern->needle && !strstr(rest, pattern->needle))
        return false;
    uint64_t states[STATE_WORDS] = {0};
    return run(pattern, states, rest) && has_state(states, pattern->token_count);
}

/* Feeds `inner` from token `next` on to `outer`. Both ways through an optional part must be accepted. */
static bool covers_from(const struct pattern *outer, uint64_t *states, const struct pattern *inner,
                        size_t next, unsigned *budget)
{
    static const uint32_t stand_ins[] = {
        [TOKEN_ANY] = SOME_CHARACTER,
        [TOKEN_CLASS] = SOME_CHARACTER,
        [TOKEN_STAR] = SOME_NAME,
        [TOKEN_GLOBSTAR] = SOME_PATH,
    };
    for (; next < inner->token_count; next++) {
        const struct token *token = &inner->tokens[next];
        if (token->type == TOKEN_OPTIONAL) {
            uint64_t skipping[STATE_WORDS];
            memcpy(skipping, states, sizeof skipping);
            if (*budget == 0)
                return false;
            --*budget;
            if (!covers_from(outer, skipping, inner, next + 3, budget))
                return false;
        } else if (!step(outer, states, stand_ins[token->type] ?: token->character)) {
            return false;
        }
    }
    return has_state(states, outer->token_count);
}

static bool same_tokens(const struct pattern *a, const struct pattern *b)
{
    if (a->token_count != b->token_count)
        return false;
    for (size_t i = 0; i < a->token_count; i++) {
        const struct token *x = &a->tokens[i], *y = &b->tokens[i];
        if (x->type != y->type || x->character != y->character || x->negated != y->negated ||
            x->range_count != y->range_count ||
            (x->range_count && memcmp(x->ranges, y->ranges, x->range_count * sizeof *x->ranges) != 0))
            return false;
    }
    return true;
}

bool pattern_covers(const struct pattern *outer, const struct pattern *inner)
{
    const char *rest = text_after(inner->prefix, outer->prefix);
    if (!rest)
        return false;
    if (!*rest && same_tokens(outer, inner))
        return true;
    uint64_t states[STATE_WORDS] = {0};
    unsigned budget = 32;
    return run(outer, states, rest) && covers_from(outer, states, inner, 0, &budget);
}

void pattern_add_character(struct buf *out, uint32_t c)
{
    if (c < 0x80 || utf8_is_stray(c)) {
        buf_add_char(out, (char)c);
        return;
    }
    unsigned more = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
    buf_add_char(out, (char)(0xFF80U >> more | c >> (6 * more)));
    while (more-- > 0)
        buf_add_char(out, (char)(0x80 | (c >> (6 * more) & 0x3F)));
}

static void sample_tokens(const struct pattern *pattern, size_t first, struct buf *out)
{
    for (size_t i = first; i < pattern->token_count; i++) {
        const struct token *token = &pattern->tokens[i];
        uint32_t c = token->range_count && !token->negated ? token->ranges[0].low : token->character;
        if (token->type != TOKEN_OPTIONAL)
            pattern_add_character(out, c ?: 1);
        else if (out->length > 0)
            i += 2;
    }
}

void pattern_sample(const struct pattern *pattern, struct buf *out)
{
    buf_add_str(out, pattern->prefix);
    sample_tokens(pattern, 0, out);
}

void pattern_describe(const struct pattern *pattern, struct buf *out)
{
    static const char *const wildcards[] = {
        [TOKEN_ANY] = "?",       [TOKEN_CLASS] = "[...]", [TOKEN_STAR] = "*",
        [TOKEN_GLOBSTAR] = "**", [TOKEN_OPTIONAL] = "",
    };
    buf_add_str(out, pattern->prefix);
    for (const struct token *token = pattern->tokens; token && token < pattern->tokens + pattern->token_count;
         token++) {
        if (token->type == TOKEN_CHARACTER)
            pattern_add_character(out, token->character);
        else
            buf_add_str(out, wildcards[token->type]);
    }
}

void pattern_sample_below(const struct pattern *pattern, const char *directory, const struct outlook *outlook,
                          struct buf *out)
{
    buf_printf(out, "%s%s", directory, pattern->prefix + outlook->prefix_used);
    sample_tokens(pattern, outlook->after_name, out);
}

/* Whether the tokens before `state` are "/" and, before that, a whole component with no wildcard. */
static bool follows_literal_name(const struct pattern *pattern, size_t state)
{
    const struct token *tokens = pattern->tokens;
    if (state < 2 || tokens[state - 1].character != '/')
        return false;
    size_t end = state - 1 - (tokens[state - 2].type == TOKEN_OPTIONAL), start = end;
    while (start > 0 && tokens[start - 1].type == TOKEN_CHARACTER && tokens[start - 1].character != '/')
        start--;
    return start == 0 || (start < end && tokens[start - 1].character == '/');
}

/* Take a pattern for .git/hooks at any depth. Until the text reaches a name that starts with ".git", each
 * slash brings the automaton to the same states. This returns the last such slash, or the text itself. */
static const char *skip_idle_names(const struct pattern *pattern, const char *text)
{
    const struct token *tokens = pattern->tokens;
    if (pattern->token_count < 4 || tokens[0].type != TOKEN_OPTIONAL || tokens[1].type != TOKEN_GLOBSTAR ||
        tokens[2].character != '/' || tokens[3].character == '/')
        return text;
    const struct token *end = tokens + pattern->token_count;
    for (const char *name = text, *slash; (slash = strchr(name, '/')); name = slash + 1) {
        const struct token *token = tokens + 3;
        while (token < end && token->type == TOKEN_CHARACTER && name <= slash &&
               token->character == (unsigned char)*name)
            token++, name++;
        if (name > slash || token == end || token->type != TOKEN_CHARACTER || token->character >= 0x80)
            break;
        text = slash;
    }
    return text;
}

char *outlook_directory(const char *path)
{
    return xasprintf("%s/", text_equal(path, "/") ? "" : path);
}

void pattern_outlook(const struct pattern *pattern, const char *directory, struct outlook *out)
{
    *out = (struct outlook){.reach = REACH_NONE};
    const char *unused = text_after(pattern->prefix, directory);
    if (unused && (*unused || pattern->token_count > 0))
        out->named = true;
    if (unused && *unused) {
        out->reach = REACH_SOME;
        out->prefix_used = strlen(directory);
        return;
    }
    const char *rest = text_after(directory, pattern->prefix);
    const char *engaged = rest ? skip_idle_names(pattern, rest) : NULL;
    if (!rest || !run(pattern, out->states, engaged))
        return;
    out->idle = engaged != rest && !engaged[1];
    out->prefix_used = pattern->prefix_length;
    for (size_t state = next_state(pattern, out->states, 0); state < pattern->token_count;
         state = next_state(pattern, out->states, state + 1)) {
        bool total = state + 1 == pattern->token_count && pattern->tokens[state].type == TOKEN_GLOBSTAR;
        out->reach = total ? REACH_ALL : REACH_SOME;
        /* A ** stays in its state at any depth: only the directory where it starts is named. */
        bool arrived = pattern->tokens[state].type != TOKEN_GLOBSTAR || text_equal(rest, "/");
        if (arrived && follows_literal_name(pattern, state)) {
            out->named = true;
            out->after_name = state;
        }
    }
}

bool outlook_equal(const struct outlook *a, const struct outlook *b)
{
    if (a->reach != REACH_SOME || b->reach != REACH_SOME)
        return a->reach == b->reach;
    return a->prefix_used == b->prefix_used && memcmp(a->states, b->states, sizeof a->states) == 0;
}
