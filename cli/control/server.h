/* A thread that serves the supervisor's control socket, one request at a time. See cli/control/protocol.h. */
#pragma once

#include "cli/control/protocol.h"

struct server;

/* Both run on the server's thread, or a request on the one that called server_hold(); never two at once. */
struct server_handlers {
    void *context;

    /* Appends the answer. `peer` is the process that connected. */
    int (*request)(void *context, const struct ucred *peer, const char *request, struct buf *answer,
                   struct error *err);

    /* Called before each wait. Returns the longest wait in milliseconds, or -1 for no limit. */
    int (*tick)(void *context);
};

MUST_USE int server_start(const struct control_address *address, const struct server_handlers *handlers,
                          struct server **out, struct error *err);

/* Makes the thread call `tick` again; from any thread. */
void server_wake(struct server *server);

/* For a supervisor that is about to stop itself. server_hold() waits until no request is half served, keeps
 * the thread from taking another, and returns a descriptor that is readable while one waits. Until
 * server_release(), the caller serves those itself. With a NULL server they do nothing, and it is -1. */
int server_hold(struct server *server);
void server_serve_waiting(struct server *server);
void server_release(struct server *server);

/* Ends the thread and frees the server, which may be NULL. */
void server_stop(struct server *server);
