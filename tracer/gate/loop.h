/* The event loop, for one thread. It hides libevent, whose `struct event` clashes with the record's. */
#pragma once

#include "policy/util/cleanup.h"

#include <stdbool.h>

struct loop;
struct watch;

enum readiness {
    READY_TO_READ = 1,
    READY_TO_WRITE = 2
};

/* `ready` is a set of enum readiness; 0 for a timer. The handler may free its watch. */
typedef void watch_handler(void *context, unsigned ready);

/* NULL when the process is out of descriptors. */
MUST_USE struct loop *loop_new(void);
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);
void loop_free(struct loop *loop);

/* Edge-triggered: the handler runs again only after a call on `fd` has met EAGAIN. NULL on failure. */
MUST_USE struct watch *watch_descriptor(struct loop *loop, int fd, watch_handler *handler, void *context);

/* The same for input alone, so that the peer's reading wakes nobody. */
MUST_USE struct watch *watch_input(struct loop *loop, int fd, watch_handler *handler, void *context);

/* A timer fires once for each watch_arm(), after the descriptors that are ready have had their turn. */
MUST_USE struct watch *watch_timer(struct loop *loop, watch_handler *handler, void *context);
void watch_arm(struct watch *timer, int milliseconds);
void watch_disarm(struct watch *timer);

/* NULL is ignored. Free a descriptor's watch before closing it. */
void watch_free(struct watch *watch);
