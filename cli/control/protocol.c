#include "cli/control/protocol.h"

#include "cli/command.h"
#include "cli/commands/session.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/path.h"
#include "policy/util/text.h"
#include "tracer/tracer.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>

enum {
    REPLY_LIMIT = 64 << 20,
    REPLY_TIMEOUT_SECONDS = 30,
    WHY_LIMIT = 1 << 20,
    STOP_PATIENCE_MS = 2000,
};

struct control_address control_address_in(int dirfd)
{
    struct control_address address = {.name.sun_family = AF_UNIX, .length = sizeof address.name};
    snprintf(address.name.sun_path, sizeof address.name.sun_path, "/proc/self/fd/%d/" CONTROL_SOCKET, dirfd);
    return address;
}

int control_find_session(const char *name, struct session_entry *session)
{
    int status = cli_session_find_live(name, session);
    if (status == 0 && !session->directory)
        return cli_failf(EXIT_BAD_SESSION, "%s is not among this user's sessions", session->database);
    return status;
}

static int connect_to(const struct control_address *address)
{
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval limit = {.tv_sec = REPLY_TIMEOUT_SECONDS};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) < 0 ||
        connect(fd, (const struct sockaddr *)&address->name, address->length) < 0)
        return -1;
    return take_fd(&fd);
}

static int exchange(int fd, const char *request, struct buf *answer, struct error *err)
{
    AUTO_BUF struct buf reply = {0};
    bool failed = send(fd, request, strlen(request), MSG_NOSIGNAL) < 0 || shutdown(fd, SHUT_WR) < 0 ||
                  fd_read_all(fd, REPLY_LIMIT, &reply) < 0;
    if (failed && errno == EAGAIN)
        return error_set(err, ETIMEDOUT, "the session's supervisor, which may be stopped, does not reply");
    if (failed && errno != EPIPE && errno != ECONNRESET)
        return error_set(err, errno, "cannot talk to the session's supervisor");
    if (failed || reply.length == 0)
        return error_set(err, ECONNREFUSED, "the session has ended");
    if (reply.data[0] != CONTROL_OK)
        return error_set(err, 0, "%s", reply.data + 1);
    buf_add(answer, reply.data + 1, reply.length - 1);
    return 0;
}

/* 0 when it is in another pid namespace. */
static pid_t peer_of(int fd)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.pid : 0;
}

/* A parent hears of a stop once every thread has stopped. */
static bool is_running(pid_t pid)
{
    AUTO_FREE char *pattern = xasprintf("/proc/%d/task/*/status", pid);
    AUTO_BUF struct buf status = {0};
    CLEANUP(globfree) glob_t threads = {0};
    glob(pattern, GLOB_NOSORT, NULL, &threads);
    for (size_t i = 0; i < threads.gl_pathc; i++)
        if (file_read_at(AT_FDCWD, threads.gl_pathv[i], 1 << 20, &status) == 0 &&
            !strstr(buf_str(&status), "\nState:\tT"))
            return true;
    return false;
}

static int connect_failure(struct error *err)
{
    if (errno == ENOENT || errno == ECONNREFUSED)
        return error_set(err, ECONNREFUSED, "the session has ended");
    return error_set(err, errno, "cannot reach the session's supervisor");
}

int control_request(const char *directory, const char *request, struct buf *answer, struct error *err)
{
    AUTO_CLOSE int dirfd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dirfd < 0)
        return connect_failure(err);
    struct control_address address = control_address_in(dirfd);
    AUTO_CLOSE int fd = connect_to(&address);
    if (fd < 0)
        return connect_failure(err);
    pid_t supervisor = peer_of(fd);
    /* Someone's SIGSTOP leaves no watcher that would wake it. */
    if (supervisor > 0 && text_equal(request, CONTROL_STOP))
        kill(supervisor, SIGCONT);
    buf_truncate(answer, 0);
    int status = exchange(fd, request, answer, err);
    /* A shell that takes the job for running would not continue it at `fg`. */
    for (int waited = 0; waited < STOP_PATIENCE_MS && faccessat(dirfd, CONTROL_SUSPENDED, F_OK, 0) == 0 &&
                         is_running(supervisor);
         waited++)
        poll(NULL, 0, 1);
    return status;
}

bool control_read_suspended(const char *directory, struct buf *questions)
{
    AUTO_FREE char *path = path_child(directory, CONTROL_SUSPENDED);
    return file_read_at(AT_FDCWD, path, REPLY_LIMIT, questions) == 0;
}

/* The pid of the process's tracer: 0 for none, and -1 when it is gone or cannot be examined. */
static long tracer_of(const char *status_path)
{
    AUTO_BUF struct buf status = {0};
    if (file_read_at(AT_FDCWD, status_path, 1 << 20, &status) < 0)
        return -1;
    static const char field[] = "\nTracerPid:\t";
    const char *line = strstr(buf_str(&status), field);
    if (!line || strstr(status.data, "\nState:\tZ") || strstr(status.data, "\nState:\tX"))
        return -1;
    return strtol(line + strlen(field), NULL, 10);
}

bool process_is_untraced(int pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/status", pid);
    return tracer_of(path) == 0;
}

bool control_inside_session(void)
{
    /* The variable alone proves nothing, as anyone can set it. Within a nested pid namespace the tracer is
     * invisible, but the filter's refusal of clone3 is not: the kernel itself would answer EINVAL. */
    const char *id = getenv(SESSION_VARIABLE);
    if (!id || *id == '\0' || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1)
        return false;
    return tracer_of("/proc/self/status") > 0 || (syscall(SYS_clone3, NULL, 0) < 0 && errno == ENOSYS);
}

int control_ask_why(const char *subject, struct buf *answer, struct error *err)
{
    int length = prctl(TRACER_QUERY, subject ? subject : "", buf_reserve(answer, WHY_LIMIT),
                       (unsigned long)WHY_LIMIT, 0);
    if (length < 0)
        return error_set(err, errno, "cannot ask the session's supervisor");
    buf_truncate(answer, answer->length + (size_t)length);
    return 0;
}
