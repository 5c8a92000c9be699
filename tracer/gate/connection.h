/* One client's connection, and what the parts of the gate share. All of it runs on the gate's thread.
 *
 * A connection is always in one stage. Whenever something happens to it, its stage function is called
 * until it can get no further:
 *
 *     request.c      dial.c, reach.c, chain.c       tunnel.c or forward.c
 *     read who to    judge, ask, resolve, connect   carry the bytes; forward.c then returns to the start
 *
 * Any stage can end in refusal.c, which explains a failure in the client's protocol. */
#pragma once

#include "policy/policy.h"
#include "policy/util/map.h"
#include "tracer/gate/callers.h"
#include "tracer/gate/gate.h"
#include "tracer/gate/mailbox.h"
#include "tracer/gate/wire.h"

struct connection;

enum next {
    NEXT_WAIT,  /* until a socket, a letter or the deadline has news */
    NEXT_AGAIN, /* progress was made, or the stage changed */
    NEXT_CLOSE,
    NEXT_ABORT, /* close with a reset, so that a stream that was cut short does not look complete */
};

typedef enum next stage_function(struct connection *connection);

enum protocol {
    PROTOCOL_PLAIN,
    PROTOCOL_CONNECT,
    PROTOCOL_SOCKS
};

struct gate {
    struct gate_options options;
    int listener;
    uint16_t port;
    pthread_t thread;
    struct loop *loop;
    struct watch *listener_watch;
    struct watch *mailbox_watch;
    struct watch *sweep;
    struct mailbox *mailbox;
    struct callers callers;
    LIST_HEAD(, connection) connections;
    struct map waiting; /* ticket -> connection */
    uint64_t last_ticket;
    int64_t stop_deadline_ns; /* 0 until gate_stop() */
    char *scratch;
};

/* The way to one destination. */
struct way {
    struct endpoint destination;             /* as the client named it, and as it is judged */
    struct endpoint next_hop;                /* the destination, where connect_redirects leads, or a proxy */
    struct endpoint onward;                  /* what a proxy is asked for */
    const struct proxy *proxy;               /* or NULL */
    const struct connect_redirect *redirect; /* or NULL */
    struct address_list addresses;           /* of the next hop */
    size_t attempts;
    int first_error;
    bool cleared;  /* the policy has had its last word */
    bool approved; /* a person said yes */
    bool own_peer;
    bool established;
    int64_t seq;               /* its row, or 0 */
    uint64_t recorded_traffic; /* see way_record_traffic() */
};

/* The unix socket that is the next hop, or NULL. */
static inline const char *way_socket_path(const struct way *way)
{
    return way->redirect ? way->redirect->to_unix : NULL;
}

/* What a message puts before the next hop's name. */
static inline const char *way_hop_role(const struct way *way)
{
    return way->proxy ? "the upstream proxy " : "";
}

/* One plain HTTP request and its response. */
struct exchange {
    size_t head_length; /* the head stays in the client's input until there is a server for it */
    struct http_body request_body;
    struct http_body response_body;
    bool responding; /* the final response's head has been passed on */
    bool bodiless;   /* HEAD */
    bool upgrade;
    bool persistent;
    bool reused; /* the server's connection has carried an earlier exchange */
};

struct connection {
    LIST_ENTRY(connection) siblings;
    struct gate *gate;
    struct caller caller;
    struct wire client;
    struct wire server;
    stage_function *stage;
    enum protocol protocol;
    struct way way;
    struct exchange exchange;
    bool hello_seen; /* a tunnel's first bytes have been checked */

    struct watch *deadline;
    bool expired;
    struct watch *turn;

    uint64_t ticket; /* of the letter that it waits for, or 0 */
    bool asking;     /* that letter is an approval */
    int letter_code;
};

/* connection.c */

/* Takes over `fd` and the caller's contents. A NULL caller is a stranger, who is turned away. */
void connection_open(struct gate *gate, int fd, const struct caller *caller);
void connection_close(struct connection *connection, bool abort);

/* Changes the stage, and sets its deadline (0: none). */
enum next connection_enter(struct connection *connection, stage_function *stage, int timeout_ms);
int connection_timeout(const struct connection *connection);

/* Takes a ticket; the stage sees `ticket` return to 0 when the letter has come. */
uint64_t connection_await(struct connection *connection);
void connection_stop_waiting(struct connection *connection);
void connection_deliver(struct gate *gate, const struct letter *letter);

/* Takes over a socket that is connecting to the next hop. */
MUST_USE int connection_attach_server(struct connection *connection, int fd);

/* Records the traffic, closes the server's side and forgets the way. */
void connection_end_way(struct connection *connection, bool abort);

/* The client has sent bytes that the gate has yet to pass to a server that is there. */
bool connection_has_undelivered(const struct connection *connection);

/* The stages that other files enter. */
enum next request_begin(struct connection *connection);
enum next request_next(struct connection *connection);
enum next dial_begin(struct connection *connection, const struct endpoint *destination);
enum next dial_fail(struct connection *connection, int code, const char *reason);
enum next reach_begin(struct connection *connection);
enum next reach_established(struct connection *connection);
enum next chain_begin(struct connection *connection);
enum next tunnel_begin(struct connection *connection);
enum next forward_begin(struct connection *connection);
