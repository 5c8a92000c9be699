/* Files of variables, as --env @FILE reads them. */
#pragma once

#include "policy/util/error.h"
#include "policy/util/strv.h"

/* Whether the first `length` bytes can name a variable. */
bool variable_name_is_valid(const char *name, size_t length);

/* Adds each NAME=VALUE or bare NAME line. Blank lines, comments, a leading `export` and quotes around a
 * value are dropped; nothing is expanded. Errors name the line, and never quote it: it may hold a secret. */
MUST_USE int environment_file_read(const char *path, struct strv *entries, struct error *err);
