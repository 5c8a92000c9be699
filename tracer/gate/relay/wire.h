/* One non-blocking socket, with what was read ahead from it and what it could not take yet. It may carry TLS,
 * and TLS within that; its users then see only the innermost plain text. */
#pragma once

#include "policy/util/buf.h"
#include "tracer/gate/loop.h"
#include "tracer/gate/relay/cipher.h"

/* The most that is read at once, and so about the most that waits in `output`. */
#define WIRE_CHUNK_SIZE ((size_t)256 * 1024)

/* Who uses a wire. */
struct wire_owner {
    void *context;
    void (*wake)(void *context);
    bool (*may_send)(void *context); /* asked before each write; NULL: always */
};

/* Zeroed, it is closed. */
struct wire {
    struct watch *watch; /* NULL when closed */
    int fd;
    struct wire_owner owner;
    struct cipher *ciphers[2]; /* outermost first */
    size_t depth;

    struct buf input;
    struct buf output; /* as it goes into the socket */
    size_t flushed;    /* of `output` */
    uint64_t sent;
    uint64_t received;

    bool readable;
    bool writable;
    bool ended;   /* nothing more will arrive, though `input` may not be empty */
    bool reset;   /* it ended with an error */
    bool deaf;    /* a write failed; further output is dropped */
    bool parting; /* TLS has been told of the end */
    bool hushed;  /* wire_shutdown() took effect */
};

/* Takes over `fd`, also on failure. */
MUST_USE int wire_open(struct wire *wire, struct loop *loop, int fd, struct wire_owner owner);

/* With `abort`, the peer sees a reset. */
void wire_close(struct wire *wire, bool abort);

/* Takes over the cipher, and starts its handshake with what is in `input`. wire_fill() drives the rest. */
void wire_add_cipher(struct wire *wire, struct cipher *cipher);

/* These are about the innermost cipher. The failure is NULL while the handshake can still succeed. */
bool wire_is_secured(const struct wire *wire);
const char *wire_handshake_failure(const struct wire *wire);

/* Each function that returns bool tells whether it got anywhere, an end or an error included. */

/* Reads more into `input`. */
bool wire_fill(struct wire *wire);
struct span wire_input(const struct wire *wire);
void wire_consume(struct wire *wire, size_t length);

/* Gives the next bytes without copying them, where it can. They last until the next call on any wire, which
 * must be wire_used() with the number that were dealt with; wire_send() may come between. */
bool wire_peek(struct wire *wire, struct span *bytes);
void wire_used(struct wire *wire, struct span bytes, size_t used);

void wire_send(struct wire *wire, const void *bytes, size_t length);
bool wire_flush(struct wire *wire);

/* Sends the end of the stream, once `output` has gone. */
bool wire_shutdown(struct wire *wire);

/* Everything that will ever come from it has been consumed. */
static inline bool wire_exhausted(const struct wire *wire)
{
    return wire->ended && !wire->input.length;
}
