/* The gate: a proxy on loopback that judges destinations by name, for this session's processes only.
 * One port takes HTTP CONNECT, plain HTTP and SOCKS5. It runs on a thread of its own. */
#pragma once

#include "tracer/gate/lookup.h"
#include "tracer/gate/upstream.h"
#include "tracer/tracer.h"

struct gate;

/* The callbacks run on the gate's thread. Those that are NULL are left out. */
struct gate_options {
    const struct policy *policy;
    struct event_sink sink;
    struct approval_hook approval; /* a parked ticket is released by gate_answer() */
    struct upstream upstream;      /* borrowed */
    bool audit_only;
    bool offline; /* --net none, which a refusal's advice must mention */

    /* Whether one of the session's processes listens on this loopback address. */
    bool (*owns_listener)(void *context, const struct ip_address *address, uint16_t port);
    void *listener_context;

    int timeout_ms;            /* for each of a request's head, a look-up and a connect; 0: ten seconds */
    lookup_function *resolver; /* NULL: lookup_system() */
};

/* What the options point to must outlive the gate. */
MUST_USE int gate_start(const struct gate_options *options, struct gate **out, struct error *err);

/* It listens on 127.0.0.1 at this port. */
uint16_t gate_port(const struct gate *gate);
bool gate_is_target(const struct gate *gate, const struct request *request);

/* Announces that `socket`, which the process of `event` has open, is about to connect to the gate. Nobody
 * else is served. With a `socket` of -1 the connection is looked for among that process's descriptors.
 * Any thread may call this and the next. */
void gate_expect(struct gate *gate, const struct event *event, int socket);
void gate_answer(struct gate *gate, uint64_t ticket, bool proceed);

/* Briefly delivers what clients sent before they ended, records each connection's traffic, and frees the
 * gate. NULL is ignored. */
void gate_stop(struct gate *gate);
