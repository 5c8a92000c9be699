#include "cli/run/headless/text.h"

#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <fcntl.h>

char *task_text_trim(const char *text)
{
    char *copy = xstrdup(text_after(text, "\xef\xbb\xbf") ?: text), *end = copy;
    for (const char *at = copy; *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            *end++ = (char)(*at == '\r' ? '\n' : *at);
    while (end > copy && strchr(" \t\n", end[-1]))
        end--;
    *end = '\0';
    return copy;
}

static int fail_too_long(struct error *err)
{
    return error_set(err, 0, "a task holds at most %d KiB; have it name a file for the rest",
                     TASK_TEXT_LIMIT / 1024);
}

int task_text_read_file(const char *path, char **out, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if ((text_equal(path, "-") ? fd_read_all(STDIN_FILENO, TASK_TEXT_LIMIT, &text)
                               : file_read_at(AT_FDCWD, path, TASK_TEXT_LIMIT, &text)) < 0)
        return errno == EFBIG ? fail_too_long(err) : error_set(err, errno, "cannot read %s", path);
    if (strlen(buf_str(&text)) != text.length)
        return error_set(err, 0, "%s holds a NUL byte; save it as UTF-8 text", path);
    *out = task_text_trim(buf_str(&text));
    return 0;
}

int task_text_read(const char *value, char **out, struct error *err)
{
    if (strlen(value) > TASK_TEXT_LIMIT)
        return fail_too_long(err);
    if (value[0] != '@')
        *out = task_text_trim(value);
    else if (task_text_read_file(value + 1, out, err) < 0)
        return -1;
    return (*out)[0] ? 0 : error_set(err, 0, "the task is empty");
}
