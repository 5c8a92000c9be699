/* The relay's confinement. It parses hostile bytes next to keys, so if it is ever taken over, it should have
 * nothing but the sockets that the supervisor gave it. */
#pragma once

#include "policy/util/error.h"

/* First of all: hides the process's memory, and drops the descriptors that it inherited. */
void cell_enter(void);

/* For good: no capabilities, no file, no new socket, no signal, and no new code or process. */
MUST_USE int cell_lock(struct error *err);
