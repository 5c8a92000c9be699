/* How one of a task's descriptors behaves when a call has to wait for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <termios.h>

enum channel_type {
    CHANNEL_OTHER, /* or unknown */
    CHANNEL_FILE,
    CHANNEL_PIPE,
    CHANNEL_SOCKET,
    CHANNEL_DEVICE,  /* a character device, such as a terminal */
    CHANNEL_ENDLESS, /* /dev/zero or random bytes: a read fills its buffer unless a signal comes */
};

struct channel {
    enum channel_type type;
    bool blocks;        /* O_NONBLOCK is not set */
    bool stream, local; /* SOCK_STREAM; AF_UNIX */
    bool reset;         /* an error waits for the next read */
    bool peeks_advance; /* SO_PEEK_OFF is set */
    int64_t timeout_ns; /* 0: none */
    uint64_t least;     /* a read waits for this many bytes: SO_RCVLOWAT, or a terminal's VMIN */
};

/* Describes descriptor `fd` of thread `tid` in process `pid`, for writing or for reading. Where pidfd_getfd
 * is forbidden, only `type` and `blocks` are filled in. */
struct channel channel_inspect(pid_t pid, pid_t tid, int fd, bool writing);

/* VTIME, if it applies in these modes, or 0. */
int64_t channel_terminal_timeout_ns(const struct termios *modes);
