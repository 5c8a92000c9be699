/* Putting shims in place and taking them away. Each step tells the user what it did, on stdout. */
#pragma once

#include "policy/util/error.h"
#include "policy/util/strv.h"

/* The shims that were installed, by absolute path. A file in the data directory remembers them, so that
 * one that an update overwrote, or that PATH no longer reaches, is still known. */
MUST_USE int wrap_list_load(struct strv *shims, struct error *err);

/* Where shims go without --dir or --in-place. The caller frees it. */
MUST_USE char *wrap_default_directory(void);

/* These keep `shims` and that file up to date. */
MUST_USE int wrap_in_directory(struct strv *shims, const char *name, const char *directory,
                               struct error *err);
MUST_USE int wrap_in_place(struct strv *shims, const char *name, struct error *err);
MUST_USE int wrap_remove(struct strv *shims, const char *path, struct error *err);

/* Why the shim at `path` does not do its job, or NULL when it does. The caller frees it. */
char *wrap_problem(const char *path);

/* Prints "NAME: TEXT" for the shim at `path`. */
void wrap_tell(const char *path, const char *format, ...) PRINTF_LIKE(2, 3);
