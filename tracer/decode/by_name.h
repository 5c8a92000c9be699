/* Turning a call on a descriptor into its twin that takes a name, such as fchmod into fchmodat.
 *
 * In a process with threads, another thread could point the descriptor elsewhere after the verdict. The twin
 * acts on the name that was judged, so no thread has to be frozen. */
#pragma once

#include "tracer/task/task.h"

/* Offers BY_CALL_BY_NAME in the plan, if that is wanted and the twin would do the very same thing. */
void by_name_offer(struct task *task, const struct operand *operand);

/* Replaces the call with its twin. */
void by_name_prepare(struct task *task, const struct operand *operand);
