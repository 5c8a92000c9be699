/* Births and execs: what a new task inherits, and the rows that processes get in the record. */
#pragma once

#include "tracer/task/task.h"

/* Makes the launched child the session's first process. */
void process_start_first(struct task *task, char *const *argv);

/* Gives a new task what it inherits from `parent` under these clone flags. */
void process_inherit(struct task *child, struct task *parent, uint64_t flags);

/* The task now runs `path`. Takes the strings of `argv`. */
void process_replace(struct task *task, const char *path, struct strv *argv);

void process_report_end(const struct task *task, int wait_status);
void process_release(struct tracer *tracer, struct process *process);

/* The live process that forked this one, or NULL. */
const struct process *process_parent(const struct tracer *tracer, const struct process *process);
