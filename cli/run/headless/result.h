/* --result: how the run ended, as JSON for a script. */
#pragma once

#include "audit/record/session_info.h"
#include "cli/run/headless/attempts.h"

/* Where the result will go. It is fixed before the command starts, so that the session cannot steer the
 * write elsewhere with a symlink. `struct result_file f = {.fd = -1}` is none. */
struct result_file {
    int fd; /* the file's directory, or the stream itself when `name` is NULL */
    char *name;
};

struct result {
    const struct run *run;
    const struct attempts_result *attempts;
    const struct session_totals *totals; /* NULL when no session was recorded */
    const char *database;
    int64_t denials; /* as the summary counts them; -1 when not known */
    bool fail_on_met;
};

MUST_USE int result_file_open(const char *path, struct result_file *file, struct error *err);
MUST_USE int result_file_write(const struct result_file *file, const struct result *result,
                               struct error *err);

/* The same with a text of the caller's. */
MUST_USE int result_file_put(const struct result_file *file, const struct buf *text, struct error *err);
void result_file_close(struct result_file *file);
