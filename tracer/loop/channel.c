#include "tracer/loop/channel.h"

#include "policy/util/clock.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

static bool is_endless(const struct statx *info)
{
    enum {
        MEMORY_DEVICES = 1,
        ZERO = 5,
        FULL = 7,
        URANDOM = 9
    };
    unsigned minor = info->stx_rdev_minor;
    return info->stx_rdev_major == MEMORY_DEVICES && (minor == ZERO || (minor >= FULL && minor <= URANDOM));
}

/* A pty's master reports the modes of its slave, and is not read by them. */
static bool is_pty_master(const struct statx *info)
{
    return makedev(info->stx_rdev_major, info->stx_rdev_minor) == makedev(5, 2);
}

static enum channel_type type_of(const struct statx *info)
{
    switch (info->stx_mode & S_IFMT) {
    case S_IFREG:
    case S_IFBLK:
        return CHANNEL_FILE;
    case S_IFIFO:
        return CHANNEL_PIPE;
    case S_IFSOCK:
        return CHANNEL_SOCKET;
    case S_IFCHR:
        return is_endless(info) ? CHANNEL_ENDLESS : CHANNEL_DEVICE;
    default:
        return CHANNEL_OTHER;
    }
}

static bool blocks(pid_t tid, int fd)
{
    char name[32];
    AUTO_BUF struct buf text = {0};
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    const char *flags = procfs_read(tid, name, &text) == 0 ? strstr(buf_str(&text), "flags:") : NULL;
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static int socket_option(int socket, int name)
{
    int value = 0;
    return getsockopt(socket, SOL_SOCKET, name, &value, &(socklen_t){sizeof value}) == 0 ? value : 0;
}

static bool was_reset(int socket)
{
    struct pollfd state = {.fd = socket};
    return poll(&state, 1, 0) > 0 && (state.revents & POLLERR) && (state.revents & POLLHUP);
}

static bool has_peek_offset(int socket)
{
    int offset = -1;
    return getsockopt(socket, SOL_SOCKET, SO_PEEK_OFF, &offset, &(socklen_t){sizeof offset}) == 0 &&
           offset >= 0;
}

static void inspect_socket(int socket, bool writing, struct channel *channel)
{
    struct timeval time;
    int option = writing ? SO_SNDTIMEO : SO_RCVTIMEO;
    if (getsockopt(socket, SOL_SOCKET, option, &time, &(socklen_t){sizeof time}) == 0 &&
        time.tv_sec <= INT32_MAX)
        channel->timeout_ns = time.tv_sec * NS_PER_SECOND + time.tv_usec * 1000;
    channel->stream = socket_option(socket, SO_TYPE) == SOCK_STREAM;
    channel->local = socket_option(socket, SO_DOMAIN) == AF_UNIX;
    if (!channel->stream || writing)
        return;
    channel->least = (uint64_t)socket_option(socket, SO_RCVLOWAT);
    channel->reset = was_reset(socket);
    channel->peeks_advance = has_peek_offset(socket);
}

int64_t channel_terminal_timeout_ns(const struct termios *modes)
{
    return modes->c_lflag & ICANON ? 0 : modes->c_cc[VTIME] * (100 * NS_PER_MS);
}

static void inspect_terminal(int terminal, struct channel *channel)
{
    /* Since Linux 5.11, a read waits for no more than this, whatever VMIN says. */
    enum {
        TERMINAL_CHUNK = 64
    };
    struct termios modes;
    if (tcgetattr(terminal, &modes) < 0 || (modes.c_lflag & ICANON))
        return;
    channel->timeout_ns = channel_terminal_timeout_ns(&modes);
    channel->least = MIN(modes.c_cc[VMIN], TERMINAL_CHUNK);
}

struct channel channel_inspect(pid_t pid, pid_t tid, int fd, bool writing)
{
    char path[48];
    struct statx info;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    /* The file may be on a mount whose server does not answer, so only what is cached is asked for. */
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &info) < 0)
        return (struct channel){0};
    struct channel channel = {.type = type_of(&info), .blocks = blocks(tid, fd)};
    bool may_be_terminal = channel.type == CHANNEL_DEVICE && !writing && !is_pty_master(&info);
    if (!channel.blocks || (channel.type != CHANNEL_SOCKET && !may_be_terminal))
        return channel;
    AUTO_CLOSE int copy = descriptor_borrow(pid, tid, fd, info.stx_ino);
    if (may_be_terminal)
        inspect_terminal(copy, &channel);
    else
        inspect_socket(copy, writing, &channel);
    return channel;
}
