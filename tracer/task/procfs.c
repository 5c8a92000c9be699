#include "tracer/task/procfs.h"

#include "policy/util/file.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/nsfs.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    PROCFS_FILE_MAX = 64 << 20
};

struct proc_path {
    char text[96];
};

static struct proc_path proc_path(pid_t tid, const char *name)
{
    struct proc_path path;
    snprintf(path.text, sizeof path.text, "/proc/%d/%s", tid, name);
    return path;
}

int procfs_open(pid_t tid, const char *name, int flags)
{
    const struct proc_path path = proc_path(tid, name);
    return open(path.text, flags | O_CLOEXEC);
}

int procfs_read(pid_t tid, const char *name, struct buf *out)
{
    const struct proc_path path = proc_path(tid, name);
    return file_read_at(AT_FDCWD, path.text, PROCFS_FILE_MAX, out);
}

int link_read(int dirfd, const char *path, struct buf *out)
{
    char text[PATH_MAX];
    ssize_t length = readlinkat(dirfd, path, text, sizeof text);
    buf_truncate(out, 0);
    if (length == sizeof text)
        errno = ENAMETOOLONG;
    if (length < 0 || length == sizeof text)
        return -1;
    buf_add(out, text, (size_t)length);
    return 0;
}

int procfs_read_link(pid_t tid, const char *name, struct buf *out)
{
    const struct proc_path path = proc_path(tid, name);
    return link_read(AT_FDCWD, path.text, out);
}

static const char *find_field(const struct buf *text, const char *key)
{
    for (const char *line = buf_str(text); *line; line += *line == '\n') {
        const char *rest = text_after(line, key);
        if (rest && *rest == ':')
            return rest + 1 + strspn(rest + 1, " \t");
        line = strchrnul(line, '\n');
    }
    return "";
}

long long procfs_number(const struct buf *text, const char *key, long long otherwise)
{
    const char *field = find_field(text, key);
    return *field ? strtoll(field, NULL, 10) : otherwise;
}

static unsigned read_numbers(const struct buf *text, const char *key, pid_t out[PID_LEVELS])
{
    unsigned count = 0;
    const char *at = find_field(text, key);
    for (char *end = NULL; count < PID_LEVELS && *at && *at != '\n'; at = end) {
        out[count] = (pid_t)strtoll(at, &end, 10);
        if (end == at)
            break;
        count++;
    }
    return count;
}

static uint64_t read_mask(const struct buf *text, const char *key)
{
    return strtoull(find_field(text, key), NULL, 16);
}

int procfs_status_at(int dirfd, const char *path, struct task_status *out)
{
    AUTO_BUF struct buf text = {0};
    if (file_read_at(dirfd, path, PROCFS_FILE_MAX, &text) < 0)
        return -1;
    pid_t uids[PID_LEVELS] = {0};
    read_numbers(&text, "Uid", uids);
    long long kibibytes = procfs_number(&text, "RssAnon", 0) + procfs_number(&text, "RssShmem", 0) +
                          procfs_number(&text, "VmSwap", 0);
    *out = (struct task_status){
        .state = *find_field(&text, "State"),
        .process = (pid_t)procfs_number(&text, "Tgid", 0),
        .parent = (pid_t)procfs_number(&text, "PPid", 0),
        .real_uid = (uid_t)uids[0],
        .effective_uid = (uid_t)uids[1],
        .saved_uid = (uid_t)uids[2],
        .pending = read_mask(&text, "SigPnd") | read_mask(&text, "ShdPnd"),
        .blocked = read_mask(&text, "SigBlk"),
        .ignored = read_mask(&text, "SigIgn"),
        .caught = read_mask(&text, "SigCgt"),
        .sleeps = (uint64_t)procfs_number(&text, "voluntary_ctxt_switches", 0),
        .resident = (uint64_t)kibibytes * 1024,
    };
    out->finished = out->state == 'Z' && procfs_number(&text, "Threads", 0) <= 1;
    out->levels = read_numbers(&text, "NSpid", out->tids);
    read_numbers(&text, "NStgid", out->pids);
    read_numbers(&text, "NSpgid", out->groups);
    errno = ESRCH;
    return out->levels ? 0 : -1;
}

int procfs_status(pid_t tid, struct task_status *out)
{
    const struct proc_path path = proc_path(tid, "status");
    return procfs_status_at(AT_FDCWD, path.text, out);
}

bool pid_is_unused(pid_t pid)
{
    return pid <= 0 || (kill(pid, 0) < 0 && errno == ESRCH);
}

bool status_ignores(const struct task_status *status, int signal)
{
    uint64_t by_default =
        signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
    return (status->ignored | (by_default & ~status->caught)) & signal_bit(signal);
}

bool procfs_resting_place(pid_t tid, struct resting_place *out)
{
    /* "running", or the call's number and a row of registers that ends with the instruction pointer. */
    AUTO_BUF struct buf text = {0};
    const char *last = procfs_read(tid, "syscall", &text) == 0 ? strrchr(buf_str(&text), ' ') : NULL;
    if (!last)
        return false;
    *out = (struct resting_place){(int)strtol(buf_str(&text), NULL, 10), strtoull(last, NULL, 16)};
    return out->address != 0;
}

pid_t procfs_pidfd_target(pid_t tid, int fd)
{
    char name[32];
    AUTO_BUF struct buf text = {0};
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    return procfs_read(tid, name, &text) == 0 ? (pid_t)procfs_number(&text, "Pid", 0) : 0;
}

static int borrow_from(pid_t owner, unsigned pidfd_flags, int fd, uint64_t inode)
{
    struct stat info;
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, owner, pidfd_flags);
    AUTO_CLOSE int copy = pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
    return copy >= 0 && fstat(copy, &info) == 0 && info.st_ino == inode ? take_fd(&copy) : -1;
}

int descriptor_borrow(pid_t pid, pid_t tid, int fd, uint64_t inode)
{
    /* A thread may have a table of its own, or a leader that has ended. Linux 6.9 can ask the thread itself.
     */
    enum {
        PIDFD_FOR_THREAD = O_EXCL
    };
    int copy = borrow_from(pid, 0, fd, inode);
    return copy >= 0 || tid == pid ? copy : borrow_from(tid, PIDFD_FOR_THREAD, fd, inode);
}

bool procfs_namespace_contains(pid_t viewer, pid_t inner, unsigned steps)
{
    AUTO_CLOSE int wanted = procfs_open(viewer, "ns/pid", O_RDONLY);
    AUTO_CLOSE int found = procfs_open(inner, "ns/pid", O_RDONLY);
    for (; steps && found >= 0; steps--) {
        AUTO_CLOSE int child = found;
        found = ioctl(child, NS_GET_PARENT);
    }
    struct stat a, b;
    return wanted >= 0 && found >= 0 && fstat(wanted, &a) == 0 && fstat(found, &b) == 0 &&
           a.st_ino == b.st_ino;
}
