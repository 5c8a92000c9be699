/* Joins the tracer, which serves copies of settings files, with the code that makes them. */
#pragma once

#include "policy/policy.h"

/* For `make_copy` of struct tracer_options. */
bool settings_make_copy(const char *kind, const char *path, struct buf *out);

/* The same under --audit-only, where the real file is read: a read that may give a secret away must not be
 * recorded as that of a copy. */
bool settings_make_whole_copy(const char *kind, const char *path, struct buf *out);

/* For --fast, under which no read stops and so no copy can be served. Appends the files that are the same as
 * their copies, for the kernel to open. Returns -1 and the reason if a tool needs a copy that differs. */
MUST_USE int settings_without_copies(const struct policy *policy, struct strv *readable, struct error *why);
