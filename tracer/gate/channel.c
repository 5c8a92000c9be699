#include "tracer/gate/channel.h"

#include "policy/util/alloc.h"
#include "policy/util/buf.h"

#include <sys/queue.h>
#include <sys/socket.h>

#define PACKET_MAX (sizeof(struct packet_head) + MESSAGE_TEXTS * (MESSAGE_TEXT_MAX + 1))
#define RETRY_MS 1

/* The texts follow, each with its NUL. */
struct packet_head {
    uint32_t type;
    int32_t code;
    uint64_t id, first, second;
};

struct packet {
    STAILQ_ENTRY(packet) next;
    struct buf bytes;
    int fd;
};

struct channel {
    int fd;
    bool takes_descriptors;
    bool ended;
    struct watch *input, *retry;
    message_handler *handler;
    void *context;
    STAILQ_HEAD(, packet) unsent;
    char received[PACKET_MAX];
};

union descriptor_space {
    struct cmsghdr head;
    char bytes[CMSG_SPACE(sizeof(int))];
};

bool message_decode(struct span packet, struct message *out)
{
    struct packet_head head;
    if (packet.length < sizeof head)
        return false;
    memcpy(&head, span_take(&packet, sizeof head).data, sizeof head);
    *out = (struct message){head.type, head.code, head.id, head.first, head.second, {0}, 0};
    for (size_t i = 0; i < MESSAGE_TEXTS; i++) {
        if (!memchr(packet.data, '\0', packet.length))
            return false;
        out->text[i] = span_split(&packet, '\0').data;
    }
    return head.type <= MESSAGE_CLOSED && !packet.length;
}

static void on_input(void *context, unsigned ready)
{
    (void)ready;
    struct channel *channel = context;
    while (!channel->ended) {
        union descriptor_space space;
        struct msghdr header = {.msg_iov = &(struct iovec){channel->received, sizeof channel->received},
                                .msg_iovlen = 1,
                                .msg_control = &space,
                                .msg_controllen = channel->takes_descriptors ? sizeof space : 0};
        ssize_t length = recvmsg(channel->fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (length < 0 && errno == EAGAIN)
            return;
        /* The other end closed with messages unread. The kernel says so before it gives what was sent. */
        if (length < 0 && errno == ECONNRESET)
            continue;
        struct message message;
        channel->ended = length <= 0 || !message_decode((struct span){channel->received, length}, &message);
        if (!channel->ended && CMSG_FIRSTHDR(&header))
            memcpy(&message.fd, CMSG_DATA(&space.head), sizeof message.fd);
        channel->handler(channel->context, channel->ended ? NULL : &message);
    }
}

static ssize_t transmit(const struct channel *channel, const struct packet *packet)
{
    const int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    /* The relay may not call sendmsg(), whose address its filter could not see. */
    if (!packet->fd)
        return send(channel->fd, packet->bytes.data, packet->bytes.length, flags);
    union descriptor_space space = {
        .head = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&space.head), &packet->fd, sizeof packet->fd);
    return sendmsg(channel->fd,
                   &(struct msghdr){.msg_iov = &(struct iovec){packet->bytes.data, packet->bytes.length},
                                    .msg_iovlen = 1,
                                    .msg_control = &space,
                                    .msg_controllen = sizeof space},
                   flags);
}

static void drop_first(struct channel *channel)
{
    struct packet *packet = STAILQ_FIRST(&channel->unsent);
    STAILQ_REMOVE_HEAD(&channel->unsent, next);
    if (packet->fd)
        close(packet->fd);
    buf_free(&packet->bytes);
    free(packet);
}

static void flush(void *context, unsigned ready)
{
    (void)ready;
    struct channel *channel = context;
    while (!STAILQ_EMPTY(&channel->unsent)) {
        /* Any other error means that the other end is gone, which reading will show. */
        if (transmit(channel, STAILQ_FIRST(&channel->unsent)) < 0 &&
            (errno == EAGAIN || errno == ENOBUFS || errno == ENOMEM || errno == ETOOMANYREFS)) {
            watch_arm(channel->retry, RETRY_MS);
            return;
        }
        drop_first(channel);
    }
}

struct channel *channel_open(struct loop *loop, int fd, bool takes_descriptors, message_handler *handler,
                             void *context)
{
    struct channel *channel = xcalloc(1, sizeof *channel);
    channel->fd = fd;
    channel->takes_descriptors = takes_descriptors;
    channel->handler = handler;
    channel->context = context;
    STAILQ_INIT(&channel->unsent);
    channel->retry = watch_timer(loop, flush, channel);
    channel->input = watch_input(loop, fd, on_input, channel);
    if (channel->input)
        return channel;
    channel_close(channel);
    return NULL;
}

void channel_send(struct channel *channel, const struct message *message)
{
    struct packet *packet = xcalloc(1, sizeof *packet);
    struct packet_head head = {message->type, message->code, message->id, message->first, message->second};
    packet->fd = message->fd;
    buf_add(&packet->bytes, &head, sizeof head);
    for (size_t i = 0; i < MESSAGE_TEXTS; i++) {
        const char *text = message->text[i] ?: "";
        buf_add(&packet->bytes, text, strnlen(text, MESSAGE_TEXT_MAX));
        buf_add_char(&packet->bytes, '\0');
    }
    bool idle = channel_is_flushed(channel);
    STAILQ_INSERT_TAIL(&channel->unsent, packet, next);
    if (idle)
        flush(channel, 0);
}

bool channel_is_flushed(const struct channel *channel)
{
    return STAILQ_EMPTY(&channel->unsent);
}

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    while (!channel_is_flushed(channel))
        drop_first(channel);
    watch_free(channel->input);
    watch_free(channel->retry);
    close(channel->fd);
    free(channel);
}
