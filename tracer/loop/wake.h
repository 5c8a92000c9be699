/* The supervisor's signals and its timer. The loop sleeps in waitpid, which only a signal can end.
 * A signal that comes just before the sleep would be missed, so each one also starts a repeating timer. */
#pragma once

#include "policy/util/clock.h"
#include "policy/util/error.h"

#include <stdbool.h>

#define WAKE_FAST_NS (2 * NS_PER_MS)
#define WAKE_SLOW_NS (50 * NS_PER_MS)
#define WAKE_NEVER INT64_MAX

/* Call on the tracer's thread. */
MUST_USE int wake_init(struct error *err);
void wake_free(void);

/* In a forked child: puts back the dispositions and the mask that the supervisor was started with. */
void wake_restore(void);

/* Whether a signal or the timer came since the last call. */
bool wake_take(void);

enum signal_source {
    SOURCE_NONE,
    SOURCE_PROCESS,
    SOURCE_TERMINAL
};

/* Where the signal came from, if it came since the last call. */
enum signal_source wake_take_signal(int signal);

/* Sets the timer's period, which may be WAKE_NEVER. */
void wake_every(int64_t period_ns);

/* Makes the period at most this. */
void wake_within(int64_t period_ns);
void wake_soon(void);

/* Wakes the loop, from any thread. */
void wake_now(void);
