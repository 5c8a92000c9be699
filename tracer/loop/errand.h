/* Work for one call that could take long, done on a thread of its own while the call is parked. */
#pragma once

#include "policy/util/cleanup.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The first member of the errand's own structure. */
struct errand {
    void (*run)(struct errand *errand);
    void (*destroy)(struct errand *errand); /* on either thread */

    bool started;
    atomic_bool done;
    pthread_mutex_t lock; /* all zeroes is an unlocked one */
    bool abandoned;
};

/* Starts `run`, and wakes the loop when it is done. If no thread can be made, it runs here and now. */
void errand_start(struct errand *errand);

/* The call no longer needs the errand, which may be NULL, unstarted or running. Never waits for the file
 * system. */
void errand_release(struct errand *errand);

/* `run` may use what belongs to the session, such as its policy, only between these two. False means that
 * the errand is abandoned, and the session may be over. */
MUST_USE bool errand_enter(struct errand *errand);
void errand_leave(struct errand *errand);
