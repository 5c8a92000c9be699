/* Whether the kernel would refuse a call anyway.
 *
 * Python tries to write __pycache__ beside every module in /usr/share, and does well without. The policy
 * denies that too, but the denial changes nothing, so it should alarm nobody. The answer only labels a
 * denial and never lets a call run, so nothing needs to hold it. */
#pragma once

#include "policy/request.h"

#include <sys/types.h>

/* For a request of the task `tid`. False when in doubt. */
bool permission_is_lacking(pid_t tid, const struct request *request);
