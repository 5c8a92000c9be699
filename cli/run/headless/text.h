/* Text that is handed to an agent as one argument: a task, or a judge's criteria. The caller frees *out. */
#pragma once

#include "policy/util/error.h"

enum {
    /* The kernel takes 128 KiB in one argument, and a retry adds a check's command and output. */
    TASK_TEXT_LIMIT = 112 * 1024,
};

/* From an option's value: the text itself, @FILE, or @- for stdin. An empty text is an error. */
MUST_USE int task_text_read(const char *value, char **out, struct error *err);

/* A file's text, which may be empty. "-" is stdin. */
MUST_USE int task_text_read_file(const char *path, char **out, struct error *err);

/* A copy without a byte order mark or space at its end, and with plain line breaks. */
MUST_USE char *task_text_trim(const char *text);
