/* Reads the text of a git config. It knows a strict subset of git's syntax. */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>

enum {
    GIT_CONFIG_MAX = 1 << 20 /* bytes */
};

struct git_setting {
    const char *key;        /* in lower case, with "*" for a subsection: "remote.*.url" */
    const char *subsection; /* as written, or "" */
    const char *value;      /* as written, with its quotes and comment */
};

typedef void git_setting_visitor(const struct git_setting *setting, void *context);

/* Visits the settings in order. Stops and returns false at the first thing that it does not understand. */
bool git_config_visit(const char *text, size_t length, git_setting_visitor *visit, void *context);

/* Replaces `out` with the value as git reads it: no quotes, escapes, comment or trailing blanks. */
void git_setting_value(const struct git_setting *setting, struct buf *out);
