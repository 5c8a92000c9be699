#include "tracer/gate/link.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define READ_AHEAD_SIZE ((size_t)16 * 1024)

static void on_ready(void *context, unsigned ready)
{
    struct link *link = context;
    link->readable |= (ready & READY_TO_READ) != 0;
    link->writable |= (ready & READY_TO_WRITE) != 0;
    link->wake(link->context);
}

int link_open(struct link *link, struct loop *loop, int fd, char *scratch, void (*wake)(void *),
              void *context)
{
    *link = (struct link){.fd = fd, .wake = wake, .context = context, .scratch = scratch};
    /* The sender has chosen how to cut its data; holding a piece back again would only add delay. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    link->watch = watch_descriptor(loop, fd, on_ready, link);
    if (!link->watch)
        close_fd(&fd);
    return link->watch ? 0 : -1;
}

void link_close(struct link *link, bool abort)
{
    if (!link->watch)
        return;
    watch_free(link->watch);
    if (abort)
        setsockopt(link->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(link->fd);
    buf_free(&link->input);
    buf_free(&link->output);
    *link = (struct link){0};
}

/* Reads into the scratch space. */
static bool receive(struct link *link, size_t limit, struct span *out)
{
    *out = (struct span){link->scratch, 0};
    if (!link->readable || link->ended)
        return false;
    ssize_t count = recv(link->fd, link->scratch, limit, 0);
    if (count < 0 && errno == EAGAIN) {
        link->readable = false;
        return false;
    }
    link->ended = count <= 0;
    link->reset |= count < 0;
    out->length = count > 0 ? count : 0;
    link->received += out->length;
    return true;
}

bool link_fill(struct link *link)
{
    struct span got;
    bool progress = receive(link, READ_AHEAD_SIZE, &got);
    if (got.length)
        buf_add(&link->input, got.data, got.length);
    return progress;
}

struct span link_input(const struct link *link)
{
    return (struct span){buf_str(&link->input), link->input.length};
}

void link_consume(struct link *link, size_t length)
{
    size_t rest = link->input.length - length;
    if (!rest) {
        buf_free(&link->input);
        return;
    }
    memmove(link->input.data, link->input.data + length, rest);
    buf_truncate(&link->input, rest);
}

/* Returns how many bytes are dealt with: written, or dropped because the peer is gone. */
static size_t transmit(struct link *link, const char *bytes, size_t length)
{
    if (link->deaf)
        return length;
    if (!link->writable || !length)
        return 0;
    ssize_t count = send(link->fd, bytes, length, MSG_NOSIGNAL);
    if (count >= 0) {
        link->sent += count;
        return count;
    }
    if (errno == EAGAIN) {
        link->writable = false;
        return 0;
    }
    /* The kernel reports a reset once, and the next read would look like a clean end. */
    link->reset |= errno != EPIPE;
    link->deaf = true;
    return length;
}

void link_send(struct link *link, const void *bytes, size_t length)
{
    size_t done = link->output.length ? 0 : transmit(link, bytes, length);
    if (done < length)
        buf_add(&link->output, (const char *)bytes + done, length - done);
}

bool link_flush(struct link *link)
{
    if (!link->output.length)
        return false;
    size_t done = transmit(link, link->output.data + link->flushed, link->output.length - link->flushed);
    link->flushed += done;
    if (link->flushed == link->output.length) {
        buf_free(&link->output);
        link->flushed = 0;
    }
    return done > 0;
}

bool link_shutdown(struct link *link)
{
    if (link->hushed || link->output.length)
        return false;
    shutdown(link->fd, SHUT_WR);
    link->hushed = true;
    return true;
}

bool link_pass(struct link *from, struct link *to, struct http_body *body)
{
    if (to->output.length || to->deaf || !http_body_open(body))
        return false;
    bool read_ahead = from->input.length > 0;
    struct span bytes = link_input(from);
    if (!read_ahead && !receive(from, LINK_CHUNK_SIZE, &bytes))
        return false;
    size_t used = http_body_scan(body, bytes);
    link_send(to, bytes.data, used);
    if (read_ahead)
        link_consume(from, used);
    else if (used < bytes.length)
        buf_add(&from->input, bytes.data + used, bytes.length - used);
    return true;
}
