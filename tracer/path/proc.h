/* Paths below /proc/PID: whose they are, and which of them are closed. */
#pragma once

#include "policy/request.h"
#include "policy/util/buf.h"
#include "tracer/path/object.h"

struct task;

/* The text that "self" or "thread-self" has for the task in the procfs whose root is `proc`. */
bool proc_self_name(const struct task *task, const struct object *proc, bool thread, struct buf *text);

/* Why the task may not touch the host path `name`, if it may not. When the name comes from a
 * nested procfs, its pid is first replaced with the host's. `self` is the task's own pid in that procfs, or 0
 * if unknown: the task may have entered a further pid namespace since the procfs was mounted. */
enum refusal proc_path_refusal(const struct task *task, struct buf *name, bool nested, pid_t self);

/* Why no task may write to or change the host path. */
enum refusal proc_path_write_refusal(const struct task *task, const char *name);

/* Whether the path is below /proc/PID of a task that shares this one's descriptors. */
bool proc_path_is_shared(const struct task *task, const char *name);

/* The process whose memory this file is, or 0. */
pid_t proc_memory_owner(const char *name);

/* Whether a procfs has a process's memory under this last component. */
bool proc_may_be_memory(const char *name);
