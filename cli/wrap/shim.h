/* Shims: small scripts that stand where an agent's command is looked for, and start it supervised. */
#pragma once

#include "policy/util/error.h"

#include <stdbool.h>

/* Whether the file is a shim itself, rather than a symlink to one or anything else. */
bool shim_is(const char *path);

/* Whether the shim at `path` is just what shim_write() would make, and so calls this agenttrace. */
bool shim_is_current(const char *path);

/* Writes a shim at `path`, replacing what is there in one step. */
MUST_USE int shim_write(const char *path, struct error *err);

/* The program that the shim at `path` stands for: the one moved aside, else the first of its name
 * on PATH that is no shim. NULL when there is none. The caller frees it. */
char *shim_real_program(const char *path);
