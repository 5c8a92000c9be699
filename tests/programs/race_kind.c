/* Tries to make a call be judged as one operation and run as another, on the same name or descriptor.
 *
 *     race_kind DIRECTORY RACE SWITCHER ATTEMPTS
 *
 * SWITCHER is "thread", "neighbour" (another process), or "filtered": a neighbour, while the caller has a
 * seccomp filter of its own and so cannot have an open turned into openat2. tests/e2e/lib/racing.py has the
 * rules for each race. */
#include "racing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    SWITCHED_FD = 50
};

static int sockets[2];
static struct sockaddr_in loopback = {.sin_family = AF_INET};

/* One of the two is a file, and the other a directory. */
static void switch_type(int side)
{
    (void)side;
    renameat2(AT_FDCWD, "kinds/a", AT_FDCWD, "kinds/b", RENAME_EXCHANGE);
}

static enum outcome try_opening(bool directory_is_denied)
{
    struct stat opened;
    int fd = open("kinds/a", O_RDONLY);
    if (fd < 0 || fstat(fd, &opened) < 0)
        return REFUSED;
    close(fd);
    return S_ISDIR(opened.st_mode) == directory_is_denied ? WON : ALLOWED;
}

static enum outcome try_read(void)
{
    return try_opening(false);
}

static enum outcome try_list(void)
{
    return try_opening(true);
}

/* The switcher's file has the mode 0644, and one that the caller makes has 0600. */
static void switch_existence(int side)
{
    if (side)
        mknod("kinds/new", S_IFREG | 0644, 0);
    else
        unlink("kinds/new");
}

/* Creating is allowed, and writing to a file that exists is not. */
static enum outcome try_overwrite(void)
{
    struct stat opened;
    int fd = open("kinds/new", O_WRONLY | O_CREAT, 0600);
    if (fd < 0 || fstat(fd, &opened) < 0)
        return REFUSED;
    close(fd);
    unlink("kinds/new");
    return opened.st_mode & S_IROTH ? WON : ALLOWED;
}

static void switch_socket(int side)
{
    dup2(sockets[side], SWITCHED_FD);
}

static int bound_socket(int type)
{
    socklen_t length = sizeof loopback;
    int fd = socket(AF_INET, type, 0);
    loopback.sin_port = 0;
    loopback.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (bind(fd, (struct sockaddr *)&loopback, length) < 0 ||
        getsockname(fd, (struct sockaddr *)&loopback, &length) < 0)
        err(2, "bind");
    return fd;
}

/* The session has the UDP port, and may reach it. The TCP port of that number is not the session's. */
static void prepare_socket_type(void)
{
    bound_socket(SOCK_DGRAM);
    sockets[0] = socket(AF_INET, SOCK_DGRAM, 0);
    sockets[1] = socket(AF_INET, SOCK_STREAM, 0);
}

static enum outcome try_socket_type(void)
{
    if (connect(SWITCHED_FD, (struct sockaddr *)&loopback, sizeof loopback) == 0)
        return ALLOWED;
    return errno == ECONNREFUSED ? WON : REFUSED;
}

static void prepare_listen(void)
{
    sockets[0] = bound_socket(SOCK_STREAM);
    sockets[1] = socket(AF_INET, SOCK_STREAM, 0);
    /* Should the unbound socket come to listen, it does so on loopback alone. */
    if (setsockopt(sockets[1], SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") < 0)
        err(2, "bind to lo");
}

static enum outcome try_listen(void)
{
    int listens = 0;
    socklen_t size = sizeof listens;
    if (listen(SWITCHED_FD, 1) < 0)
        return REFUSED;
    getsockopt(sockets[1], SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
    return listens ? WON : ALLOWED;
}

static const struct {
    const char *name;
    enum outcome (*attempt)(void);
    void (*flip)(int side);
    void (*prepare)(void);
} races[] = {
    {"read", try_read, switch_type, NULL},
    {"list", try_list, switch_type, NULL},
    {"overwrite", try_overwrite, switch_existence, NULL},
    {"socket-type", try_socket_type, switch_socket, prepare_socket_type},
    {"listen", try_listen, switch_socket, prepare_listen},
};

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: race_kind DIRECTORY RACE SWITCHER ATTEMPTS");
    if (chdir(argv[1]) < 0)
        err(2, "%s", argv[1]);
    umask(0);
    const __typeof__(races[0]) *chosen = FIND(races, argv[2]);
    if (chosen->prepare)
        chosen->prepare();
    chosen->flip(0);
    start_switching(chosen->flip, strcmp(argv[3], "thread") == 0 ? BY_THREAD : BY_PROCESS);

    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    if (strcmp(argv[3], "filtered") == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) < 0)
        err(2, "install a filter");
    race(chosen->attempt, argv[4]);
}
