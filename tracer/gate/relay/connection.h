/* One client's connection, and what the parts of the relay share. The relay has one thread.
 *
 * A connection is always in one stage. Whenever something happens to it, its stage function is called
 * until it can get no further:
 *
 *     request.c  ->  chain.c  ->  tunnel.c  ->  intercept.c
 *     read where     get past     carry bytes   end TLS
 *     to, and ask    a proxy          |             |
 *         ^             |             v             v
 *         '-------  forward.c: one HTTP request and its response
 *
 * Any stage can end in refusal.c, which explains a failure in the client's protocol. */
#pragma once

#include "policy/util/map.h"
#include "tracer/gate/channel.h"
#include "tracer/gate/relay/passage.h"
#include "tracer/gate/upstream.h"

#include <stdatomic.h>
#include <sys/queue.h>

struct connection;

enum next {
    NEXT_WAIT,  /* until a socket, the supervisor or the deadline has news */
    NEXT_AGAIN, /* progress was made, or the stage changed */
    NEXT_CLOSE,
    NEXT_ABORT, /* close with a reset, so that a stream that was cut short does not look complete */
};

typedef enum next stage_function(struct connection *connection);

/* Takes over the answer's descriptor. */
typedef enum next answer_function(struct connection *connection, const struct message *answer);

enum protocol {
    PROTOCOL_PLAIN, /* HTTP requests to a proxy */
    PROTOCOL_CONNECT,
    PROTOCOL_SOCKS,
    PROTOCOL_DIRECT,    /* unknown: the client believes that it has reached the server */
    PROTOCOL_TUNNELLED, /* HTTP requests inside one of the last three */
};

struct relay {
    struct loop *loop;
    struct channel *channel;
    struct upstream upstream;
    struct needles stand_ins; /* each with its secret as the replacement */
    struct needles secrets;   /* and the other way round */
    int timeout_ms;
    LIST_HEAD(, connection) connections;
    struct map by_id;
    const _Atomic uint64_t *awakenings; /* see MESSAGE_RELEASE */
    uint64_t released;
};

/* The way to one destination, which the supervisor has opened. */
struct way {
    struct endpoint destination; /* as the client named it */
    struct endpoint next_hop;    /* the destination, where connect_redirects leads, or a proxy */
    struct endpoint onward;      /* what a proxy is asked for */
    const struct proxy *proxy;   /* or NULL */
    unsigned flags;              /* of enum way_flag */
    bool established;
    bool paused;
    bool scrubbed;                   /* a server that may know a secret has been sent a request */
    uint64_t reported_traffic;       /* see connection_report_traffic() */
    char failure[2 * ENDPOINT_SIZE]; /* why the server's TLS failed, for the client's first request; or "" */
};

/* One HTTP request and its response. */
struct exchange {
    size_t head_length; /* the head stays in the client's input until it may be sent */
    bool has_body;
    bool responding; /* the final response's head has been passed on */
    bool bodiless;   /* HEAD */
    bool upgrade;
    bool persistent;
    bool reused;         /* the server's connection has carried an earlier exchange */
    bool carries_secret; /* so its response must be one that can be scrubbed */
    bool wants_status;
};

struct connection {
    LIST_ENTRY(connection) siblings;
    struct relay *relay;
    uint64_t id;
    struct wire client;
    struct wire server;
    struct passage outward, inward;
    stage_function *stage;
    enum protocol protocol;
    struct way way;
    struct exchange exchange;
    bool opening_seen; /* a tunnel's first bytes have been checked */

    struct watch *deadline;
    bool expired;
    struct watch *turn;
    struct watch *lull; /* fires when `inward` has kept bytes back for long enough */

    answer_function *on_answer; /* NULL unless a question to the supervisor is open */
    bool asking;                /* the supervisor has put it to a person */
};

/* connection.c */

/* Acts on a message that has an `id`, and takes over its descriptor. */
void connection_deliver(struct relay *relay, const struct message *message);
void connection_close(struct connection *connection, bool abort);

/* Lets the connection go on, soon. */
void connection_wake(struct connection *connection);

/* Changes the stage, and sets its deadline (0: none). */
enum next connection_enter(struct connection *connection, stage_function *stage, int timeout_ms);
int connection_timeout(const struct connection *connection);

/* These fill in the message's `id`. After a question, the connection waits for `on_answer` to be called. */
void connection_tell(const struct connection *connection, struct message message);
enum next connection_ask(struct connection *connection, struct message question, answer_function *on_answer);

/* Takes over a socket that is connected to the next hop. */
MUST_USE int connection_attach_server(struct connection *connection, int fd);

/* Each moves the next part of its passage, and tells whether it got anywhere. */
bool connection_move_outward(struct connection *connection);
bool connection_move_inward(struct connection *connection);

void connection_report_traffic(struct connection *connection, bool last);

/* Reports the traffic, closes the server's side and forgets the way. */
void connection_end_way(struct connection *connection, bool abort);

/* The client has sent bytes that the relay has yet to pass to a server that is there. */
bool connection_has_undelivered(const struct connection *connection);

/* The stages that other files enter. */
enum next request_begin(struct connection *connection);
enum next request_dial(struct connection *connection, const struct endpoint *destination);
enum next request_begin_tunnelled(struct connection *connection);
enum next request_next(struct connection *connection);
enum next chain_begin(struct connection *connection);
enum next tunnel_begin(struct connection *connection);
enum next intercept_begin(struct connection *connection, const struct endpoint *site);
enum next forward_begin(struct connection *connection);
