#include "tracer/loop/blocking.h"

#include "policy/util/clock.h"
#include "tracer/loop/channel.h"
#include "tracer/syscall/table.h"
#include "tracer/task/memory.h"

#include <linux/aio_abi.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

// clang-format off
#define READS .source = ARG(0), .expired = EAGAIN
#define WRITES .sink = ARG(0), .expired = EAGAIN
#define BUFFER .shape = DATA_ARRAY, .data = ARG(1), .count = ARG(2)
#define VECTOR .shape = DATA_VECTOR, .data = ARG(1), .count = ARG(2)
#define MESSAGE .shape = DATA_MESSAGE, .data = ARG(1), .flags = ARG(2)
#define EVENTS .shape = DATA_ARRAY, .data = ARG(3), .count = ARG(2), .unit = sizeof(struct io_event)
#define TIMED(kind, n) .timeout_kind = TIMEOUT_##kind, .timeout = ARG(n)

static const struct blocking_call calls[] = {
    {SYS_read,     READS, BUFFER},
    {SYS_pread64,  READS, BUFFER},
    {SYS_readv,    READS, VECTOR},
    {SYS_preadv,   READS, VECTOR},
    {SYS_preadv2,  READS, VECTOR},
    {SYS_recvfrom, READS, BUFFER, .flags = ARG(3)},
    {SYS_recvmsg,  READS, MESSAGE},
    {SYS_recvmmsg, READS, BUFFER, .unit = sizeof(struct mmsghdr), .flags = ARG(3)},
    {SYS_accept,   READS},
    {SYS_accept4,  READS},

    {SYS_write,    WRITES, BUFFER},
    {SYS_writev,   WRITES, VECTOR},
    {SYS_pwritev2, WRITES, VECTOR},
    {SYS_sendto,   WRITES, BUFFER, .flags = ARG(3)},
    {SYS_sendmsg,  WRITES, MESSAGE},
    {SYS_sendmmsg, WRITES},
    {SYS_connect,  WRITES},

    {SYS_sendfile,        WRITES, .source = ARG(1), .shape = DATA_COUNT, .count = ARG(3)},
    {SYS_splice,          READS,  .sink = ARG(2),   .shape = DATA_COUNT, .count = ARG(4)},
    {SYS_copy_file_range, READS,  .sink = ARG(2),   .shape = DATA_COUNT, .count = ARG(4)},
    {SYS_getrandom,       .shape = DATA_ARRAY, .data = ARG(0), .count = ARG(1)},

    /* The syscall table has each of these stop at its entry when it is given a time-out. */
    {SYS_epoll_pwait,     TIMED(MILLISECONDS, 3)},
    {SYS_epoll_pwait2,    TIMED(TIMESPEC, 3)},
    {SYS_rt_sigtimedwait, TIMED(TIMESPEC, 2), .expired = EAGAIN},
    {SYS_semtimedop,      TIMED(TIMESPEC, 3), .expired = EAGAIN},
    {SYS_io_getevents,    TIMED(TIMESPEC, 4), EVENTS},
    {SYS_io_pgetevents,   TIMED(TIMESPEC, 4), EVENTS},

    {SYS_pselect6, TIMED(TIMESPEC_LEFT, 4)},
    {SYS_ppoll,    TIMED(TIMESPEC_LEFT, 2)},

#ifdef SYS_select /* Newer architectures lack these. */
    {SYS_epoll_wait, TIMED(MILLISECONDS, 3)},
    {SYS_select,     TIMED(TIMEVAL_LEFT, 4)},
#endif
};
// clang-format on

const struct blocking_call *blocking_find(int number)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].number == number)
            return &calls[i];
    return NULL;
}

/* A timespec or a timeval. */
struct time_pair {
    int64_t seconds, fraction;
};

enum {
    NS_PER_MICROSECOND = 1000
};

/* A time-out of many years counts as none, which keeps sums of times from overflowing. */
static int64_t read_time(pid_t tid, uint64_t address, int64_t fraction_ns)
{
    struct time_pair time;
    if (!address || memory_read(tid, address, &time, sizeof time) || (uint64_t)time.seconds > INT32_MAX ||
        (uint64_t)time.fraction > NS_PER_SECOND)
        return 0;
    return time.seconds * NS_PER_SECOND + time.fraction * fraction_ns;
}

static int64_t fraction_ns(const struct blocking_call *kind)
{
    return kind->timeout_kind == TIMEOUT_TIMEVAL_LEFT ? NS_PER_MICROSECOND : 1;
}

int64_t blocking_timeout_ns(const struct made_call *call)
{
    uint64_t value = made_arg(call, call->kind->timeout);
    if (call->kind->timeout_kind == TIMEOUT_MILLISECONDS)
        return (int)value > 0 ? (int)value * NS_PER_MS : 0;
    return read_time(call->tid, value, fraction_ns(call->kind));
}

bool blocking_counts_down(const struct blocking_call *kind)
{
    return kind->timeout_kind == TIMEOUT_TIMESPEC_LEFT || kind->timeout_kind == TIMEOUT_TIMEVAL_LEFT;
}

void blocking_set_time_left(const struct made_call *call, int64_t left_ns)
{
    const struct time_pair time = {left_ns / NS_PER_SECOND,
                                   left_ns % NS_PER_SECOND / fraction_ns(call->kind)};
    /* This fails for a read-only structure, and the kernel does not restart a call that has one. */
    (void)!memory_write(call->tid, made_arg(call, call->kind->timeout), &time, sizeof time);
}

int64_t blocking_timeout_being_set(const struct made_call *call)
{
    if (call->number == SYS_setsockopt)
        return read_time(call->tid, call->args[3], NS_PER_MICROSECOND);
    uint32_t request = (uint32_t)call->args[1];
    if (call->number != SYS_ioctl || (request != TCSETS && request != TCSETSW && request != TCSETSF))
        return 0;
    /* The kernel's structure is the start of the C library's. */
    struct termios modes = {0};
    size_t size = offsetof(struct termios, c_cc) + VTIME + 1;
    return memory_read(call->tid, call->args[2], &modes, size) ? 0 : channel_terminal_timeout_ns(&modes);
}
