/* What the two halves of the gate say to each other.
 *
 * The relay is the gate's own process. It reads all that clients and servers send, so the supervisor trusts
 * none of its messages: it checks each, makes every decision, opens every connection and writes every row.
 *
 *     supervisor                                   relay
 *     accepts a client             CLIENT  ->
 *                                  <-  DIAL        has read where the client wants to go
 *     judges, resolves, connects   SERVER  ->
 *                                  <-  HELLO       has seen a TLS server name that needs a decision
 *                                  ANSWER  ->
 *                                  <-  REQUEST     has read an HTTP request's head
 *                                  ANSWER  ->
 *                                  <-  CLOSED
 *
 * DIAL, HELLO and REQUEST are questions. A client has one at a time, and REFUSAL can answer each. */
#pragma once

#include <stdint.h>

/* The relay's argv[0], and the descriptor on which it finds the supervisor. */
#define RELAY_NAME "agenttrace-gate"
#define RELAY_CHANNEL_FD 3

/* A set of secrets is a mask of their positions. */
#define SECRETS_MAX 64

/* A field that a type's comment does not name is unused. */
enum message_type {
    /* To the relay, at its start. */
    MESSAGE_PROXY,  /* code: WAY_TUNNEL_PROXY or WAY_PLAIN_PROXY; text: its URL */
    MESSAGE_SECRET, /* text: the value, the stand-in */
    MESSAGE_NAME,   /* text: a domain glob or an address for which the CA may sign */
    MESSAGE_ROOTS,  /* fd: the certificates that the user trusts, as PEM */
    MESSAGE_START,  /* code: the time-out in ms; fd, first: the shared count of MESSAGE_RELEASE, its value */

    /* To the relay. All but the last two have an `id`. */
    MESSAGE_CLIENT,  /* fd; code: enum client_kind; text: a direct client's destination */
    MESSAGE_SERVER,  /* fd; code: of enum way_flag; text: the next hop, what a proxy is asked for */
    MESSAGE_ANSWER,  /* code: of enum answer_flag; first: the secrets to swap; text: the site, a header to add
                      */
    MESSAGE_REFUSAL, /* code: enum http_status; first: an errno value; text: the explanation */
    MESSAGE_ASKING,  /* a person is being asked, so a client that hangs up should be closed */
    MESSAGE_PAUSE,   /* send the server nothing until RESUME */
    MESSAGE_RESUME,
    MESSAGE_CUT,
    /* Shared memory counts how often rules with `after` have woken. While it is ahead of the last RELEASE,
     * the relay sends servers nothing. first: the count for which each open way has been judged again. */
    MESSAGE_RELEASE,
    MESSAGE_STOP,

    /* From the relay. */
    MESSAGE_READY, /* code: 0, and text: the CA's certificate or ""; or 1, and text: why it cannot run */
    MESSAGE_DIAL,  /* code: whether it is for plain HTTP; first: the stand-ins in the head; text: where to */
    MESSAGE_HELLO, /* code: whether it is malformed; text: the server name, or "" */
    MESSAGE_REQUEST,  /* code: of enum request_flag; first: the stand-ins in its fields; second: those in the
                       * whole head; text: the method, the judged path, Host, why rules cannot judge it */
    MESSAGE_STATUS,   /* code: that of the response to the last REQUEST */
    MESSAGE_SIGHTING, /* first: the stand-ins in a body or a tunnel */
    MESSAGE_RESULT,   /* code: 0 or an errno value; text: the reason, or "" */
    MESSAGE_TRAFFIC,  /* first: bytes sent; second: bytes received; code: whether the way has ended */
    MESSAGE_CLOSED,
};

enum client_kind {
    CLIENT_OF_PROXY,
    CLIENT_DIRECT, /* it connected to a server, and the tracer sent it here */
    CLIENT_STRANGER,
};

enum way_flag {
    WAY_TUNNEL_PROXY = 1 << 0,
    WAY_PLAIN_PROXY = 1 << 1,
    WAY_ASKS_HELLO = 1 << 2, /* about every hello, not only one that names another server */
    WAY_MAY_READ = 1 << 3,   /* a tunnel that starts like an HTTP request is read as one */
    WAY_MUST_READ = 1 << 4,  /* and so is any other that does not start like TLS */
};

enum request_flag {
    REQUEST_HAS_CREDENTIALS = 1 << 0,
};

enum answer_flag {
    ANSWER_ENDS_TLS = 1 << 0,
    ANSWER_KEEPS_HOST = 1 << 1, /* otherwise the site replaces the Host field */
    ANSWER_RULED = 1 << 2,      /* http_rules name the site */
    ANSWER_SCRUBS = 1 << 3,     /* the site may know a secret */
    ANSWER_WANTS_STATUS = 1 << 4,
};

enum http_status {
    HTTP_SWITCHING_PROTOCOLS = 101,
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_PROXY_AUTHENTICATION_REQUIRED = 407,
    HTTP_REQUEST_TIMEOUT = 408,
    HTTP_UPGRADE_REQUIRED = 426,
    HTTP_HEAD_TOO_LARGE = 431,
    HTTP_NOT_IMPLEMENTED = 501,
    HTTP_BAD_GATEWAY = 502,
    HTTP_UNAVAILABLE = 503,
    HTTP_GATEWAY_TIMEOUT = 504,
};

#define MESSAGE_TEXTS 4
#define MESSAGE_TEXT_MAX 32768UL /* a longer text is cut */

struct message {
    enum message_type type;
    int code;
    uint64_t id; /* of the client */
    uint64_t first, second;
    const char *text[MESSAGE_TEXTS]; /* NULL is sent as "" */
    int fd;                          /* 0: none */
};
