#include "policy/util/program.h"

#include "policy/util/file.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

enum {
    SIGNALLED_STATUS = 128
};

int status_of_wait(int wait_status)
{
    return WIFSIGNALED(wait_status) ? SIGNALLED_STATUS + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int program_run(const struct program_call *call, struct buf *out, struct error *err)
{
    int ends[2] = {-1, -1}, wait_status = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_set(err, errno, "cannot run %s", call->argv[0]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    if (call->takes_errors)
        posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    if (call->directory)
        posix_spawn_file_actions_addchdir_np(&actions, call->directory);
    pid_t child = 0;
    int code = posix_spawn(&child, call->path, &actions, NULL, (char *const *)call->argv,
                           call->environment ?: environ);
    posix_spawn_file_actions_destroy(&actions);
    close_fd(&ends[1]);
    bool started = code == 0;
    if (started && fd_read_all(ends[0], call->limit, out) < 0)
        code = errno;
    close_fd(&ends[0]);
    while (started && waitpid(child, &wait_status, 0) < 0 && errno == EINTR)
        continue;
    return code ? error_set(err, code, "cannot run %s", call->argv[0]) : status_of_wait(wait_status);
}
