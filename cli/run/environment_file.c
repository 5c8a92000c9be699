#include "cli/run/environment_file.h"

#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <ctype.h>
#include <fcntl.h>

#define FILE_SIZE_LIMIT (1 << 20)
#define BLANKS " \t"

bool variable_name_is_valid(const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!isalnum((unsigned char)name[i]) && !strchr("_.-", name[i]))
            return false;
    return length > 0;
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Cuts the value out of what follows the "=". NULL when a quote is not closed, or text follows it. */
static char *unquote(char *text)
{
    char *comment = text;
    text += strspn(text, BLANKS);
    if (*text != '"' && *text != '\'') {
        while (*comment && !(strchr(BLANKS, *comment) && comment[1] == '#'))
            comment++;
        *comment = '\0';
        return comment < text ? comment : trim(text);
    }
    char *kept = text + 1, *at = text + 1;
    for (; *at && *at != *text; at++) {
        if (*text == '"' && *at == '\\' && (at[1] == '"' || at[1] == '\\'))
            at++;
        *kept++ = *at;
    }
    if (!*at)
        return NULL;
    const char *after = trim(at + 1);
    *kept = '\0';
    return !*after || *after == '#' ? text + 1 : NULL;
}

static int read_line(char *line, struct strv *entries, struct error *err)
{
    if (!*line || *line == '#')
        return 0;
    char *rest = line + (text_after(line, "export ") || text_after(line, "export\t") ? strlen("export ") : 0);
    const char *name = trim(strsep(&rest, "="));
    if (!variable_name_is_valid(name, strlen(name)))
        return error_set(err, 0, "expected NAME or NAME=VALUE");
    const char *value = rest ? unquote(rest) : NULL;
    if (rest && !value)
        return error_set(err, 0, "the quotes around the value of %s do not match", name);
    strv_add_owned(entries, value ? xasprintf("%s=%s", name, value) : xstrdup(name));
    return 0;
}

/* A line ends with LF, CRLF, or CR alone. *rest becomes NULL after the last. */
static char *take_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    *rest = !*end ? NULL : end + (text_after(end, "\r\n") ? 2 : 1);
    *end = '\0';
    return line;
}

int environment_file_read(const char *path, struct strv *entries, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (file_read_at(AT_FDCWD, path, FILE_SIZE_LIMIT, &text) < 0)
        return error_set(err, errno, "cannot read %s", path);
    if (strlen(buf_str(&text)) != text.length)
        return error_set(err, 0, "%s holds NUL bytes; save it as UTF-8", path);
    char *rest = text.data + (text_after(buf_str(&text), "\xef\xbb\xbf") ? 3 : 0);
    for (unsigned number = 1; rest; number++)
        if (read_line(trim(take_line(&rest)), entries, err) < 0)
            return error_prefix(err, "%s:%u", path, number);
    return 0;
}
