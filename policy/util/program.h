/* Runs a program to its end and keeps what it prints. Not for the tracer's thread while a command runs. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <stdbool.h>

#define PROGRAM_SELF "/proc/self/exe"

struct program_call {
    const char *path;
    const char *const *argv;
    char *const *environment; /* NULL: the caller's */
    const char *directory;    /* NULL: the caller's */
    size_t limit;             /* on the output, in bytes */
    bool takes_errors;        /* stderr goes into the output too, rather than to the caller's */
};

/* Replaces `out` with the output, and returns the exit status as a shell gives it. The program gets no input.
 * Returns -1 when it cannot be run, or with EFBIG when it prints more than the limit. */
MUST_USE int program_run(const struct program_call *call, struct buf *out, struct error *err);

/* The exit code, or 128 plus the signal. */
int status_of_wait(int wait_status);
