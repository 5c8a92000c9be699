#include "tracer/gate/wire.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define READ_AHEAD_SIZE ((size_t)16 * 1024)

static void on_ready(void *context, unsigned ready)
{
    struct wire *wire = context;
    wire->readable |= (ready & READY_TO_READ) != 0;
    wire->writable |= (ready & READY_TO_WRITE) != 0;
    wire->wake(wire->context);
}

int wire_open(struct wire *wire, struct loop *loop, int fd, char *scratch, void (*wake)(void *),
              void *context)
{
    *wire = (struct wire){.fd = fd, .wake = wake, .context = context, .scratch = scratch};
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
    buf_free(&wire->input);
    buf_free(&wire->output);
    *wire = (struct wire){0};
}

/* Reads into the scratch space. */
static bool receive(struct wire *wire, size_t limit, struct span *out)
{
    *out = (struct span){wire->scratch, 0};
    if (!wire->readable || wire->ended)
        return false;
    ssize_t count = recv(wire->fd, wire->scratch, limit, 0);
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

bool wire_fill(struct wire *wire)
{
    struct span got;
    bool progress = receive(wire, READ_AHEAD_SIZE, &got);
    if (got.length)
        buf_add(&wire->input, got.data, got.length);
    return progress;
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

/* Returns how many bytes are dealt with: written, or dropped because the peer is gone. */
static size_t transmit(struct wire *wire, const char *bytes, size_t length)
{
    if (wire->deaf)
        return length;
    if (!wire->writable || !length)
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

void wire_send(struct wire *wire, const void *bytes, size_t length)
{
    size_t done = wire->output.length ? 0 : transmit(wire, bytes, length);
    if (done < length)
        buf_add(&wire->output, (const char *)bytes + done, length - done);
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
    if (wire->hushed || wire->output.length)
        return false;
    shutdown(wire->fd, SHUT_WR);
    wire->hushed = true;
    return true;
}

bool wire_pass(struct wire *from, struct wire *to, struct http_body *body)
{
    if (to->output.length || to->deaf || !http_body_open(body))
        return false;
    bool read_ahead = from->input.length > 0;
    struct span bytes = wire_input(from);
    if (!read_ahead && !receive(from, WIRE_CHUNK_SIZE, &bytes))
        return false;
    size_t used = http_body_scan(body, bytes);
    wire_send(to, bytes.data, used);
    if (read_ahead)
        wire_consume(from, used);
    else if (used < bytes.length)
        buf_add(&from->input, bytes.data + used, bytes.length - used);
    return true;
}
