/* A thread that serves the supervisor's control socket, one request at a time. See cli/control/protocol.h. */
#pragma once

#include "cli/control/protocol.h"

struct server;

/* Both run on the server's thread. */
struct server_handlers {
    void *context;

    /* Appends the answer. `peer` is the process that connected. */
    int (*request)(void *context, const struct ucred *peer, const char *request, struct buf *answer,
                   struct error *err);

    /* Unless NULL, called before each wait. Returns the longest wait in milliseconds, or -1 for no limit. */
    int (*tick)(void *context);
};

MUST_USE int server_start(const struct control_address *address, const struct server_handlers *handlers,
                          struct server **out, struct error *err);

/* Makes the thread call `tick` again; from any thread. */
void server_wake(struct server *server);

/* Ends the thread and frees the server, which may be NULL. */
void server_stop(struct server *server);
