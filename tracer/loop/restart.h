/* A traced task is woken even by signals that it ignores, and by PTRACE_INTERRUPT. Most calls then
 * restart by themselves. A few fail with EINTR, which the program would never see untraced. */
#pragma once

#include "tracer/task/task.h"

/* At a signal or interrupt stop: has such a call restart, unless a signal handler runs. */
void restart_if_interrupted(struct task *task);

/* At an interrupt stop: has a read of /dev/zero or of random bytes start again. The interrupt may have cut it
 * short, and dd takes a short block for a whole one. */
void restart_endless_read(struct task *task, const struct registers *now);

/* At a syscall stop of a restarted call, which is followed so that its time-out still expires. */
void restart_follow(struct task *task);
