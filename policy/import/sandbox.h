/* A sandbox as sandbox-runtime builds it on Linux. Claude Code builds its own with that library. */
#pragma once

#include "policy/import/writer.h"

/* Paths are globs of ours that cover whole trees. Hosts are as srt writes them: "*.example.com:443". */
struct sandbox {
    const char *base; /* the glob that relative paths start from */

    struct strv hidden; /* no allowance reopens these */
    struct strv deny_read, allow_read, deny_write, allow_write;
    struct strv ask_read, ask_write;
    struct strv denied_hosts, asked_hosts, allowed_hosts, denied_addresses;
    struct strv denied_variables;
    struct buf file_rules, command_rules; /* these go first */
    const char *late_file_rules;          /* these follow the first rule that allows; may be NULL */

    bool writes_open; /* a path that no list names is writable */
    bool git_config_open, sockets_open, binding_open, nested;
    uint64_t search_depth;
};

/* Adds what the map's `filesystem`, `network` and `credentials` say, and its switches. Other keys are listed
 * as lost, but for the NULL-terminated `also_handled`. `settings` may be NULL. */
MUST_USE int sandbox_read(struct sandbox *sandbox, const struct yaml_value *settings,
                          const char *const *also_handled, struct import *import, struct error *err);

/* `where` is the place that is named for the differences that every sandbox has. */
void sandbox_write(const struct sandbox *sandbox, const struct yaml_value *where, struct import *import);

void sandbox_free(struct sandbox *sandbox);
#define AUTO_SANDBOX CLEANUP(sandbox_free)
