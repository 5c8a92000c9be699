/* Which sockets belong to the session, so that its processes can always reach each other. */
#pragma once

#include "policy/request.h"
#include "policy/util/map.h"
#include "tracer/path/object.h"

struct tracer;

/* A set of named members that forgets the oldest, so that a busy session's memory stays bounded. */
struct recent_set {
    struct map young, old;
};

struct peers {
    struct recent_set servers;  /* sockets that were bound or listen, and their files */
    struct recent_set clients;  /* datagram sockets, which may get answers */
    struct recent_set bindings; /* sockets whose bind was allowed, and succeeded */
};

void peers_add_socket(struct tracer *tracer, uint64_t inode, bool server);
void peers_add_file(struct tracer *tracer, const struct identity *file);

/* `name` is a unix socket's path or "@name" as it was judged, and "" for an IP socket. On the tracer's thread
 * only. What is found lasts until the next of these calls, and is NULL for a socket that was not added. */
void peers_add_binding(struct tracer *tracer, uint64_t inode, const char *name);
const char *peers_find_binding(struct tracer *tracer, uint64_t inode);

/* Whether what is sent to the loopback address arrives at a socket of the session; from any thread. */
bool peers_own_port(struct tracer *tracer, const struct ip_address *address, uint16_t port, bool datagram);
bool peers_own_file(struct tracer *tracer, const struct identity *file);

/* `name` is "@" and the abstract name, with "@" for each NUL; `type` is the sender's. When that is
 * unknown, 0, the sockets of every type at the name must be the session's. */
bool peers_own_name(struct tracer *tracer, const char *name, int type);

/* Whether the socket lives in a network namespace that is not the supervisor's. */
bool socket_is_isolated(int socket);

void peers_free(struct peers *peers);

/* Asks the kernel which socket a packet to the address would reach. Returns its inode, or 0. */
uint64_t peers_find_receiver(const struct ip_address *address, uint16_t port, bool datagram);
