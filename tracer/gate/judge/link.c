#include "tracer/gate/judge/link.h"

#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "tracer/confine/landlock.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* All that the relay gets of the caller's environment. */
static const char *const kept_variables[] = {"LD_LIBRARY_PATH", "OPENSSL_CONF", "OPENSSL_MODULES",
                                             LANDLOCK_ABI_VARIABLE};

int link_init(struct link *link, struct error *err)
{
    size_t size = sizeof *link->awakenings;
    link->shared = memfd_create("awakenings", MFD_CLOEXEC);
    void *memory = link->shared < 0 || ftruncate(link->shared, (off_t)size) < 0
                       ? MAP_FAILED
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, link->shared, 0);
    if (memory == MAP_FAILED) {
        close_fd(&link->shared);
        return error_set(err, errno, "cannot make shared memory");
    }
    link->awakenings = memory;
    return 0;
}

void link_end(struct link *link)
{
    int status = 0;
    if (!link->pid)
        return;
    kill(link->pid, SIGKILL);
    waitpid(link->pid, &status, 0);
    link->pid = 0;
    if (link->failure.message[0])
        return;
    if (WIFSIGNALED(status))
        error_fill(&link->failure, 0, "the gate's process was killed by %s", signal_name(WTERMSIG(status)));
    else
        error_fill(&link->failure, 0, "the gate's process exited with status %d", WEXITSTATUS(status));
}

static void on_message(void *context, const struct message *message)
{
    struct link *link = context;
    if (!message) {
        link_end(link);
    } else if (message->type == MESSAGE_READY && message->code) {
        error_fill(&link->failure, 0, "the gate's process cannot run: %s", message->text[0]);
    } else if (message->type == MESSAGE_READY && !link->ready) {
        link->ready = true;
        buf_set(&link->certificate, message->text[0]);
    }
    link->handler(link->context, message);
}

/* A session of its own keeps the terminal's signals from it. It ends when the channel does. */
static int spawn(int channel, pid_t *pid)
{
    AUTO_STRV struct strv environment = {0};
    for (size_t i = 0; i < COUNT_OF(kept_variables); i++)
        if (getenv(kept_variables[i]))
            strv_add_owned(&environment, xasprintf("%s=%s", kept_variables[i], getenv(kept_variables[i])));
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, RELAY_CHANNEL_FD);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDONLY, 0);
    char name[] = RELAY_NAME;
    int code = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, (char *[]){name, NULL},
                           environment.items ?: (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = code;
    return code ? -1 : 0;
}

static void send_settings(struct link *link, int roots, int shared)
{
    const struct gate_options *options = link->options;
    const struct upstream *upstream = &options->upstream;
    if (upstream->tunnels.url)
        link_send(link, &(struct message){MESSAGE_PROXY, WAY_TUNNEL_PROXY, .text = {upstream->tunnels.url}});
    if (upstream->plain.url)
        link_send(link, &(struct message){MESSAGE_PROXY, WAY_PLAIN_PROXY, .text = {upstream->plain.url}});
    for (size_t i = 0; i < options->secrets.count; i++) {
        const struct secret *secret = &options->secrets.items[i];
        link_send(link, &(struct message){MESSAGE_SECRET, .text = {secret->value, secret->stand_in}});
    }
    for (size_t i = 0; i < link->names->count; i++)
        link_send(link, &(struct message){MESSAGE_NAME, .text = {link->names->items[i]}});
    if (roots >= 0)
        link_send(link, &(struct message){MESSAGE_ROOTS, .fd = roots});
    link_send(link, &(struct message){MESSAGE_START, options->timeout_ms, .first = *link->awakenings,
                                      .fd = shared});
}

static int start(struct link *link)
{
    const struct gate_options *options = link->options;
    bool speaks_tls =
        link->names->count || options->upstream.tunnels.secure || options->upstream.plain.secure;
    AUTO_CLOSE int roots = speaks_tls ? memfd_create("roots", MFD_CLOEXEC) : -1;
    if (speaks_tls && (roots < 0 || fd_write_all(roots, options->roots.data, options->roots.length) < 0 ||
                       lseek(roots, 0, SEEK_SET) < 0))
        return -1;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    AUTO_CLOSE int theirs = ends[1];
    link->channel = channel_open(link->loop, ends[0], false, on_message, link);
    if (!link->channel || spawn(theirs, &link->pid) < 0) {
        int code = errno;
        channel_close(TAKE(link->channel));
        errno = code;
        return -1;
    }
    send_settings(link, take_fd(&roots), take_fd(&link->shared));
    return 0;
}

bool link_start(struct link *link)
{
    /* A start that failed for want of descriptors or processes is tried again for the next client. */
    if (!link->channel) {
        link->failure.message[0] = '\0';
        if (start(link) < 0)
            error_fill(&link->failure, errno, "the gate's process cannot be started");
    }
    return link->pid != 0;
}

void link_send(struct link *link, const struct message *message)
{
    if (link->pid)
        channel_send(link->channel, message);
    else if (message->fd)
        close(message->fd);
}

void link_free(struct link *link)
{
    channel_close(link->channel);
    buf_free(&link->certificate);
    if (link->awakenings) {
        munmap(link->awakenings, sizeof *link->awakenings);
        close_fd(&link->shared);
    }
}
