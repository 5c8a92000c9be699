#include "policy/git/config.h"

#include "policy/util/text.h"

#include <ctype.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
#define BLANKS " \t\r"

struct reader {
    const char *at;
    struct buf section;    /* in lower case, with ".*" if it has a subsection */
    struct buf subsection; /* as written */
    git_setting_visitor *visit;
    void *context;
};

static void add_lower_case(struct buf *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        buf_add_char(out, (char)tolower((unsigned char)text[i]));
}

static bool read_header(struct reader *reader)
{
    const char *at = reader->at + 1;
    size_t length = strspn(at, NAME_CHARACTERS ".");
    buf_truncate(&reader->section, 0);
    buf_truncate(&reader->subsection, 0);
    add_lower_case(&reader->section, at, length);
    at += length;
    if (text_after(at, " \"")) {
        const char *start = at += 2;
        for (; *at && *at != '"' && *at != '\n'; at++)
            at += at[0] == '\\' && at[1] && at[1] != '\n';
        if (*at != '"')
            return false;
        buf_add_str(&reader->section, ".*");
        buf_add(&reader->subsection, start, (size_t)(at++ - start));
    }
    if (length == 0 || *at != ']')
        return false;
    reader->at = at + 1;
    return true;
}

/* The end of a value's last line, or NULL. A backslash continues the line, but not in a comment. */
static const char *find_value_end(const char *at)
{
    bool quoted = false;
    for (; *at && *at != '\n'; at++) {
        if (!quoted && (*at == '#' || *at == ';'))
            return strchrnul(at, '\n');
        quoted ^= *at == '"';
        if (*at == '\\' && (!*++at || !strchr("\n\\\"ntb", *at)))
            return NULL;
    }
    return quoted ? NULL : at;
}

static bool read_entry(struct reader *reader)
{
    size_t length = strspn(reader->at, NAME_CHARACTERS);
    const char *start = reader->at + length + strspn(reader->at + length, BLANKS);
    if (length == 0 || !strchr("=\n", *start))
        return false;
    start += *start == '=' ? 1 + strspn(start + 1, BLANKS) : 0;
    const char *end = find_value_end(start);
    if (!end)
        return false;
    AUTO_BUF struct buf key = {0};
    AUTO_BUF struct buf value = {0};
    buf_printf(&key, "%s.", buf_str(&reader->section));
    add_lower_case(&key, reader->at, length);
    buf_add(&value, start, (size_t)(end - start));
    reader->at = end;
    reader->visit(&(struct git_setting){key.data, buf_str(&reader->subsection), buf_str(&value)},
                  reader->context);
    return true;
}

bool git_config_visit(const char *text, size_t length, git_setting_visitor *visit, void *context)
{
    AUTO_BUF struct buf copy = {0};
    if (length > 0)
        buf_add(&copy, text, length);
    struct reader reader = {.at = text_after(buf_str(&copy), "\xEF\xBB\xBF") ?: buf_str(&copy),
                            .visit = visit,
                            .context = context};
    bool valid = strlen(buf_str(&copy)) == length;
    while (valid && *(reader.at += strspn(reader.at, BLANKS "\n"))) {
        if (*reader.at == '#' || *reader.at == ';')
            reader.at = strchrnul(reader.at, '\n');
        else
            valid = *reader.at == '[' ? read_header(&reader) : read_entry(&reader);
    }
    buf_free(&reader.section);
    buf_free(&reader.subsection);
    return valid;
}

void git_setting_value(const struct git_setting *setting, struct buf *out)
{
    size_t length = 0; /* without trailing blanks */
    bool quoted = false;
    buf_set(out, "");
    for (const char *at = setting->value; *at && (quoted || !strchr("#;", *at)); at++) {
        if (*at == '"')
            quoted = !quoted;
        else if (*at != '\\')
            buf_add_char(out, *at);
        else if (*++at != '\n')
            buf_add_char(out, (char)(*at == 'n' ? '\n' : *at == 't' ? '\t' : *at == 'b' ? '\b' : *at));
        if (quoted || !strchr(BLANKS, *at))
            length = out->length;
    }
    buf_truncate(out, length);
}
