/* The gate: a proxy on loopback that judges destinations by name, for this session's processes only.
 * One port takes HTTP CONNECT, plain HTTP and SOCKS5.
 *
 * It has two halves. judge/ runs on a thread of the supervisor, and makes every decision. relay/ is a
 * confined process that reads and carries the bytes. messages.h says how they work together. */
#pragma once

#include "tracer/gate/lookup.h"
#include "tracer/gate/secret.h"
#include "tracer/gate/upstream.h"
#include "tracer/tracer.h"

struct gate;

/* Allowed connections that failed at an upstream proxy, or because the gate could not read them. Most clients
 * show only a status for those, so the user has to be told the reason. */
struct gate_failures {
    unsigned count;
    struct buf last_reason; /* untrusted text */
};

/* The callbacks run on the gate's thread. Those that are NULL are left out. */
struct gate_options {
    const struct policy *policy; /* the first; its current revision gives the verdicts */
    struct event_sink sink;
    struct approval_hook approval; /* a parked ticket is released by gate_answer() */
    struct upstream upstream;      /* borrowed, like the next two */
    struct secrets secrets;
    struct span roots;              /* PEM: what servers and an https:// proxy are verified against */
    struct gate_failures *failures; /* or NULL; read it after gate_stop() */
    bool audit_only;
    bool offline; /* --net none, which a refusal's advice must mention */

    /* Whether one of the session's processes listens on this loopback address. */
    bool (*owns_listener)(void *context, const struct ip_address *address, uint16_t port);
    void *listener_context;

    int timeout_ms;            /* for each of a request's head, a look-up and a connect; 0: ten seconds */
    lookup_function *resolver; /* NULL: lookup_system() */
};

/* What the options point to must outlive the gate. The relay starts at the first connection; or now, if
 * there are secrets or http_rules, because the command needs its CA. */
MUST_USE int gate_start(const struct gate_options *options, struct gate **out, struct error *err);

/* The certificate of the session's CA as PEM, or "" if TLS is ended for no host. */
const char *gate_certificate(const struct gate *gate);

/* It listens on 127.0.0.1 at this port. */
uint16_t gate_port(const struct gate *gate);
bool gate_is_target(const struct gate *gate, const struct request *request);

/* Any thread may call the next four. */

/* Announces that the socket is about to connect to the gate. Nobody else is served. */
void gate_expect(struct gate *gate, const struct socket_use *use);

/* For an allowed connection that would go around the gate. If the gate may have to read it or cut it, this
 * points `address` at the gate, which makes that connection in its place. */
bool gate_divert(struct gate *gate, const struct socket_use *use, struct sockaddr_storage *address);

void gate_answer(struct gate *gate, uint64_t ticket, bool proceed);

/* Call it when a rule with `after` has woken, before the call that woke it runs. From then on no byte leaves
 * through a connection that has not been judged again. Returns how often that has happened. */
uint64_t gate_awaken(struct gate *gate);

/* Briefly delivers what clients sent before they ended, records each connection's traffic, and frees the
 * gate. Returns -1 and the cause if the relay had ended before its time. NULL is ignored. */
int gate_stop(struct gate *gate, struct error *err);
