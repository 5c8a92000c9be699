/* Which sockets belong to the session, so that its processes can always reach each other. */
#pragma once

#include "policy/request.h"
#include "policy/util/map.h"
#include "tracer/path/object.h"

struct tracer;

/* A set that forgets its oldest members, so that a busy session's memory stays bounded. */
struct recent_set {
    struct map young, old;
};

struct peers {
    struct recent_set servers; /* sockets that were bound or listen, and their files */
    struct recent_set clients; /* datagram sockets, which may get answers */
};

void peers_add_socket(struct tracer *tracer, uint64_t inode, bool server);
void peers_add_file(struct tracer *tracer, const struct identity *file);

/* Whether what is sent to the loopback address arrives at a socket of the session; from any thread. */
bool peers_own_port(struct tracer *tracer, const struct ip_address *address, uint16_t port, bool datagram);
bool peers_own_file(struct tracer *tracer, const struct identity *file);

/* `name` is "@" and the abstract name, with "@" for each NUL; `type` is SOCK_STREAM or another. */
bool peers_own_name(struct tracer *tracer, const char *name, int type);

/* Whether the socket lives in a network namespace that is not the supervisor's. */
bool socket_is_isolated(int socket);

void peers_free(struct peers *peers);
