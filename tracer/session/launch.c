#include "tracer/session/launch.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/which.h"
#include "tracer/loop/events.h"
#include "tracer/loop/wake.h"
#include "tracer/supervisor.h"
#include "tracer/syscall/filter.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

struct failure {
    enum end_cause cause;
    struct error error;
};

static const char *find_variable(char *const *envp, const char *prefix)
{
    for (; envp && *envp; envp++)
        if (text_after(*envp, prefix))
            return text_after(*envp, prefix);
    return NULL;
}

/* Like a shell, runs a file of no known format as a script. Returns with errno set. */
static void execute(const char *path, char *const *argv, char *const *envp)
{
    execve(path, argv, envp);
    if (errno != ENOEXEC)
        return;
    AUTO_STRV struct strv words = {0};
    strv_add(&words, "/bin/sh");
    strv_add(&words, path);
    while (*++argv)
        strv_add(&words, *argv);
    execve(words.items[0], words.items, envp);
}

static int prepare_child(const struct tracer *tracer, const struct launch *launch, struct error *err)
{
    if (launch->detached && setsid() < 0)
        return error_set(err, errno, "cannot leave the terminal");
    for (int fd = 0; fd < (int)COUNT_OF(launch->stdio); fd++)
        if (launch->stdio[fd] && dup2(launch->stdio[fd], fd) < 0)
            return error_set(err, errno, "cannot redirect descriptor %d", fd);
    if (launch->cwd && chdir(launch->cwd) < 0)
        return error_set(err, errno, "cannot enter %s", launch->cwd);
    if (launch->confine && launch->confine(launch->confine_context, err) < 0)
        return -1;
    setrlimit(RLIMIT_NOFILE, &tracer->descriptors);
    const struct filter_options filter = {.skip_reads = tracer->options.skip_reads,
                                          .count_forks = tracer->options.limits.max_processes};
    return filter_install(&filter, err);
}

static struct failure start_command(const struct tracer *tracer, const struct launch *launch)
{
    struct failure failure = {.cause = END_CANNOT_ENFORCE};
    if (prepare_child(tracer, launch, &failure.error) < 0)
        return failure;
    const char *name = launch->program ? launch->program : launch->argv[0];
    AUTO_FREE char *path =
        strchr(name, '/') ? xstrdup(name) : which(name, find_variable(launch->envp, "PATH="));
    errno = ENOENT;
    if (path)
        execute(path, launch->argv, launch->envp);
    int code = errno;
    failure.cause = code == ENOENT || code == ENOTDIR ? END_NOT_FOUND : END_NOT_EXECUTABLE;
    if (failure.cause == END_NOT_EXECUTABLE)
        error_fill(&failure.error, code, "cannot run %s", path);
    else if (path && access(path, F_OK) == 0)
        error_fill(&failure.error, 0, "cannot run %s: its interpreter was not found", path);
    else
        error_fill(&failure.error, 0, "%s: command not found", name);
    return failure;
}

static _Noreturn void run_child(const struct tracer *tracer, const struct launch *launch, int channel)
{
    char go = 0;
    /* Without this byte the child was not seized, or the supervisor is dead. */
    if (read(channel, &go, 1) == 1) {
        wake_restore();
        const struct failure failure = start_command(tracer, launch);
        if (write(channel, &failure, sizeof failure) < 0)
            _exit(126);
    }
    _exit(127);
}

static int seize(pid_t pid, struct error *err)
{
    if (ptrace(PTRACE_SEIZE, pid, NULL, STOP_OPTIONS) < 0)
        return error_set(err, 0,
                         "cannot supervise the command: ptrace is forbidden here (%s), by "
                         "kernel.yama.ptrace_scope, a container's "
                         "seccomp profile or an outer tracer; `agenttrace doctor` tells more",
                         strerror(errno));
    return 0;
}

static int fork_child(const struct tracer *tracer, const struct launch *launch, struct child *out,
                      struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(err, errno, "cannot start the command");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];

    /* Signals wait until the child has its own dispositions back. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0) {
        close(ours);
        run_child(tracer, launch, theirs);
    }
    int code = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (pid < 0)
        return error_set(err, code, "cannot start the command");
    *out = (struct child){pid, take_fd(&ours)};
    return 0;
}

int launch_child(struct tracer *tracer, const struct launch *launch, struct child *out, struct error *err)
{
    /* Only a dumpable child can be seized. No process of the session is alive to take advantage. */
    prctl(PR_SET_DUMPABLE, 1);
    if (fork_child(tracer, launch, out, err) < 0)
        return -1;
    int result = seize(out->pid, err);
    prctl(PR_SET_DUMPABLE, 0);
    if (result == 0 && write(out->channel, "", 1) < 0)
        result = error_set(err, errno, "cannot start the command");
    if (result < 0) {
        close_fd(&out->channel);
        kill(out->pid, SIGKILL);
        while (waitpid(out->pid, NULL, __WALL) < 0 && errno == EINTR)
            continue;
    }
    return result;
}

int launch_collect(struct child *child, enum end_cause *cause, struct error *err)
{
    AUTO_CLOSE int channel = take_fd(&child->channel);
    struct failure failure;
    if (recv(channel, &failure, sizeof failure, MSG_DONTWAIT) != sizeof failure)
        return 0;
    *cause = failure.cause;
    *err = failure.error;
    return -1;
}
