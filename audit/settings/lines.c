/* The formats that have a statement to a line, or to a few lines. A statement is kept as it was written or
 * left out whole, so all that must be understood is where it ends and what its key is. */
#include "audit/settings/sieve.h"

#include "audit/mask/mask.h"
#include "policy/util/text.h"

#define BLANKS " \t"
#define LINE_ENDS "\r\n"

struct dialect {
    const char *comment_marks; /* at the start of a line */
    const char *key_ends;
    bool dots_nest; /* a.b is the key b in the section a */
    /* Copies the statement that starts at `at`, without comments. Returns its end, or NULL if it has none. */
    const char *(*take)(struct sieve *sieve, const char *at, struct buf *statement);
};

static const char *take_line(const char *at, struct buf *statement)
{
    size_t length = strcspn(at, LINE_ENDS);
    buf_add(statement, at, length);
    return at + length;
}

static const char *skip_comment(struct sieve *sieve, const char *at)
{
    sieve->left_out = true;
    return at + strcspn(at, LINE_ENDS);
}

static const char *take_ini(struct sieve *sieve, const char *at, struct buf *statement)
{
    bool quoted = false;
    for (; *at && !strchr(LINE_ENDS, *at); at++) {
        quoted ^= *at == '"';
        if (!quoted && strchr("#;", *at))
            return skip_comment(sieve, at);
        buf_add_char(statement, *at);
    }
    return at;
}

/* A value goes on over the lines that are indented further than its key. */
static const char *take_python_ini(struct sieve *sieve, const char *at, struct buf *statement)
{
    size_t indent = strspn(at, BLANKS);
    at = take_line(at + indent, statement);
    while (statement->data[0] != '[') {
        const char *line = at + strspn(at, LINE_ENDS), *text = line + strspn(line, BLANKS);
        if (!*text || ((size_t)(text - line) <= indent && !strchr("#;" LINE_ENDS, *text)))
            break;
        buf_add_str(statement, strchr("#;" LINE_ENDS, *text) ? "" : "\n    ");
        at = strchr("#;", *text) ? skip_comment(sieve, text) : take_line(text, statement);
    }
    return at;
}

/* A backslash at the end of a line continues it. */
static const char *take_property(struct sieve *sieve, const char *at, struct buf *statement)
{
    (void)sieve;
    while (*at && !strchr(LINE_ENDS, *at)) {
        size_t length = *at != '\\' || !at[1] ? 1 : text_after(at + 1, "\r\n") ? 3 : 2;
        buf_add(statement, at, length);
        at += length;
    }
    return at;
}

/* Returns the end of the string whose opening quote is at `at`, or NULL. */
static const char *skip_toml_string(const char *at)
{
    const char quote[] = {*at, *at, *at, '\0'}, *mark = text_after(at, quote) ? quote : quote + 2;
    for (at += strlen(mark); *at && (mark == quote || *at != '\n'); at++) {
        if (text_after(at, mark))
            return at + (mark == quote ? strspn(at, quote) : 1);
        at += *at == '\\' && *quote == '"' && at[1];
    }
    return NULL;
}

static const char *take_toml(struct sieve *sieve, const char *at, struct buf *statement)
{
    int depth = 0;
    while (*at && (depth > 0 || !strchr(LINE_ENDS, *at))) {
        const char *end = strchr("\"'", *at) ? skip_toml_string(at) : at + 1;
        if (!end)
            return NULL;
        depth += (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        if (*at == '#')
            end = skip_comment(sieve, at);
        else
            buf_add(statement, at, (size_t)(end - at));
        at = end;
    }
    return depth == 0 ? at : NULL;
}

static void enter(struct sieve *sieve, const struct dialect *dialect, const char *key, size_t length)
{
    for (const char *dot; dialect->dots_nest && (dot = memchr(key, '.', length)); key = dot + 1) {
        sieve_enter(sieve, key, (size_t)(dot - key));
        length -= (size_t)(dot + 1 - key);
    }
    sieve_enter(sieve, key, length);
}

static bool sieve_lines(struct sieve *sieve, const struct dialect *dialect, const struct buf *text,
                        struct buf *out)
{
    AUTO_BUF struct buf heading = {0}; /* written out with the first key of its section that is kept */
    size_t section_length = 0;
    if (strlen(buf_str(text)) != text->length)
        return false;
    for (const char *at = text_after(buf_str(text), "\xef\xbb\xbf") ?: buf_str(text); *at;) {
        const char *first = at + strspn(at, BLANKS);
        if (strchr(LINE_ENDS, *first)) {
            at = first + (*first != '\0');
            continue;
        }
        if (strchr(dialect->comment_marks, *first)) {
            at = skip_comment(sieve, first);
            continue;
        }
        AUTO_BUF struct buf statement = {0}, kept = {0};
        if (!(at = dialect->take(sieve, at, &statement)))
            return false;
        const char *key = buf_str(&statement) + strspn(buf_str(&statement), BLANKS);
        if (*key == '[') {
            const char *name = key + strspn(key, "["), *close = strchrnul(name, ']');
            const char *rest = close + strspn(close, "]");
            sieve->left_out |= rest[strspn(rest, BLANKS)] != '\0';
            buf_truncate(&sieve->path, 0);
            enter(sieve, dialect, name, (size_t)(close - name));
            section_length = sieve->path.length;
            buf_truncate(&heading, 0);
            buf_printf(&heading, "%.*s\n", (int)(rest - key), key);
            continue;
        }
        buf_truncate(&sieve->path, section_length);
        size_t key_length = strcspn(key, dialect->key_ends);
        enter(sieve, dialect, key, key_length);
        if (mask_name_is_secret(key, key_length)) {
            sieve->left_out = true;
        } else if (sieve_value(sieve, key, &kept)) {
            buf_printf(out, "%s%s\n", buf_str(&heading), buf_str(&kept));
            buf_truncate(&heading, 0);
        }
    }
    return true;
}

bool sieve_ini(struct sieve *sieve, const struct buf *text, struct buf *out)
{
    return sieve_lines(sieve, &(struct dialect){"#;", "=[" BLANKS, false, take_ini}, text, out);
}

bool sieve_python_ini(struct sieve *sieve, const struct buf *text, struct buf *out)
{
    return sieve_lines(sieve, &(struct dialect){"#;", "=:", false, take_python_ini}, text, out);
}

bool sieve_properties(struct sieve *sieve, const struct buf *text, struct buf *out)
{
    return sieve_lines(sieve, &(struct dialect){"#!", "=:" BLANKS, false, take_property}, text, out);
}

bool sieve_toml(struct sieve *sieve, const struct buf *text, struct buf *out)
{
    return sieve_lines(sieve, &(struct dialect){"#", "=", true, take_toml}, text, out);
}
