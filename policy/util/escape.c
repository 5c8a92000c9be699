#include "policy/util/escape.h"

#include "policy/util/utf8.h"

#include <stdarg.h>
#include <string.h>

/* Controls, and the characters that break a line, reorder it or hide in it. */
static bool is_hidden(uint32_t code)
{
    return !utf8_is_visible(code) || code == 0x61c || code == 0x200b || (code >= 0x2060 && code <= 0x2065);
}

/* How one format writes the three kinds of character that it cannot copy. */
struct format {
    const char *specials; /* printable ASCII */
    void (*special)(struct buf *out, char c);
    void (*hidden)(struct buf *out, uint32_t code);
    const char *invalid; /* a printf format for the byte */
};

static void escape(struct buf *out, const char *text, const struct format *format)
{
    uint64_t specials[2] = {0};
    for (const char *c = format->specials; c && *c; c++)
        specials[*c >> 6] |= UINT64_C(1) << (*c & 63);

    for (const char *at = text ? text : "";;) {
        const char *plain = at;
        for (unsigned char c; (c = *at) >= ' ' && c < 0x7f && !(specials[c >> 6] >> (c & 63) & 1);)
            at++;
        buf_add(out, plain, at - plain);
        if (!*at)
            return;
        const char *start = at;
        uint32_t code = utf8_take(&at);
        if (utf8_is_stray(code))
            buf_printf(out, format->invalid ? format->invalid : "\\x%02x", code - UTF8_STRAY);
        else if (is_hidden(code))
            format->hidden(out, code);
        else if (code < 0x80)
            format->special(out, *start);
        else
            buf_add(out, start, at - start);
    }
}

static void show_hidden(struct buf *out, uint32_t code)
{
    if (code == '\n' || code == '\t' || code == '\r')
        buf_add_str(out, code == '\n' ? "\\n" : code == '\t' ? "\\t" : "\\r");
    else
        buf_printf(out, code < 0x80 ? "\\x%02x" : "\\u%04x", code);
}

static void add_backslashed(struct buf *out, char c)
{
    buf_add(out, (char[]){'\\', c}, 2);
}

void escape_terminal(struct buf *out, const char *text)
{
    escape(out, text, &(struct format){.hidden = show_hidden});
}

void escape_line(struct buf *out, const char *format, ...)
{
    AUTO_FREE char *text = NULL;
    va_list args;
    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        abort();
    va_end(args);
    escape_terminal(out, text);
    buf_add_char(out, '\n');
}

static void show_hidden_but_layout(struct buf *out, uint32_t code)
{
    if (code == '\n' || code == '\t')
        buf_add_char(out, (char)code);
    else
        show_hidden(out, code);
}

void escape_terminal_lines(struct buf *out, const char *text)
{
    escape(out, text, &(struct format){.hidden = show_hidden_but_layout});
}

static void json_hidden(struct buf *out, uint32_t code)
{
    if (code == '\n' || code == '\t' || code == '\r')
        show_hidden(out, code);
    else
        buf_printf(out, "\\u%04x", code);
}

static void json_special(struct buf *out, char c)
{
    if (c == '<')
        json_hidden(out, '<');
    else
        add_backslashed(out, c);
}

void escape_json(struct buf *out, const char *text)
{
    if (!text) {
        buf_add_str(out, "null");
        return;
    }
    buf_add_char(out, '"');
    escape(out, text, &(struct format){"\"\\<", json_special, json_hidden, "\\\\x%02x"});
    buf_add_char(out, '"');
}

static void add_doubled(struct buf *out, char c)
{
    buf_add(out, (char[]){c, c}, 2);
}

void escape_csv(struct buf *out, const char *text)
{
    if (!text)
        return;
    bool quoted = strpbrk(text, ",;\"");
    char first = text[strspn(text, " ")];
    if (quoted)
        buf_add_char(out, '"');
    if (first && strchr("=+-@", first))
        buf_add_char(out, '\'');
    escape(out, text, &(struct format){"\"", add_doubled, show_hidden, NULL});
    if (quoted)
        buf_add_char(out, '"');
}

static void markdown_special(struct buf *out, char c)
{
    if (strchr("&<>", c))
        buf_add_str(out, c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;");
    else
        add_backslashed(out, c);
    /* Forges find mentions and bare links after they undo escapes; an empty comment splits the text. */
    if (c == '@')
        buf_add_str(out, "<!-- -->");
}

void escape_markdown(struct buf *out, const char *text)
{
    AUTO_BUF struct buf escaped = {0};
    escape(&escaped, text, &(struct format){"\\`*_[]<>&|~#!$@", markdown_special, show_hidden, NULL});
    for (const char *start = buf_str(&escaped), *at = start; *at; at++) {
        if (strncmp(at, "://", 3) == 0 || (at - start >= 3 && strncasecmp(at - 3, "www.", 4) == 0))
            buf_add_str(out, "<!-- -->");
        buf_add_char(out, *at);
    }
}

void escape_markdown_code(struct buf *out, const char *text, bool in_table)
{
    AUTO_BUF struct buf shown = {0};
    escape(&shown, text, &(struct format){in_table ? "|" : "", add_backslashed, show_hidden, NULL});
    size_t longest = 0;
    for (const char *at = buf_str(&shown); (at = strchr(at, '`'));) {
        size_t run = strspn(at, "`");
        longest = run > longest ? run : longest;
        at += run;
    }
    for (size_t i = 0; i <= longest; i++)
        buf_add_char(out, '`');
    buf_printf(out, longest ? " %s " : "%s", shown.length ? shown.data : " ");
    for (size_t i = 0; i <= longest; i++)
        buf_add_char(out, '`');
}

static bool is_printable(const char *text)
{
    while (*text)
        if (is_hidden(utf8_take(&text)))
            return false;
    return true;
}

/* As bytes, because a shell's \u depends on the locale. */
static void shell_hidden(struct buf *out, uint32_t code)
{
    if (code < 0x80)
        show_hidden(out, code);
    else if (code < 0x800)
        buf_printf(out, "\\x%02x\\x%02x", 0xc0 | code >> 6, 0x80 | (code & 63));
    else
        buf_printf(out, "\\x%02x\\x%02x\\x%02x", 0xe0 | code >> 12, 0x80 | (code >> 6 & 63),
                   0x80 | (code & 63));
}

static void shell_quote(struct buf *out, char c)
{
    buf_printf(out, "'\\%c'", c);
}

void escape_shell(struct buf *out, const char *text)
{
    static const char bare[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:,./@%";
    if (text && *text && !text[strspn(text, bare)]) {
        buf_add_str(out, text);
        return;
    }
    if (!text || is_printable(text)) {
        buf_add_char(out, '\'');
        escape(out, text, &(struct format){"'", shell_quote, shell_hidden, NULL});
    } else {
        buf_add_str(out, "$'");
        escape(out, text, &(struct format){"'\\", add_backslashed, shell_hidden, NULL});
    }
    buf_add_char(out, '\'');
}

void escape_shell_words(struct buf *out, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i)
            buf_add_char(out, ' ');
        escape_shell(out, words[i]);
    }
}

void escape_shell_packed(struct buf *out, const struct buf *words)
{
    for (size_t at = 0; at < words->length; at += strlen(words->data + at) + 1) {
        if (at)
            buf_add_char(out, ' ');
        escape_shell(out, words->data + at);
    }
}

size_t utf8_decode(const char *text, uint32_t *code)
{
    const char *end = text;
    *code = utf8_take(&end);
    return utf8_is_stray(*code) ? 0 : (size_t)(end - text);
}
