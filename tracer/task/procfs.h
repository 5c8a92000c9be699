/* What /proc tells about a task. Failures return -1 with errno set. */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    PID_LEVELS = 33
};

struct task_status {
    char state;    /* R, S, D, Z, ... */
    bool finished; /* a zombie with no thread left */
    pid_t process, parent;
    uid_t real_uid, effective_uid, saved_uid;
    unsigned levels;           /* pid namespaces, from the supervisor's inwards */
    pid_t tids[PID_LEVELS];    /* the task's id at each level */
    pid_t pids[PID_LEVELS];    /* its process's */
    pid_t groups[PID_LEVELS];  /* its process group's, or 0 where that is not visible */
    uint64_t pending, blocked; /* bit N-1 stands for signal N */
    uint64_t ignored, caught;
    uint64_t sleeps;   /* how often it has gone to sleep, or stopped */
    uint64_t resident; /* bytes of anonymous and shared memory, and swap */
};

static inline uint64_t signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

/* Whether no process or thread has this id. */
bool pid_is_unused(pid_t pid);

/* Whether the kernel would drop the signal if the task were not traced. */
bool status_ignores(const struct task_status *status, int signal);

MUST_USE int procfs_open(pid_t tid, const char *name, int flags);
MUST_USE int procfs_read(pid_t tid, const char *name, struct buf *out);
MUST_USE int procfs_read_link(pid_t tid, const char *name, struct buf *out);
MUST_USE int procfs_status(pid_t tid, struct task_status *out);

/* The same for a status file found from `dirfd`, in any procfs. */
MUST_USE int procfs_status_at(int dirfd, const char *path, struct task_status *out);

/* The number after "KEY:" at the start of a line of such a file, or `otherwise`. */
long long procfs_number(const struct buf *text, const char *key, long long otherwise);

/* Replaces `out` with a link's text. */
MUST_USE int link_read(int dirfd, const char *path, struct buf *out);

struct resting_place {
    int call; /* the system call's number, or -1 outside one */
    uint64_t address;
};

/* Finds the instruction at which a task sleeps or is stopped. False while it runs. */
bool procfs_resting_place(pid_t tid, struct resting_place *out);

/* A copy of the descriptor `fd` of thread `tid` in process `pid`, provided that it is the file with this
 * inode. Containers often forbid that. */
MUST_USE int descriptor_borrow(pid_t pid, pid_t tid, int fd, uint64_t inode);

/* Whether `inner` lives in the pid namespace of `viewer`, or in one `steps` below it. */
bool procfs_namespace_contains(pid_t viewer, pid_t inner, unsigned steps);

/* The host's id for the process behind the task's pidfd, or 0 or less. */
pid_t procfs_pidfd_target(pid_t tid, int fd);
