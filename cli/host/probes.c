#include "cli/host/probes.h"

#include "cli/directories.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/tree.h"
#include "tracer/path/folding.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>

/* A record needs locks, reserved space and a shared mapping, which not every file system has. */
int probe_state(struct error *err)
{
    const size_t size = 4096;
    const char *directory = directories_sessions();
    if (directory_make(directory, 0700, err) < 0)
        return -1;
    AUTO_FREE char *path = xasprintf("%s/.doctor.XXXXXX", directory);
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) < 0 || (errno = posix_fallocate(fd, 0, size)) != 0 ||
        lockf(fd, F_TLOCK, 0) < 0)
        return error_set(err, errno, "cannot write and lock a file");
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return page == MAP_FAILED ? error_set(err, errno, "cannot map a file") : munmap(page, size);
}

int probe_local_state(struct error *err)
{
    static const struct {
        uint32_t magic;
        const char *name;
    } shared[] = {
        {NFS_SUPER_MAGIC, "NFS"}, {0xff534d42, "SMB"},  {0xfe534d42, "SMB"},
        {V9FS_MAGIC, "9P"},       {0x65735546, "FUSE"},
    };
    struct statfs system;
    for (size_t i = 0; i < COUNT_OF(shared) && statfs(directories_sessions(), &system) == 0; i++)
        if ((uint32_t)system.f_type == shared[i].magic)
            return error_set(err, 0, "the state directory is on %s", shared[i].name);
    return 0;
}

int probe_exact_case(struct error *err)
{
    AUTO_FREE char *workspace = directories_workspace();
    return workspace && directory_folds(workspace)
               ? error_set(err, 0, "%s ignores case, or does not say", workspace)
               : 0;
}

static _Noreturn void become_session(const char *state, const char *workspace, int output)
{
    if (setenv("XDG_STATE_HOME", state, 1) == 0 && chdir(workspace) == 0 &&
        dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0)
        execl(directories_binary(), "agenttrace", "run", "--quiet", "--timeout", "60s", "--workspace",
              workspace, "--", "/bin/sh", "-c", "echo >file && read line <file", NULL);
    _exit(127);
}

static int run_session(const char *directory, struct error *err)
{
    AUTO_FREE char *state = xasprintf("%s/state", directory);
    AUTO_FREE char *workspace = xasprintf("%s/workspace", directory);
    AUTO_CLOSE int output = memfd_create("doctor", MFD_CLOEXEC);
    AUTO_BUF struct buf said = {0};
    int status = 0;
    pid_t child = output < 0 || mkdir(workspace, 0700) < 0 ? -1 : fork();
    if (child == 0)
        become_session(state, workspace, output);
    if (child < 0 || waitpid(child, &status, 0) < 0 || lseek(output, 0, SEEK_SET) < 0 ||
        fd_read_all(output, 1 << 20, &said) < 0)
        return error_set(err, errno, "cannot start a session");
    const char *text = buf_str(&said);
    return status == 0 ? 0 : error_set(err, 0, "it failed: %.*s", (int)strcspn(text, "\n"), text);
}

int probe_session(struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s/.doctor.XXXXXX", directories_sessions());
    if (!mkdtemp(directory))
        return error_set(err, errno, "cannot make a directory for it");
    struct error ignored;
    int result = run_session(directory, err);
    (void)!tree_remove(directory, &ignored);
    return result;
}
