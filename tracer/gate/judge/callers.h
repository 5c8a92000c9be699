/* Tells which process made a connection to the gate. Any thread may call these.
 *
 * A duplicate of each announced socket is kept until its connection is accepted. So the address that it
 * connects from cannot pass to a stranger meanwhile, and no secret has to travel in the proxy's URL. */
#pragma once

#include "policy/util/address.h"

#include <netinet/in.h>
#include <pthread.h>
#include <sys/queue.h>

struct caller {
    uint64_t process_id;
    int pid;
    char *program;   /* owned; may be NULL */
    char *ancestors; /* the same; as in struct request */
    uint64_t inode;  /* of its socket */

    /* For a direct connection that the tracer has judged, and sent to the gate instead. */
    struct endpoint destination; /* port 0 for any other */
    int64_t seq;
    const char *rule_name;
    uint64_t awakenings;
};

struct callers {
    pthread_mutex_t lock;
    TAILQ_HEAD(, announcement) waiting; /* oldest first */
    size_t count;
};

void callers_init(struct callers *callers);

/* Takes over the caller's contents. */
void callers_announce(struct callers *callers, struct caller caller, int socket);

/* Gives the caller whose socket is connected from `from` to 127.0.0.1 at `gate_port`, and forgets it. */
bool callers_claim(struct callers *callers, const struct sockaddr_in *from, uint16_t gate_port,
                   struct caller *out);

/* Forgets what was announced before this time of the steady clock, and never connected. */
void callers_expire(struct callers *callers, int64_t before_ns);

void caller_free(struct caller *caller);
