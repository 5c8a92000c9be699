#include "tracer/loop/transfer.h"

#include "tracer/task/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* The most that the kernel moves in one call. */
#define TRANSFER_MAX ((uint64_t)INT_MAX & ~UINT64_C(4095))

struct vector {
    struct iovec items[IOV_MAX];
    size_t count;
};

static bool read_header(const struct made_call *call, struct msghdr *header)
{
    return memory_read(call->tid, made_arg(call, call->kind->data), header, sizeof *header) == 0;
}

/* A vector that cannot be read is left empty. */
static void read_vector(const struct made_call *call, struct vector *vector)
{
    struct msghdr header = {.msg_iov = (struct iovec *)made_arg(call, call->kind->data),
                            .msg_iovlen = made_arg(call, call->kind->count)};
    bool found = (call->kind->shape == DATA_VECTOR || read_header(call, &header)) &&
                 header.msg_iovlen <= IOV_MAX &&
                 memory_read(call->tid, (uintptr_t)header.msg_iov, vector->items,
                             header.msg_iovlen * sizeof *vector->items) == 0;
    vector->count = found ? header.msg_iovlen : 0;
}

static bool is_scattered(const struct made_call *call)
{
    return call->kind->shape == DATA_VECTOR || call->kind->shape == DATA_MESSAGE;
}

uint64_t transfer_size(const struct made_call *call)
{
    if (!is_scattered(call))
        return MIN(made_arg(call, call->kind->count), TRANSFER_MAX);
    struct vector vector;
    read_vector(call, &vector);
    uint64_t size = 0;
    for (size_t i = 0; i < vector.count; i++)
        size += MIN(vector.items[i].iov_len, TRANSFER_MAX);
    return MIN(size, TRANSFER_MAX);
}

static bool waits_for_events(const struct made_call *call)
{
    return call->number == SYS_io_getevents || call->number == SYS_io_pgetevents;
}

static bool asks_not_to_wait(const struct made_call *call)
{
    if (call->number == SYS_preadv2 || call->number == SYS_pwritev2)
        return call->args[5] & RWF_NOWAIT;
    return made_arg(call, call->kind->flags) & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE);
}

/* recvmmsg also returns early when its own time-out has run down to zero. */
static bool waits_for_all_messages(const struct made_call *call)
{
    struct timespec left = {1, 0};
    if (call->args[4] && memory_read(call->tid, call->args[4], &left, sizeof left))
        return false;
    return !(call->args[3] & MSG_WAITFORONE) && (left.tv_sec || left.tv_nsec);
}

/* The first piece has overwritten the size of the buffer for ancillary data. A later piece would have to
 * go without that buffer, and would lose the descriptors that came with it. */
static bool may_receive_descriptors(const struct made_call *call, const struct channel *channel)
{
    struct msghdr header;
    return call->number == SYS_recvmsg && channel->local &&
           (!read_header(call, &header) || header.msg_control);
}

static uint64_t reading_goal(const struct made_call *call, const struct channel *channel)
{
    if (call->number == SYS_recvmmsg)
        return waits_for_all_messages(call) ? (uint32_t)call->args[2] : 0;
    if (may_receive_descriptors(call, channel))
        return 0;
    /* After a reset, another piece would use up the error, and the program would see a clean end. A peek that
     * advances cannot start from the beginning. */
    if (channel->reset || (channel->peeks_advance && (made_arg(call, call->kind->flags) & MSG_PEEK)))
        return 0;
    bool all = channel->stream && (made_arg(call, call->kind->flags) & MSG_WAITALL);
    return all || channel->type == CHANNEL_ENDLESS ? UINT64_MAX : channel->least;
}

static uint64_t writing_goal(const struct made_call *call, const struct channel *channel)
{
    /* sendfile and splice put into a pipe only what fits. */
    if (call->kind->shape == DATA_COUNT)
        return channel->type == CHANNEL_PIPE || channel->type == CHANNEL_OTHER ? 0 : UINT64_MAX;
    /* A signal does not end a write to a file, so a short one ran out of room. */
    return channel->type == CHANNEL_FILE || channel->type == CHANNEL_OTHER ? 0 : UINT64_MAX;
}

uint64_t transfer_goal(const struct made_call *call, const struct channel *channel)
{
    const struct blocking_call *kind = call->kind;
    if (waits_for_events(call))
        return call->args[1];
    if (!kind->source && !kind->sink)
        return transfer_size(call);
    if ((!channel->blocks && channel->type != CHANNEL_ENDLESS) || asks_not_to_wait(call))
        return 0;
    uint64_t goal = kind->sink ? writing_goal(call, channel) : reading_goal(call, channel);
    uint64_t size = goal ? transfer_size(call) : 0;
    return MIN(goal, size);
}

bool transfer_renews_timeout(const struct made_call *call, const struct channel *channel)
{
    return channel->type == CHANNEL_DEVICE || call->kind->shape == DATA_COUNT ||
           call->number == SYS_recvmmsg || (call->kind->sink && channel->local);
}

static bool next_element(const struct made_call *call, uint64_t done, uint64_t left, struct piece *out)
{
    struct vector vector;
    read_vector(call, &vector);
    size_t i = 0;
    for (; i < vector.count && done >= vector.items[i].iov_len; i++)
        done -= vector.items[i].iov_len;
    if (i == vector.count)
        return false;
    /* A sendmsg goes on as write, not as sendto, which the filters of some sandboxes refuse. */
    int number = call->kind->sink ? SYS_write : call->number == SYS_recvmsg ? SYS_recvfrom : SYS_read;
    *out = (struct piece){number,
                          {call->args[0], (uintptr_t)vector.items[i].iov_base + done,
                           MIN(vector.items[i].iov_len - done, left), made_arg(call, call->kind->flags)}};
    return true;
}

bool transfer_next_piece(const struct made_call *call, uint64_t done, uint64_t goal, struct piece *out)
{
    const struct blocking_call *kind = call->kind;
    if (is_scattered(call))
        return next_element(call, done, goal - done, out);
    out->number = call->number;
    memcpy(out->args, call->args, sizeof out->args);
    out->args[kind->count - 1] = goal - done;
    if (kind->data)
        out->args[kind->data - 1] += done * (kind->unit ? kind->unit : 1);
    if (waits_for_events(call))
        out->args[1] = goal - done;
    /* The first piece has connected the socket, if it had to. */
    if (call->number == SYS_sendto) {
        out->args[3] &= ~(uint64_t)MSG_FASTOPEN;
        out->args[4] = out->args[5] = 0;
    }
    /* Once a splice has moved something, it ends when its pipe is empty. */
    if (call->number == SYS_splice)
        out->args[5] |= SPLICE_F_NONBLOCK;
    return true;
}
