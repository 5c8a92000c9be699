#include "cli/control/server.h"

#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/thread.h"

#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/time.h>

enum {
    REQUEST_LIMIT = 1 << 20,
    CLIENT_TIMEOUT_SECONDS = 5,
    ACCEPT_RETRY_MS = 100,
};

struct server {
    struct server_handlers handlers;
    int listener;
    int wakeup;
    atomic_bool stopping;
    pthread_t thread;
    pthread_mutex_t busy; /* held while a handler runs */
};

static void serve_client(const struct server *server, int fd)
{
    struct timeval limit = {.tv_sec = CLIENT_TIMEOUT_SECONDS};
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    AUTO_BUF struct buf request = {0};
    if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 ||
        fd_read_all(fd, REQUEST_LIMIT, &request) < 0)
        return;

    struct error err;
    AUTO_BUF struct buf reply = {0};
    buf_add_char(&reply, CONTROL_OK);
    if (server->handlers.request(server->handlers.context, &peer, buf_str(&request), &reply, &err) < 0) {
        buf_truncate(&reply, 0);
        buf_printf(&reply, "%c%s", CONTROL_FAILED, err.message);
    }
    send(fd, reply.data, reply.length, MSG_NOSIGNAL);
}

/* Returns false when a client waits that cannot be taken. */
static bool serve_next(const struct server *server)
{
    AUTO_CLOSE int client = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
    if (client >= 0)
        serve_client(server, client);
    return client >= 0 || errno == EAGAIN;
}

static void *serve(void *argument)
{
    struct server *server = argument;
    struct pollfd waits[] = {{.fd = server->wakeup, .events = POLLIN},
                             {.fd = server->listener, .events = POLLIN}};
    while (!server->stopping) {
        pthread_mutex_lock(&server->busy);
        bool served = !waits[1].revents || serve_next(server);
        int timeout = server->handlers.tick(server->handlers.context);
        pthread_mutex_unlock(&server->busy);
        /* Out of descriptors: the listener stays readable, so pause rather than spin. */
        eventfd_t count = 0;
        if (poll(waits, served ? COUNT_OF(waits) : 1, served ? timeout : ACCEPT_RETRY_MS) > 0 &&
            waits[0].revents)
            eventfd_read(server->wakeup, &count);
    }
    return NULL;
}

int server_start(const struct control_address *address, const struct server_handlers *handlers,
                 struct server **out, struct error *err)
{
    AUTO_CLOSE int wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (wakeup < 0 || listener < 0 ||
        bind(listener, (const struct sockaddr *)&address->name, address->length) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return error_set(err, errno, "cannot listen");

    AUTO_FREE struct server *server = xcalloc(1, sizeof *server);
    server->handlers = *handlers;
    server->listener = listener;
    server->wakeup = wakeup;
    pthread_mutex_init(&server->busy, NULL);
    if (thread_start(&server->thread, serve, server, err) < 0)
        return -1;
    take_fd(&listener);
    take_fd(&wakeup);
    *out = TAKE(server);
    return 0;
}

void server_wake(struct server *server)
{
    eventfd_write(server->wakeup, 1);
}

int server_hold(struct server *server)
{
    if (!server)
        return -1;
    pthread_mutex_lock(&server->busy);
    return server->listener;
}

void server_serve_waiting(struct server *server)
{
    if (server)
        serve_next(server);
}

void server_release(struct server *server)
{
    if (!server)
        return;
    pthread_mutex_unlock(&server->busy);
    server_wake(server);
}

void server_stop(struct server *server)
{
    if (!server)
        return;
    server->stopping = true;
    server_wake(server);
    pthread_join(server->thread, NULL);
    close_fd(&server->listener);
    close_fd(&server->wakeup);
    free(server);
}
