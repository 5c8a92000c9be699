/* One non-blocking socket, with what was read ahead from it and what it could not take yet. */
#pragma once

#include "policy/util/buf.h"
#include "tracer/gate/loop.h"
#include "tracer/gate/proto/http.h"

/* The most that is read at once, and so the most that waits in `output`. */
#define LINK_CHUNK_SIZE ((size_t)256 * 1024)

/* Zeroed, it is closed. */
struct link {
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
    bool ended;  /* nothing more will arrive, though `input` may hold something */
    bool reset;  /* it ended with an error */
    bool deaf;   /* a write failed; further output is dropped */
    bool hushed; /* link_shutdown() took effect */
};

/* Takes over `fd`, also on failure. `scratch` holds LINK_CHUNK_SIZE bytes, and links may share it. */
MUST_USE int link_open(struct link *link, struct loop *loop, int fd, char *scratch, void (*wake)(void *),
                       void *context);

/* With `abort`, the peer sees a reset. */
void link_close(struct link *link, bool abort);

/* Each function that returns bool tells whether it got anywhere, an end or an error included. */

/* Reads more into `input`. */
bool link_fill(struct link *link);
struct span link_input(const struct link *link);
void link_consume(struct link *link, size_t length);

void link_send(struct link *link, const void *bytes, size_t length);
bool link_flush(struct link *link);

/* Sends the end of the stream, once `output` has gone. */
bool link_shutdown(struct link *link);

/* Moves the next part of `body`. It reads only when `to` has no output waiting, so a slow receiver slows
 * the sender instead of filling memory. */
bool link_pass(struct link *from, struct link *to, struct http_body *body);

/* Everything that will ever come from it has been consumed. */
static inline bool link_exhausted(const struct link *link)
{
    return link->ended && !link->input.length;
}
