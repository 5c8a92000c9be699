/* A run with --tasks, --judge, --commit or --push: a batch of sessions, and the process that leads them.
 *
 *     leader ----> the task's session: agent, checks, [review], agent again ...
 *        |                                               |
 *        +-------> the judge's session <-----------------+
 *        +-------> the commit's session: git and the repository's hooks
 *        +-------> git push, outside every session
 *
 * Each session is a child process, since a process has one tracer. The leader runs no tracer, and never runs
 * anything that an agent could have written. */
#pragma once

#include "cli/run/assignment.h"
#include "cli/run/headless/result.h"

extern const struct cli_option batch_options[];

bool batch_is_wanted(const struct arguments *arguments);

/* Returns the exit status of the run. */
int batch_run(const struct arguments *arguments, session_function *run_session,
              const struct result_file *result);
