#include "tracer/gate/callers.h"

#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"

#include <fcntl.h>

/* As many as can wait to be accepted. */
#define WAITING_MAX SOMAXCONN

struct announcement {
    TAILQ_ENTRY(announcement) next;
    struct caller caller;
    int socket;
    int64_t time_ns;
};

void callers_init(struct callers *callers)
{
    *callers = (struct callers){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&callers->waiting);
}

static void forget(struct callers *callers, struct announcement *announcement)
{
    TAILQ_REMOVE(&callers->waiting, announcement, next);
    callers->count--;
    close(announcement->socket);
    free(announcement->caller.program);
    free(announcement);
}

static bool get_end(int (*get)(int, __SOCKADDR_ARG, socklen_t *), int socket, struct endpoint *out)
{
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    *out = (struct endpoint){0};
    return get(socket, (struct sockaddr *)&address, &length) == 0 &&
           ip_from_sockaddr((struct sockaddr *)&address, &out->address, &out->port);
}

void callers_announce(struct callers *callers, const struct event *event, int socket)
{
    /* Some clients call connect() again to learn how the first call went. A duplicate that nobody claims
     * would keep their close() from taking effect. */
    struct endpoint peer;
    if (get_end(getpeername, socket, &peer))
        return;
    int copy = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return;
    const char *program = event->request.program;
    struct announcement *announcement = xmalloc(sizeof *announcement);
    *announcement = (struct announcement){
        .caller = {event->process_id, event->pid, program ? xstrdup(program) : NULL},
        .socket = copy,
        .time_ns = clock_steady_ns(),
    };
    pthread_mutex_lock(&callers->lock);
    if (callers->count == WAITING_MAX)
        forget(callers, TAILQ_FIRST(&callers->waiting));
    TAILQ_INSERT_TAIL(&callers->waiting, announcement, next);
    callers->count++;
    pthread_mutex_unlock(&callers->lock);
}

bool callers_claim(struct callers *callers, const struct sockaddr_in *from, uint16_t gate_port,
                   struct caller *out)
{
    struct endpoint near = {0}, far = {.address = {AF_INET, {127, 0, 0, 1}}, .port = gate_port}, end;
    ip_from_sockaddr((const struct sockaddr *)from, &near.address, &near.port);

    /* Connections are accepted in about the order of their announcements, so the search is short. */
    struct announcement *each;
    pthread_mutex_lock(&callers->lock);
    TAILQ_FOREACH (each, &callers->waiting, next)
        if (get_end(getsockname, each->socket, &end) && endpoint_equal(&end, &near) &&
            get_end(getpeername, each->socket, &end) && endpoint_equal(&end, &far))
            break;
    bool found = each != NULL;
    if (found) {
        *out = each->caller;
        each->caller.program = NULL;
        forget(callers, each);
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
