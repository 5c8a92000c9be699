#include "tracer/gate/relay/wire.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define READ_AHEAD_SIZE ((size_t)16 * 1024)

static char scratch[WIRE_CHUNK_SIZE];

static void on_ready(void *context, unsigned ready)
{
    struct wire *wire = context;
    wire->readable |= (ready & READY_TO_READ) != 0;
    wire->writable |= (ready & READY_TO_WRITE) != 0;
    wire->owner.wake(wire->owner.context);
}

int wire_open(struct wire *wire, struct loop *loop, int fd, struct wire_owner owner)
{
    *wire = (struct wire){.fd = fd, .owner = owner, .writable = true};
    /* The sender has chosen how to cut its data; keeping a piece back again would only add delay. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    wire->watch = watch_descriptor(loop, fd, on_ready, wire);
    if (!wire->watch)
        close_fd(&fd);
    return wire->watch ? 0 : -1;
}

void wire_close(struct wire *wire, bool abort)
{
    if (!wire->watch)
        return;
    watch_free(wire->watch);
    if (abort)
        setsockopt(wire->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(wire->fd);
    while (wire->depth)
        cipher_free(wire->ciphers[--wire->depth]);
    buf_free(&wire->input);
    buf_free(&wire->output);
    *wire = (struct wire){0};
}

/* Returns how many bytes are dealt with: written, or dropped because the peer is gone. */
static size_t transmit(struct wire *wire, const char *bytes, size_t length)
{
    if (wire->deaf)
        return length;
    if (!wire->writable || !length || (wire->owner.may_send && !wire->owner.may_send(wire->owner.context)))
        return 0;
    ssize_t count = send(wire->fd, bytes, length, MSG_NOSIGNAL);
    if (count >= 0) {
        wire->sent += count;
        return count;
    }
    if (errno == EAGAIN) {
        wire->writable = false;
        return 0;
    }
    /* The kernel reports a reset once, and the next read would look like a clean end. */
    wire->reset |= errno != EPIPE;
    wire->deaf = true;
    return length;
}

/* Sends through the outermost `depth` ciphers. With no bytes, it sends what those have to say themselves. */
static void send_through(struct wire *wire, size_t depth, struct span bytes)
{
    if (depth) {
        AUTO_BUF struct buf sealed = {0};
        cipher_encrypt(wire->ciphers[depth - 1], bytes);
        cipher_take_output(wire->ciphers[depth - 1], &sealed);
        send_through(wire, depth - 1, (struct span){buf_str(&sealed), sealed.length});
        return;
    }
    span_take(&bytes, wire->output.length ? 0 : transmit(wire, bytes.data, bytes.length));
    if (bytes.length)
        buf_add(&wire->output, bytes.data, bytes.length);
}

/* Takes bytes that have been through the outermost `depth` ciphers. */
static void receive_through(struct wire *wire, size_t depth, struct span bytes)
{
    if (depth == wire->depth) {
        if (bytes.length)
            buf_add(&wire->input, bytes.data, bytes.length);
        return;
    }
    struct cipher *cipher = wire->ciphers[depth];
    AUTO_BUF struct buf plain = {0};
    cipher_decrypt(cipher, bytes, &plain);
    send_through(wire, depth + 1, span_of(""));
    receive_through(wire, depth + 1, (struct span){buf_str(&plain), plain.length});
    wire->reset |= cipher_failure(cipher) != NULL;
    wire->ended |= cipher_failure(cipher) || cipher_heard_goodbye(cipher);
}

void wire_add_cipher(struct wire *wire, struct cipher *cipher)
{
    AUTO_BUF struct buf early = wire->input;
    wire->input = (struct buf){0};
    wire->ciphers[wire->depth++] = cipher;
    receive_through(wire, wire->depth - 1, (struct span){buf_str(&early), early.length});
}

bool wire_is_secured(const struct wire *wire)
{
    return wire->depth && cipher_is_ready(wire->ciphers[wire->depth - 1]);
}

const char *wire_handshake_failure(const struct wire *wire)
{
    if (!wire->ended || wire_is_secured(wire))
        return NULL;
    return cipher_failure(wire->ciphers[wire->depth - 1]) ?: "the connection was closed";
}

/* Reads into the scratch space. */
static bool receive(struct wire *wire, size_t limit, struct span *out)
{
    *out = (struct span){scratch, 0};
    if (!wire->readable || wire->ended)
        return false;
    ssize_t count = recv(wire->fd, scratch, limit, 0);
    if (count < 0 && errno == EAGAIN) {
        wire->readable = false;
        return false;
    }
    wire->ended = count <= 0;
    wire->reset |= count < 0;
    out->length = count > 0 ? count : 0;
    wire->received += out->length;
    return true;
}

static bool fill(struct wire *wire, size_t limit)
{
    struct span got;
    bool progress = receive(wire, limit, &got);
    if (got.length)
        receive_through(wire, 0, got);
    return progress;
}

bool wire_fill(struct wire *wire)
{
    return fill(wire, READ_AHEAD_SIZE);
}

struct span wire_input(const struct wire *wire)
{
    return (struct span){buf_str(&wire->input), wire->input.length};
}

void wire_consume(struct wire *wire, size_t length)
{
    size_t rest = wire->input.length - length;
    if (!rest) {
        buf_free(&wire->input);
        return;
    }
    memmove(wire->input.data, wire->input.data + length, rest);
    buf_truncate(&wire->input, rest);
}

bool wire_peek(struct wire *wire, struct span *bytes)
{
    if (!wire->input.length && !wire->depth)
        return receive(wire, WIRE_CHUNK_SIZE, bytes);
    bool progress = wire->input.length || fill(wire, WIRE_CHUNK_SIZE);
    *bytes = wire_input(wire);
    return progress;
}

void wire_used(struct wire *wire, struct span bytes, size_t used)
{
    if (bytes.data != scratch)
        wire_consume(wire, used);
    else if (used < bytes.length)
        buf_add(&wire->input, bytes.data + used, bytes.length - used);
}

void wire_send(struct wire *wire, const void *bytes, size_t length)
{
    if (length)
        send_through(wire, wire->depth, (struct span){bytes, length});
}

bool wire_flush(struct wire *wire)
{
    if (!wire->output.length)
        return false;
    size_t done = transmit(wire, wire->output.data + wire->flushed, wire->output.length - wire->flushed);
    wire->flushed += done;
    if (wire->flushed == wire->output.length) {
        buf_free(&wire->output);
        wire->flushed = 0;
    }
    return done > 0;
}

bool wire_shutdown(struct wire *wire)
{
    for (size_t depth = wire->depth; depth && !wire->parting; depth--) {
        cipher_say_goodbye(wire->ciphers[depth - 1]);
        send_through(wire, depth, span_of(""));
    }
    wire->parting = true;
    if (wire->hushed || wire->output.length)
        return false;
    shutdown(wire->fd, SHUT_WR);
    wire->hushed = true;
    return true;
}
