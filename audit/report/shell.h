/* What a command line says about shells. */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>

struct shell_call {
    bool is_shell;
    bool reads_startup_files; /* a login or interactive shell */
    bool reads_stdin;         /* it was given neither a script nor a file */
    const char *script;       /* the argument of -c, or NULL */
};

struct shell_call shell_call_parse(const char *const *argv, size_t argc);

/* Appends the script without the wrapping that an agent puts around the command that it chose.
 * Returns whether there was any. */
bool shell_script_unwrap(const char *script, struct buf *out);

/* Whether the script pipes a download into an interpreter, or has one run it by substitution. */
bool shell_script_runs_download(const char *script);

bool shell_is_downloader(const char *name);
