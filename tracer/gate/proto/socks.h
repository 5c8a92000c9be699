/* SOCKS5 messages (RFC 1928 and 1929), as a server and as a client. */
#pragma once

#include "policy/util/address.h"
#include "policy/util/buf.h"
#include "tracer/gate/proto/parse.h"

#define SOCKS_VERSION 5
#define SOCKS_CONNECT 1
#define SOCKS_PASSWORD_VERSION 1

enum socks_method {
    SOCKS_ANONYMOUS = 0,
    SOCKS_PASSWORD = 2,
    SOCKS_NO_METHOD = 0xff
};

enum socks_status {
    SOCKS_SUCCEEDED = 0,
    SOCKS_FAILED = 1,
    SOCKS_NOT_ALLOWED = 2,
    SOCKS_NETWORK_UNREACHABLE = 3,
    SOCKS_HOST_UNREACHABLE = 4,
    SOCKS_REFUSED = 5,
    SOCKS_TIMED_OUT = 6,
    SOCKS_BAD_COMMAND = 7,
    SOCKS_BAD_ADDRESS = 8,
};

/* A request or a reply, which have one shape. */
struct socks_message {
    size_t length;
    uint8_t code;             /* a command, or an enum socks_status */
    struct endpoint endpoint; /* its port is 0 when it is no valid destination */
};

/* Gives the greeting's length, and whether the client can do without authentication. */
enum parse_result socks_parse_greeting(struct span text, size_t *length, bool *anonymous);
enum parse_result socks_parse_message(struct span text, struct socks_message *message);

void socks_add_message(struct buf *out, uint8_t code, const struct endpoint *endpoint);

/* SOCKS4a, which the gate speaks only to an upstream proxy. A reply's second byte is its status. */
#define SOCKS4_REPLY_SIZE 8
#define SOCKS4_GRANTED 90
void socks4_add_request(struct buf *out, const struct endpoint *endpoint, const char *user);
