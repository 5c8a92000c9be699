/* Gets parked calls going again: those that wait for the tree lock, a freeze, the pinned area or an errand.
 */
#pragma once

#include <stdint.h>

struct tracer;

/* Makes a new attempt at each call whose wait is over. */
void parked_serve(struct tracer *tracer);

/* Deals with calls that sleep in the kernel while others wait for what they hold, and with finished errands.
 * Returns the time until it wants to be called again, or WAKE_NEVER. */
int64_t parked_tick(struct tracer *tracer);
