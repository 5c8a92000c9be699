/* Reading a settings file through a copy that has only its harmless keys.
 *
 * The open becomes a memfd_create, and the supervisor fills that file before the task goes on. The copy has
 * no path, so this works inside any nested sandbox, and the real file is never opened for the task. */
#pragma once

#include "tracer/task/task.h"

/* If the request is for such a file, adds it to the plan and returns true. Unless rules are only audited,
 * the plan for an open with these flags is then complete. */
bool copy_plan(struct task *task, const struct request *request, uint64_t flags);
