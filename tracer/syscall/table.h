/* The syscall table. It drives the filter, the decoders and the names in the record. */
#pragma once

#include "policy/request.h"

/* Calls with a higher number are unknown to this build, and fail with ENOSYS. */
enum {
    SYSCALL_LAST = 469
};

#define WAIT_FOR_PIDFD 3 /* P_PIDFD, which glibc has only since 2.36 */

enum call_class {
    CALL_UNCLASSIFIED,
    CALL_PASSES, /* never stops */
    CALL_ABSENT, /* fails with ENOSYS, so that its callers fall back on calls that can be judged */
    CALL_REFUSED,
    CALL_OPEN,
    CALL_LIST,   /* stops only when opens for reading do not */
    CALL_CHANGE, /* changes one file or name */
    CALL_MOVE,   /* rename and link */
    CALL_EXEC,
    CALL_SOCKET,
    CALL_ADDRESS, /* connect, bind and the sends */
    CALL_LISTEN,
    CALL_SIGNAL,
    CALL_CLONE,
    CALL_SANDBOX, /* changes mounts, the root or a namespace */
    CALL_MEMORY,  /* could change the pinned area */
    CALL_CONTROL, /* prctl, ioctl and others of which a few commands matter */
    CALL_WAIT,    /* stops only so that its time-out can be kept; see loop/restart.h */
    CALL_REAP,    /* asks whether a child has ended; see decode/reap.c */
    CALL_PTRACE,  /* this and the next are a debugger's; see debug/debug.h */
    CALL_MEMORY_COPY,
    CALL_CLASS_COUNT
};

/* An argument's position. It is never 0, so an omitted column means "no such argument". */
#define ARG(n) ((n) + 1)

enum stop_test {
    STOP_NO_TEST,
    STOP_IF_BITS,
    STOP_IF_EQUAL,
    STOP_IF_NOT_ZERO,
    STOP_IF_NOT_NEGATIVE, /* an int */
    STOP_IF_NEAR_AREA,    /* an address; see pin/area.h */
    STOP_IF_HUGE,         /* a length that could reach the area from further away */
    STOP_IF_LONG_WAIT,    /* an int of milliseconds; it stands alone in its condition */
};

/* One reason to stop: all of its tests hold. STOP_IF_BITS needs every bit of `value`, and
 * STOP_IF_EQUAL compares the low 32 bits, as the kernel does for an int. */
struct stop_condition {
    struct {
        enum stop_test test;
        uint8_t arg;
        uint32_t value;
    } tests[2];
};

struct syscall_spec {
    const char *name;
    enum call_class class;
    enum operation operation;
    enum refusal refusal;
    const struct stop_condition *when; /* ended by an empty row; NULL: always */

    uint8_t fd; /* the descriptor acted on, or the directory that `path` starts from */
    uint8_t path;
    uint8_t new_fd;
    uint8_t new_path;
    uint8_t flags;
    uint8_t mode;
    uint8_t text;  /* a link's text, an attribute's name, a file system type, or argv */
    uint8_t block; /* a structure in memory: open_how, sockaddr, msghdr */
    uint8_t pid;
    uint8_t thread;
    uint8_t signal;

    uint32_t valid_flags;   /* others give EINVAL */
    uint32_t implied_flags; /* of a call without a flags argument, such as creat */
    bool null_is_fd;        /* a null path means the descriptor itself */
    bool no_follow;         /* acts on a last symlink itself */
};

/* The row of a call, or NULL above SYSCALL_LAST. */
const struct syscall_spec *syscall_find(int number);

/* Whether the running kernel is too old for this supervised call. */
bool syscall_is_missing(int number);
