/* Makes blocking calls while something disturbs them, and prints how each ended. The output must not depend
 * on being supervised. Usage: blocking SEED ROUNDS [CALL [NOISE]]
 *
 * Each round makes every call once, in a process of its own, with sizes and noise that the seed picks. */
#include "tests/programs/slowness.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <pty.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), _exit(2)))

enum {
    DATA_MAX = 1 << 20,
    ENDLESS_SIZE = 16 << 20,
    FIRST_TIMEOUT_MS = 200,
    ATTEMPTS = 5,
    AT_ONCE = 12,
    LINE = 160,
};

/* How the call is expected to spend its time. */
enum manner {
    SENDS,    /* to a peer that reads slowly */
    RECEIVES, /* from a peer that writes slowly */
    FILLS,    /* from the kernel, which takes a while */
    EXPIRES,  /* nothing comes */
    CLOGS,    /* it sends to a peer that does not read, and expires */
};

enum medium {
    NOTHING,
    PIPE,
    LOCAL,
    TCP,
    PTY,
    LISTENER
};

enum noise {
    CHILDREN,    /* they exit, and SIGCHLD is ignored by default */
    SIGNALS,     /* another process sends one that is set to SIG_IGN */
    TIMER,       /* the kernel sends SIGWINCH */
    DESCRIPTORS, /* other threads make calls on descriptors, which can need a freeze */
    EVERYTHING,  /* all of these */
    ONE_SIGNAL,  /* a single ignored signal, shortly before the time-out */
    HANDLED,     /* a signal with a handler, amid all the rest: this one must end the call */
    NOISE_COUNT
};

static const char *const noise_names[] = {"children",   "signals",    "timer",  "descriptors",
                                          "everything", "one-signal", "handled"};

/* One trial to a process. */
static int near_end, far_end, timeout_ms;
static size_t size, split;
static unsigned char pattern[DATA_MAX], buffer[ENDLESS_SIZE];
static atomic_bool over;

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static struct timespec span(int ms)
{
    return (struct timespec){ms / 1000, ms % 1000 * 1000000L};
}

static struct timeval timeout_timeval(void)
{
    return (struct timeval){timeout_ms / 1000, timeout_ms % 1000 * 1000L};
}

#define TIMEOUT (&(struct timespec[]){span(timeout_ms)}[0])
#define VECTOR(bytes)                     \
    (struct iovec[])                      \
    {                                     \
        {bytes, split}, {bytes, 0},       \
        {                                 \
            (bytes) + split, size - split \
        }                                 \
    }
#define MESSAGE(bytes) (&(struct msghdr){.msg_iov = VECTOR(bytes), .msg_iovlen = 3})

static int file_with_pattern(void)
{
    int file = memfd_create("pattern", 0);
    MUST(pwrite(file, pattern, size, 0) == (ssize_t)size);
    return file;
}

static int pipe_with_pattern(void)
{
    int ends[2];
    MUST(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, DATA_MAX) >= 0);
    MUST(write(ends[1], pattern, size) == (ssize_t)size);
    return ends[0];
}

static long read_with_vmin(void)
{
    struct termios modes;
    MUST(tcgetattr(near_end, &modes) == 0);
    modes.c_cc[VMIN] = (cc_t)size;
    MUST(tcsetattr(near_end, TCSANOW, &modes) == 0);
    return read(near_end, buffer, size);
}

static long receive_to_low_water(void)
{
    MUST(setsockopt(near_end, SOL_SOCKET, SO_RCVLOWAT, &(int){(int)size}, sizeof(int)) == 0);
    return recv(near_end, buffer, DATA_MAX, 0);
}

/* One byte to a message. */
static long receive_messages(void)
{
    struct mmsghdr messages[64] = {0};
    struct iovec bytes[COUNT_OF(messages)];
    for (size_t i = 0; i < size; i++) {
        bytes[i] = (struct iovec){buffer + i, 1};
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &bytes[i], .msg_iovlen = 1};
    }
    return recvmmsg(near_end, messages, (unsigned)size, 0, NULL);
}

static long splice_from_socket(void)
{
    int ends[2];
    MUST(pipe(ends) == 0);
    return splice(near_end, NULL, ends[1], NULL, size, 0);
}

static long wait_for_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPWR);
    return sigtimedwait(&set, NULL, TIMEOUT);
}

static long wait_for_semaphore(void)
{
    int set = semget(IPC_PRIVATE, 1, 0600);
    long result = semtimedop(set, &(struct sembuf){.sem_op = -1}, 1, TIMEOUT);
    int code = errno;
    semctl(set, 0, IPC_RMID);
    errno = code;
    return result;
}

static long wait_for_events(void)
{
    aio_context_t context = 0;
    MUST(syscall(SYS_io_setup, 1, &context) == 0);
    return syscall(SYS_io_getevents, context, 1, 1, buffer, TIMEOUT);
}

/* The listener's queue is full, so the connection is never answered. */
static long connect_to_full_queue(void)
{
    struct sockaddr_storage address;
    socklen_t length = sizeof address;
    const struct timeval limit = timeout_timeval();
    MUST(getsockname(near_end, (struct sockaddr *)&address, &length) == 0);
    for (;;) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        MUST(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0);
        if (connect(fd, (struct sockaddr *)&address, length) < 0)
            return -1;
    }
}

// clang-format off
#define CALLS(X) \
    X(write_pipe,       SENDS,    PIPE,     0,  write(near_end, pattern, size)) \
    X(write_pty,        SENDS,    PTY,      0,  write(near_end, pattern, size)) \
    X(write_local,      SENDS,    LOCAL,    0,  write(near_end, pattern, size)) \
    X(writev_pipe,      SENDS,    PIPE,     0,  writev(near_end, VECTOR(pattern), 3)) \
    X(pwritev2_tcp,     SENDS,    TCP,      0,  pwritev2(near_end, VECTOR(pattern), 3, -1, 0)) \
    X(send_tcp,         SENDS,    TCP,      0,  send(near_end, pattern, size, MSG_NOSIGNAL)) \
    X(sendmsg_local,    SENDS,    LOCAL,    0,  sendmsg(near_end, MESSAGE(pattern), 0)) \
    X(sendfile_tcp,     SENDS,    TCP,      0,  sendfile(near_end, file_with_pattern(), NULL, size + split)) \
    X(splice_local,     SENDS,    LOCAL,    0,  splice(pipe_with_pattern(), NULL, near_end, NULL, size + split, 0)) \
    X(waitall_tcp,      RECEIVES, TCP,      0,  recv(near_end, buffer, size, MSG_WAITALL)) \
    X(waitall_recvmsg,  RECEIVES, LOCAL,    0,  recvmsg(near_end, MESSAGE(buffer), MSG_WAITALL)) \
    X(waitall_to_end,   RECEIVES, LOCAL,    0,  recv(near_end, buffer, size + split, MSG_WAITALL)) \
    X(waitall_peek,     RECEIVES, TCP,      40, recv(near_end, buffer, size, MSG_WAITALL | MSG_PEEK)) \
    X(low_water,        RECEIVES, LOCAL,    40, receive_to_low_water()) \
    X(recvmmsg_local,   RECEIVES, LOCAL,    40, receive_messages()) \
    X(vmin_pty,         RECEIVES, PTY,      40, read_with_vmin()) \
    X(read_zero,        FILLS,    NOTHING,  0,  read(open("/dev/zero", O_RDONLY), buffer, size)) \
    X(getrandom_large,  FILLS,    NOTHING,  0,  syscall(SYS_getrandom, buffer, size, 0)) \
    X(recv_timeout,     EXPIRES,  TCP,      0,  recv(near_end, buffer, size, 0)) \
    X(read_timeout,     EXPIRES,  LOCAL,    0,  read(near_end, buffer, size)) \
    X(splice_timeout,   EXPIRES,  TCP,      0,  splice_from_socket()) \
    X(vtime_pty,        EXPIRES,  PTY,      0,  read(near_end, buffer, size)) \
    X(accept_timeout,   EXPIRES,  LISTENER, 0,  accept(near_end, NULL, NULL)) \
    X(connect_timeout,  EXPIRES,  LISTENER, 0,  connect_to_full_queue()) \
    X(epoll_wait,       EXPIRES,  NOTHING,  0,  epoll_wait(epoll_create1(0), (void *)buffer, 1, timeout_ms)) \
    X(epoll_pwait,      EXPIRES,  NOTHING,  0,  epoll_pwait(epoll_create1(0), (void *)buffer, 1, timeout_ms, NULL)) \
    X(sigtimedwait,     EXPIRES,  NOTHING,  0,  wait_for_signal()) \
    X(semtimedop,       EXPIRES,  NOTHING,  0,  wait_for_semaphore()) \
    X(io_getevents,     EXPIRES,  NOTHING,  0,  wait_for_events()) \
    X(poll,             EXPIRES,  NOTHING,  0,  poll(NULL, 0, timeout_ms)) \
    X(ppoll,            EXPIRES,  NOTHING,  0,  ppoll(NULL, 0, TIMEOUT, NULL)) \
    X(select,           EXPIRES,  NOTHING,  0,  select(0, NULL, NULL, NULL, (struct timeval[]){timeout_timeval()})) \
    X(nanosleep,        EXPIRES,  NOTHING,  0,  nanosleep(TIMEOUT, NULL)) \
    X(send_timeout,     CLOGS,    TCP,      0,  send(near_end, pattern, size, 0)) \
    X(sendmsg_timeout,  CLOGS,    LOCAL,    0,  sendmsg(near_end, MESSAGE(pattern), 0))

#define DEFINE(name, manner, medium, size, expression) static long call_##name(void) { return expression; }
#define ROW(name, manner, medium, size, expression) {#name, manner, medium, size, call_##name},
CALLS(DEFINE)

static const struct call {
    const char *name;
    enum manner manner;
    enum medium medium;
    size_t size; /* 0: the seed picks it */
    long (*make)(void);
} calls[] = {CALLS(ROW)};
// clang-format on

static void keep_buffers_small(int fd)
{
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){16384}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){65536}, sizeof(int));
}

static void open_tcp(bool connected, int ends[2])
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = ends[0] = ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    keep_buffers_small(listener);
    MUST(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 0) == 0);
    MUST(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    if (!connected)
        return;
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    keep_buffers_small(ends[1]);
    MUST(connect(ends[1], (struct sockaddr *)&address, sizeof address) == 0);
    ends[0] = accept(listener, NULL, NULL);
}

static void open_medium(const struct call *call)
{
    int ends[2] = {-1, -1};
    struct termios modes = {0};
    bool timed = call->manner == EXPIRES || call->manner == CLOGS;
    if (call->medium == PIPE)
        MUST(pipe(ends) == 0);
    if (call->medium == LOCAL)
        MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    if (call->medium == TCP || call->medium == LISTENER)
        open_tcp(call->medium == TCP, ends);
    if (call->medium == PTY) {
        cfmakeraw(&modes);
        modes.c_cc[VMIN] = !timed;
        modes.c_cc[VTIME] = timed ? (cc_t)(timeout_ms / 100) : 0;
        MUST(openpty(&ends[0], &ends[1], NULL, &modes, NULL) == 0);
    }
    far_end = ends[0];
    near_end = ends[1];
    const struct timeval limit = timeout_timeval();
    if (timed)
        setsockopt(near_end, SOL_SOCKET, call->manner == CLOGS ? SO_SNDTIMEO : SO_RCVTIMEO, &limit,
                   sizeof limit);
}

static pid_t fork_helper(void)
{
    pid_t pid = fork();
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

/* Reads to the end, and gives the number of bytes, or 0 if they are not the pattern's. */
static size_t drain(bool slowly)
{
    size_t total = 0;
    for (ssize_t count; (count = read(far_end, buffer + total, size / 8)) > 0; total += (size_t)count)
        if (slowly && total / (size / 8) != (total + (size_t)count) / (size / 8))
            usleep(4000);
    return memcmp(buffer, pattern, total) == 0 ? total : 0;
}

static void feed(size_t from)
{
    for (size_t count; from < size; from += count) {
        usleep(4000);
        count = size - from < size / 8 ? size - from : size / 8;
        MUST(write(far_end, pattern + from, count) == (ssize_t)count);
    }
    shutdown(far_end, SHUT_WR);
}

static void *let_children_exit(void *unused)
{
    while (!over) {
        pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): the child only exits
        if (pid == 0)
            _exit(0);
        waitpid(pid, NULL, 0);
        usleep(5000);
    }
    return unused;
}

static void *use_descriptors(void *unused)
{
    int nameless = memfd_create("noise", 0), named = open(".", O_RDONLY);
    while (!over) {
        fchmod(nameless, 0600);
        futimens(named, NULL);
        usleep(5000);
    }
    return unused;
}

static void start_timer(int signal, int first_ms, int period_ms)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    MUST(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    MUST(timer_settime(timer, 0, &(struct itimerspec){span(period_ms), span(first_ms)}, NULL) == 0);
}

static void on_signal(int signal)
{
    (void)signal;
}

static void start_noise(enum noise noise)
{
    bool all = noise == EVERYTHING || noise == HANDLED;
    pid_t subject = getpid();
    pthread_t thread;
    sigset_t handled;
    sigemptyset(&handled);
    sigaddset(&handled, SIGUSR2);
    signal(SIGUSR1, SIG_IGN);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal}, NULL);
    if ((all || noise == SIGNALS) && fork_helper() == 0) {
        close(near_end);
        while (kill(subject, SIGUSR1) == 0)
            usleep(5000);
        _exit(0);
    }
    pthread_sigmask(SIG_BLOCK, &handled, NULL);
    if (all || noise == CHILDREN)
        pthread_create(&thread, NULL, let_children_exit, NULL);
    if (all || noise == DESCRIPTORS)
        pthread_create(&thread, NULL, use_descriptors, NULL);
    pthread_sigmask(SIG_UNBLOCK, &handled, NULL);
    /* A new thread takes pending signals as it starts, and cannot be kept from that. */
    usleep(10000);
    if (all || noise == TIMER)
        start_timer(SIGWINCH, 3, 3 * slowness());
    if (noise == ONE_SIGNAL)
        start_timer(SIGURG, timeout_ms * 4 / 5, 0);
    if (noise == HANDLED)
        start_timer(SIGUSR2, timeout_ms / 4, timeout_ms / 4);
}

/* Appends how the call ended. Returns false if a busy machine can explain that, so that it is tried again
 * with more time. A call that really loses its deadline is late however long the time-out is. */
static bool run_trial(const struct call *call, enum noise noise, char *line)
{
    size_t *received =
        mmap(NULL, sizeof *received, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bool cut = noise == HANDLED, sends = call->manner == SENDS || call->manner == CLOGS;
    bool stalls = cut || call->manner == CLOGS;
    open_medium(call);
    if (call->manner == RECEIVES)
        MUST(write(far_end, pattern, 7) == 7);
    pid_t peer = !stalls && (sends || call->manner == RECEIVES) ? fork_helper() : -1;
    if (peer == 0) {
        close(near_end);
        sends ? (void)(*received = drain(true)) : feed(7);
        _exit(0);
    }
    start_noise(noise);
    /* A call that would never return ends the process instead. */
    start_timer(SIGKILL, 4 * timeout_ms + 2000, 0);
    double began = now_ms();
    long result = call->make();
    int code = errno;
    double took = now_ms() - began;
    over = true;
    signal(SIGUSR2, SIG_IGN);
    close(near_end);
    if (peer > 0)
        waitpid(peer, NULL, 0);
    else if (sends)
        *received = drain(false);

    bool intact =
        sends ? *received == (size_t)result
              : call->manner != RECEIVES || result < 0 || memcmp(buffer, pattern, (size_t)result) == 0;
    /* How much a socket's buffers take is up to the kernel. */
    bool some = sends && stalls && call->medium != PIPE && result > 0 && (size_t)result < size;
    line += result < 0 ? sprintf(line, "%s", strerrorname_np(code))
            : some     ? sprintf(line, "short")
                       : sprintf(line, "%ld", result);
    if (result > 0 && !intact)
        line += sprintf(line, " wrong data");
    if (cut)
        return call->manner == EXPIRES ? result < 0 && code == EINTR : result > 0;
    if (call->manner != EXPIRES && call->manner != CLOGS)
        return true;
    /* The kernel counts these time-outs in ticks of up to 10 ms. */
    bool early = took<timeout_ms - 10, late = took> timeout_ms * 1.5;
    sprintf(line, early ? " early" : late ? " late" : " on time");
    return !late;
}

static void try_call(const struct call *call, enum noise noise, char *line)
{
    int length = sprintf(line, "%s, %zu bytes, %s: ", call->name, size, noise_names[noise]), status = -1;
    timeout_ms = FIRST_TIMEOUT_MS;
    for (int attempt = 0; attempt < ATTEMPTS && status; attempt++, timeout_ms *= 2) {
        sprintf(line + length, "hangs");
        pid_t pid = fork_helper();
        if (pid == 0)
            _exit(!run_trial(call, noise, line + length));
        waitpid(pid, &status, 0);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    srandom((unsigned)strtoul(argv[1], NULL, 10));
    size_t trials = strtoul(argv[2], NULL, 10) * COUNT_OF(calls), running = 0;
    char(*lines)[LINE] = mmap(NULL, trials * LINE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = (unsigned char)random();
    for (size_t i = 0; i < trials; i++) {
        const struct call *call = &calls[i % COUNT_OF(calls)];
        size = DATA_MAX / 2 + (size_t)random() % (DATA_MAX / 4);
        size = call->size ? call->size : call->manner == FILLS ? ENDLESS_SIZE : size;
        split = 1 + (size_t)random() % (size / 4);
        enum noise noise = (enum noise)(random() % (call->manner == FILLS ? HANDLED : NOISE_COUNT));
        for (int named = 0; argc > 4 && named < NOISE_COUNT; named++)
            noise = strcmp(argv[4], noise_names[named]) == 0 ? (enum noise)named : noise;
        if (argc > 3 && !strstr(call->name, argv[3]))
            continue;
        if (fork_helper() == 0) {
            try_call(call, noise, lines[i]);
            _exit(0);
        }
        if (++running >= AT_ONCE)
            wait(NULL);
    }
    while (wait(NULL) > 0)
        continue;
    for (size_t i = 0; i < trials; i++)
        if (lines[i][0])
            puts(lines[i]);
    return 0;
}
