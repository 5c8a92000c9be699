/* Runs the session's commands: the main one, its checks, and further attempts. */
#pragma once

#include "cli/run/run.h"

struct check_result {
    const char *command;
    unsigned attempt;
    int status; /* as a shell gives it; -1 when the check did not start */
    bool timed_out;
};

/* How the session's commands went. */
struct attempts_result {
    const char *cause;  /* one word; docs/reference/json.md lists them */
    struct buf message; /* more about the cause, masked; may be empty */
    int status;         /* the run's exit status */
    bool started;       /* run->outcome.wait_status is the main command's */
    unsigned attempts;
    unsigned leftovers;
    struct check_result *checks;
    size_t check_count;
};

/* Needs run->tracer and a complete run->launch. Says on stderr why the session ended, unless the command
 * simply did. */
void attempts_run(struct run *run, struct attempts_result *result);

void attempts_result_free(struct attempts_result *result);
