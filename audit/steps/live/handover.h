/* What command lines say about who the agent is. */
#pragma once

#include "policy/util/strv.h"

struct command_line {
    const char *const *argv;
    size_t argc;
};

/* The basename of what really runs: "codex" for `env node /usr/bin/codex exec`. */
const char *handover_program(struct command_line line);

/* Whether it is a program, such as npx, that is there only to start another one. */
bool handover_is_launcher(struct command_line line);

/* Whether the child is started with its parent's own arguments, as by `timeout 9 agent` or a wrapper. */
bool handover_passes_arguments(struct command_line parent, struct command_line child);
