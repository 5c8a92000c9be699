/* Tells which process made a connection to the gate. Any thread may call these.
 *
 * A duplicate of each announced socket is kept until its connection is accepted. So the address that it
 * connects from cannot pass to a stranger meanwhile, and no secret has to travel in the proxy's URL. */
#pragma once

#include "policy/event.h"

#include <netinet/in.h>
#include <pthread.h>
#include <sys/queue.h>

struct caller {
    uint64_t process_id;
    int pid;
    char *program; /* owned; may be NULL */
};

struct callers {
    pthread_mutex_t lock;
    TAILQ_HEAD(, announcement) waiting; /* oldest first */
    size_t count;
};

void callers_init(struct callers *callers);
void callers_announce(struct callers *callers, const struct event *event, int socket);

/* Gives the caller whose socket is connected from `from` to 127.0.0.1 at `gate_port`, and forgets it. */
bool callers_claim(struct callers *callers, const struct sockaddr_in *from, uint16_t gate_port,
                   struct caller *out);

/* Forgets what was announced before this time of the steady clock, and never connected. */
void callers_expire(struct callers *callers, int64_t before_ns);
