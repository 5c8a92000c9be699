/* The supervisor's half of the gate: what it knows of each client, and what its parts share. All of it runs
 * on the gate's thread, and reads no byte of a connection.
 *
 * Each question of the relay (see tracer/gate/messages.h) starts a chain of steps that ends in one answer:
 *
 *     DIAL     dial.c: judge, ask, resolve  ->  reach.c: connect, and hand the socket over
 *     HELLO    hello.c: judge the server name, and decide whether TLS is ended
 *     REQUEST  request.c: judge the method and path, and choose the secrets
 *
 * Beside these, review.c judges every open way again when a rule with `after` wakes. */
#pragma once

#include "policy/util/map.h"
#include "tracer/gate/judge/callers.h"
#include "tracer/gate/judge/link.h"
#include "tracer/gate/judge/mailbox.h"
#include "tracer/gate/judge/sites.h"

#include <semaphore.h>

struct client;
struct judgement;

struct gate {
    struct gate_options options;
    struct sites sites;
    struct link link;
    int listener;
    uint16_t port;
    pthread_t thread;
    struct loop *loop;
    struct watch *listener_watch, *mailbox_watch, *sweep;
    struct mailbox *mailbox;
    struct callers callers;
    LIST_HEAD(, client) clients;
    struct map by_id;
    struct map waiting;   /* ticket -> struct wait */
    uint64_t last_number; /* of a client or a ticket */
    sem_t started;        /* posted when the relay is ready, or will never be */
    bool stopping;
    struct error failure; /* the link's, when the stop began */
};

/* The way to one destination. */
struct way {
    struct endpoint destination;             /* as the client named it, and as it is judged */
    struct endpoint site;                    /* whose requests it carries; see sites_find() */
    struct endpoint next_hop;                /* the destination, where connect_redirects leads, or a proxy */
    struct endpoint onward;                  /* what a proxy is asked for */
    const struct proxy *proxy;               /* or NULL */
    const struct connect_redirect *redirect; /* or NULL */
    struct address_list addresses;           /* of the next hop */
    size_t attempts;
    int first_error;
    bool plain;    /* it is for plain HTTP */
    bool cleared;  /* the policy has had its last word */
    bool approved; /* a person said yes */
    bool own_peer;
    bool open;        /* the relay has the server's socket */
    bool has_carried; /* a request */
    bool ends_tls;    /* the relay verifies the server as `site` before it passes on a request */

    int64_t seq;               /* its row, or 0 */
    const char *rule_name;     /* under which it was let through */
    struct ip_address address; /* for which it was; family 0 if only the name was judged */
    uint64_t awakenings;       /* the count before it was last judged */
    uint64_t stand_ins;        /* in the head of a request that waits for this way */
    uint64_t sighted;          /* the stand-ins that have a row already */
};

/* The last HTTP request. */
struct exchange {
    struct endpoint site;
    char *method, *target; /* NULL before the first */
    int64_t seq;
    const char *rule_name;
    bool live; /* it is ruled, and the client may still be sending under it */
    struct message answer;
};

/* Something that another thread answers: a look-up or an approval. `letter` is NULL after a time-out. */
typedef void letter_function(struct client *client, const struct letter *letter);

struct wait {
    struct client *client;
    uint64_t ticket; /* 0: none */
    bool asks_person;
    letter_function *then;
};

struct client {
    LIST_ENTRY(client) siblings;
    struct gate *gate;
    uint64_t id;
    struct caller caller;
    struct way way;
    struct exchange exchange;
    char hello_name[HOST_SIZE];

    bool has_question; /* the relay waits for an answer */
    struct wait step, review;
    int64_t review_seq;    /* the row that `review` asks about */
    uint64_t spared_count; /* the awakening that its current call caused itself, or 0 */
    struct watch *deadline;
    void (*on_deadline)(struct client *client);
    int attempt; /* a socket that is connecting, or -1 */
    struct watch *attempt_watch;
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

static inline bool client_is_direct(const struct client *client)
{
    return client->caller.destination.port != 0;
}

/* client.c */

/* Takes over `fd` and the caller's contents. A NULL caller is a stranger, who is turned away. */
void client_open(struct gate *gate, int fd, const struct caller *caller);
void client_close(struct client *client);

/* Acts on a message from the relay, and on a letter from another thread. */
void client_take_message(struct gate *gate, const struct message *message);
void client_take_letter(struct gate *gate, const struct letter *letter);

/* These fill in the message's `id`. The last two end the client's question. */
void client_tell(const struct client *client, struct message message);
void client_reply(struct client *client, struct message answer);
void client_refuse(struct client *client, enum http_status status, int code, const char *reason);

/* Calls `then` after that time, unless this is called again first. With NULL it only cancels. */
void client_set_deadline(struct client *client, void (*then)(struct client *), int timeout_ms);

void client_look_up(struct client *client, const char *host, letter_function *then);

/* Puts the row `seq` to a person. `then` gets a letter whose code is 0 for yes, perhaps at once. */
void wait_for_approval(struct wait *wait, const struct event *event, int64_t seq, letter_function *then);
void wait_cancel(struct wait *wait);

/* The steps that other files enter. */
void dial_begin(struct client *client, const struct endpoint *destination, bool plain, uint64_t stand_ins);
void dial_fail(struct client *client, int code, const char *reason);
void reach_begin(struct client *client);
void reach_abandon(struct client *client);
void hello_judge(struct client *client, const char *name, bool malformed);
void request_judge(struct client *client, const struct message *question);
void request_note_status(struct client *client, int status);

/* Records each of these stand-ins that is not for `site`, once for each way. `code` is the rows' result. */
void request_note_stand_ins(struct client *client, const struct endpoint *site, uint64_t stand_ins, int code);

/* review.c */

/* The client's call goes ahead under this verdict, which may wake rules. */
void review_let_through(struct client *client, const struct verdict *verdict);

/* Judges the way again, if a rule has woken since it last was. False when it is cut for that. */
bool review_client(struct client *client);
void review_all(struct gate *gate);
