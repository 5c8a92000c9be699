/* Job control. The supervisor shares the command's process group, and the shell watches the
 * supervisor. So it passes on signals meant for the command, and stops when the command stops. */
#pragma once

#include "tracer/task/task.h"

void jobs_signal_arrived(const struct task *task, int signal);
void jobs_process_stopped(struct task *task, int signal);

/* Acts on the supervisor's own signals, and may suspend it. Returns true while something is due. */
bool jobs_tick(struct tracer *tracer);
