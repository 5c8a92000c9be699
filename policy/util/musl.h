/* What agenttrace uses of glibc, and musl lacks or has only in its latest versions. The build puts this
 * header in front of every file when the C library is not glibc. */
#pragma once

/* musl's struct statx, where it has one, lacks the mount's id. So it is declared under another name, and the
 * kernel's own is used. */
#define statx statx_of_musl
#define statx_timestamp statx_timestamp_of_musl
#define renameat2 renameat2_of_musl
#include <stdio.h>
#include <sys/stat.h>
#undef statx
#undef statx_timestamp
#undef renameat2

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/stat.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* musl makes these macros for pread and pwrite, which spoils the names of the system calls. */
#undef pread64
#undef pwrite64

/* musl counts O_PATH among the access modes, and the kernel does not. */
#undef O_ACCMODE
#define O_ACCMODE 3

#ifndef RENAME_NOREPLACE
#define RENAME_NOREPLACE 1
#define RENAME_EXCHANGE 2
#define RENAME_WHITEOUT 4
#endif
#ifndef RWF_NOWAIT
#define RWF_NOWAIT 8
#endif
#define ACCESSPERMS 0777
#define ALLPERMS 07777
#define S_BLKSIZE 512
#define W_EXITCODE(status, signal) ((status) << 8 | (signal))
#define W_STOPCODE(signal) ((signal) << 8 | 0x7f)

#define TEMP_FAILURE_RETRY(call)                 \
    ({                                           \
        long result_;                            \
        do                                       \
            result_ = (long)(call);              \
        while (result_ == -1 && errno == EINTR); \
        result_;                                 \
    })

static inline int statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *out)
{
    return (int)syscall(SYS_statx, dirfd, path, flags, mask, out);
}

static inline int renameat2(int from_dir, const char *from, int to_dir, const char *to, unsigned flags)
{
    return (int)syscall(SYS_renameat2, from_dir, from, to_dir, to, flags);
}

/* musl keeps two leading slashes, and a rule for such a path would match nothing. */
static inline char *realpath_with_one_slash(const char *path, char *out)
{
    return realpath(path[0] == '/' ? path + strspn(path, "/") - 1 : path, out);
}
#define realpath realpath_with_one_slash

static inline int group_member(gid_t group)
{
    int count = getgroups(0, NULL), found = group == getegid();
    gid_t *groups = calloc((size_t)count + 1, sizeof *groups);
    for (count = groups ? getgroups(count, groups) : 0; count > 0; count--)
        found |= groups[count - 1] == group;
    free(groups);
    return found;
}

/* A change of the date during the wait makes it longer or shorter. */
static inline int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
                                         const struct timespec *due)
{
    const long second = 1000000000;
    struct timespec own, wall;
    clock_gettime(clock, &own);
    clock_gettime(CLOCK_REALTIME, &wall);
    long long ns =
        (wall.tv_sec + due->tv_sec - own.tv_sec) * second + wall.tv_nsec + due->tv_nsec - own.tv_nsec;
    return pthread_cond_timedwait(condition, lock, &(struct timespec){ns / second, ns % second});
}

/* The errors that supervised calls usually end in. Callers show any other by its number. */
static inline const char *strerrorname_np(int code)
{
    // clang-format off
#define NAME(error) [error] = #error
    static const char *const names[] = {
        NAME(EPERM), NAME(ENOENT), NAME(ESRCH), NAME(EINTR), NAME(EIO), NAME(ENXIO), NAME(ENOEXEC), NAME(EBADF),
        NAME(EAGAIN), NAME(EACCES), NAME(EBUSY), NAME(EEXIST), NAME(EXDEV), NAME(ENOTDIR), NAME(EISDIR),
        NAME(EINVAL), NAME(ENOSPC), NAME(EROFS), NAME(ENAMETOOLONG), NAME(ENOSYS), NAME(ENOTEMPTY), NAME(ELOOP),
        NAME(EADDRINUSE), NAME(ENETUNREACH), NAME(ETIMEDOUT), NAME(ECONNREFUSED), NAME(EHOSTUNREACH),
        NAME(EINPROGRESS), NAME(EDQUOT),
    };
#undef NAME
    // clang-format on
    return code > 0 && (size_t)code < sizeof names / sizeof *names ? names[code] : NULL;
}
