/* One non-blocking socket, with what was read ahead from it and what it could not take yet. */
#pragma once

#include "policy/util/buf.h"
#include "tracer/gate/loop.h"
#include "tracer/gate/proto/http.h"

/* The most that is read at once, and so the most that waits in `output`. */
#define WIRE_CHUNK_SIZE ((size_t)256 * 1024)

/* Zeroed, it is closed. */
struct wire {
    struct watch *watch; /* NULL when closed */
    int fd;
    void (*wake)(void *context);
    void *context;
    char *scratch;

    struct buf input;
    struct buf output;
    size_t flushed; /* of `output` */
    uint64_t sent;
    uint64_t received;

    bool readable;
    bool writable;
    bool ended;  /* nothing more will arrive, though `input` may not be empty */
    bool reset;  /* it ended with an error */
    bool deaf;   /* a write failed; further output is dropped */
    bool hushed; /* wire_shutdown() took effect */
};

/* Takes over `fd`, also on failure. `scratch` has room for WIRE_CHUNK_SIZE bytes, and wires may share it. */
MUST_USE int wire_open(struct wire *wire, struct loop *loop, int fd, char *scratch, void (*wake)(void *),
                       void *context);

/* With `abort`, the peer sees a reset. */
void wire_close(struct wire *wire, bool abort);

/* Each function that returns bool tells whether it got anywhere, an end or an error included. */

/* Reads more into `input`. */
bool wire_fill(struct wire *wire);
struct span wire_input(const struct wire *wire);
void wire_consume(struct wire *wire, size_t length);

void wire_send(struct wire *wire, const void *bytes, size_t length);
bool wire_flush(struct wire *wire);

/* Sends the end of the stream, once `output` has gone. */
bool wire_shutdown(struct wire *wire);

/* Moves the next part of `body`. It reads only when `to` has no output waiting, so a slow receiver slows
 * the sender instead of filling memory. */
bool wire_pass(struct wire *from, struct wire *to, struct http_body *body);

/* Everything that will ever come from it has been consumed. */
static inline bool wire_exhausted(const struct wire *wire)
{
    return wire->ended && !wire->input.length;
}
