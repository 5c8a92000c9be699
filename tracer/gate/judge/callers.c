#include "tracer/gate/judge/callers.h"

#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "tracer/gate/judge/socket_owner.h"

#include <fcntl.h>

/* As many as can wait to be accepted. */
#define WAITING_MAX SOMAXCONN

struct announcement {
    TAILQ_ENTRY(announcement) next;
    struct caller caller;
    int socket; /* -1 when there is no duplicate */
    int64_t time_ns;
};

void callers_init(struct callers *callers)
{
    *callers = (struct callers){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&callers->waiting);
}

void caller_free(struct caller *caller)
{
    free(caller->program);
    free(caller->ancestors);
}

static void forget(struct callers *callers, struct announcement *announcement)
{
    TAILQ_REMOVE(&callers->waiting, announcement, next);
    callers->count--;
    close_fd(&announcement->socket);
    caller_free(&announcement->caller);
    free(announcement);
}

static bool get_end(__typeof__(getsockname) *get, int socket, struct endpoint *out)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    *out = (struct endpoint){0};
    return get(socket, (struct sockaddr *)&address, &length) == 0 &&
           ip_from_sockaddr((struct sockaddr *)&address, &out->address, &out->port);
}

void callers_announce(struct callers *callers, struct caller caller, int socket)
{
    /* Some clients call connect() a second time to learn how the first went. No new connection follows, so
     * nothing would claim our duplicate of the socket, and it would keep the connection open after the
     * client's close(). */
    struct endpoint peer;
    if (get_end(getpeername, socket, &peer)) {
        caller_free(&caller);
        return;
    }
    struct announcement *announcement = xmalloc(sizeof *announcement);
    *announcement = (struct announcement){
        .caller = caller,
        .socket = fcntl(socket, F_DUPFD_CLOEXEC, 0),
        .time_ns = clock_steady_ns(),
    };
    pthread_mutex_lock(&callers->lock);
    if (callers->count == WAITING_MAX)
        forget(callers, TAILQ_FIRST(&callers->waiting));
    TAILQ_INSERT_TAIL(&callers->waiting, announcement, next);
    callers->count++;
    pthread_mutex_unlock(&callers->lock);
}

/* Connections are accepted in about the order of their announcements, so the search is short. */
static struct announcement *find_by_duplicate(struct callers *callers, const struct sockaddr_in *from,
                                              uint16_t gate_port)
{
    struct endpoint near = {0}, far = {.address = {AF_INET, {127, 0, 0, 1}}, .port = gate_port}, end;
    ip_from_sockaddr((const struct sockaddr *)from, &near.address, &near.port);
    for (struct announcement *each = TAILQ_FIRST(&callers->waiting); each; each = TAILQ_NEXT(each, next))
        if (get_end(getsockname, each->socket, &end) && endpoint_equal(&end, &near) &&
            get_end(getpeername, each->socket, &end) && endpoint_equal(&end, &far))
            return each;
    return NULL;
}

/* Container runtimes commonly forbid pidfd_getfd, and the tracer then has no duplicate to give. */
static struct announcement *find_by_inode(struct callers *callers, const struct sockaddr_in *from,
                                          uint16_t gate_port)
{
    uint64_t inode = 0;
    for (struct announcement *each = TAILQ_FIRST(&callers->waiting); each; each = TAILQ_NEXT(each, next)) {
        if (each->socket >= 0)
            continue;
        if (!inode && !(inode = socket_owner_find_inode(from, gate_port)))
            return NULL;
        if (each->caller.inode == inode)
            return each;
    }
    return NULL;
}

bool callers_claim(struct callers *callers, const struct sockaddr_in *from, uint16_t gate_port,
                   struct caller *out)
{
    pthread_mutex_lock(&callers->lock);
    struct announcement *match = find_by_duplicate(callers, from, gate_port);
    if (!match)
        match = find_by_inode(callers, from, gate_port);
    bool found = match != NULL;
    if (found) {
        *out = match->caller;
        match->caller = (struct caller){0};
        forget(callers, match);
    }
    pthread_mutex_unlock(&callers->lock);
    return found;
}

void callers_expire(struct callers *callers, int64_t before_ns)
{
    pthread_mutex_lock(&callers->lock);
    struct announcement *each = TAILQ_FIRST(&callers->waiting);
    while (each && each->time_ns < before_ns) {
        struct announcement *following = TAILQ_NEXT(each, next);
        forget(callers, each);
        each = following;
    }
    pthread_mutex_unlock(&callers->lock);
}
