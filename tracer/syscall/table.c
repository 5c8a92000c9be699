#include "tracer/syscall/table.h"

#include "tracer/arch/registers.h"
#include "tracer/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// clang-format off
/* The calls that every architecture has; tracer/arch/ adds the rest. Those newer than the oldest supported
 * headers go by number, which is the same everywhere from 424 on. */
#define NEW(number, call) [number] = {.name = #call
#define CALL(call) [SYS_##call] = {.name = #call
#define PASS(call) CALL(call), CALL_PASSES}
#define PASS_NEW(number, call) NEW(number, call), CALL_PASSES}

#define WHEN(...) .when = (const struct stop_condition[]){__VA_ARGS__, {{{STOP_NO_TEST, 0, 0}}}}
#define BITS(n, value) {{{STOP_IF_BITS, ARG(n), (value)}}}
#define EQUAL(n, value) {{{STOP_IF_EQUAL, ARG(n), (value)}}}
#define NOT_ZERO(n) {{{STOP_IF_NOT_ZERO, ARG(n), 0}}}
#define LONG_WAIT(n) {{{STOP_IF_LONG_WAIT, ARG(n), 0}}}
#define BOTH_EQUAL(n, value, m, other) {{{STOP_IF_EQUAL, ARG(n), (value)}, {STOP_IF_EQUAL, ARG(m), (other)}}}
#define NO_HANG(options, test, value) {{{(test), ARG(0), (value)}, {STOP_IF_BITS, ARG(options), WNOHANG}}}
#define IN_AREA(start, length) {{{STOP_IF_NEAR_AREA, ARG(start), 0}}}, {{{STOP_IF_HUGE, ARG(length), 0}}}
#define IN_AREA_WITH(start, length, flags, value) \
    {{{STOP_IF_NEAR_AREA, ARG(start), 0}, {STOP_IF_BITS, ARG(flags), (value)}}}, \
    {{{STOP_IF_HUGE, ARG(length), 0}, {STOP_IF_BITS, ARG(flags), (value)}}}

#define AT(dir, name) .fd = ARG(dir), .path = ARG(name)
#define TO(dir, name) .new_fd = ARG(dir), .new_path = ARG(name)
#define AT_FLAGS(n) .flags = ARG(n), .valid_flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH

static const struct syscall_spec syscalls[SYSCALL_LAST + 1] = {
    CALL(openat),  CALL_OPEN, AT(0, 1), .flags = ARG(2), .mode = ARG(3)},
    CALL(openat2), CALL_OPEN, AT(0, 1), .block = ARG(2)},
    CALL(getdents64), CALL_LIST, OP_LIST, .fd = ARG(0)},

    CALL(unlinkat),  CALL_CHANGE, OP_DELETE,  AT(0, 1), .flags = ARG(2), .valid_flags = AT_REMOVEDIR},
    CALL(mkdirat),   CALL_CHANGE, OP_MKDIR,   AT(0, 1)},
    CALL(mknodat),   CALL_CHANGE, OP_MKNOD,   AT(0, 1), .mode = ARG(2)},
    CALL(symlinkat), CALL_CHANGE, OP_SYMLINK, .text = ARG(0), AT(1, 2)},
    CALL(truncate),  CALL_CHANGE, OP_WRITE,   .path = ARG(0)},
    CALL(ftruncate), CALL_CHANGE, OP_WRITE,   .fd = ARG(0)},
    CALL(fchown),    CALL_CHANGE, OP_CHOWN,   .fd = ARG(0)},
    CALL(fchownat),  CALL_CHANGE, OP_CHOWN,   AT(0, 1), AT_FLAGS(4)},

    CALL(fchmod),            CALL_CHANGE, OP_CHMOD, .fd = ARG(0)},
    CALL(fchmodat),          CALL_CHANGE, OP_CHMOD, AT(0, 1)},
    NEW(452, fchmodat2),     CALL_CHANGE, OP_CHMOD, AT(0, 1), AT_FLAGS(3)},
    CALL(utimensat),         CALL_CHANGE, OP_CHMOD, AT(0, 1), AT_FLAGS(3), .null_is_fd = true},
    CALL(setxattr),          CALL_CHANGE, OP_CHMOD, .path = ARG(0), .text = ARG(1)},
    CALL(lsetxattr),         CALL_CHANGE, OP_CHMOD, .path = ARG(0), .text = ARG(1), .no_follow = true},
    CALL(fsetxattr),         CALL_CHANGE, OP_CHMOD, .fd = ARG(0), .text = ARG(1)},
    NEW(463, setxattrat),    CALL_CHANGE, OP_CHMOD, AT(0, 1), AT_FLAGS(2), .text = ARG(3)},
    CALL(removexattr),       CALL_CHANGE, OP_CHMOD, .path = ARG(0)},
    CALL(lremovexattr),      CALL_CHANGE, OP_CHMOD, .path = ARG(0), .no_follow = true},
    CALL(fremovexattr),      CALL_CHANGE, OP_CHMOD, .fd = ARG(0)},
    NEW(466, removexattrat), CALL_CHANGE, OP_CHMOD, AT(0, 1), AT_FLAGS(2)},
    NEW(469, file_setattr),  CALL_CHANGE, OP_CHMOD, AT(0, 1), AT_FLAGS(4)},

    CALL(renameat2), CALL_MOVE, OP_RENAME, AT(0, 1), TO(2, 3), .flags = ARG(4),
                     .valid_flags = RENAME_NOREPLACE | RENAME_EXCHANGE | RENAME_WHITEOUT},
    CALL(linkat),    CALL_MOVE, OP_LINK, AT(0, 1), TO(2, 3), .flags = ARG(4),
                     .valid_flags = AT_SYMLINK_FOLLOW | AT_EMPTY_PATH},

    CALL(execve),   CALL_EXEC, OP_EXEC, .path = ARG(0), .text = ARG(1)},
    CALL(execveat), CALL_EXEC, OP_EXEC, AT(0, 1), .text = ARG(2), .flags = ARG(4)},

    CALL(socket),   CALL_SOCKET},
    CALL(connect),  CALL_ADDRESS, OP_CONNECT, .fd = ARG(0), .block = ARG(1)},
    CALL(bind),     CALL_ADDRESS, OP_BIND,    .fd = ARG(0), .block = ARG(1)},
    CALL(sendto),   CALL_ADDRESS, OP_SEND,    .fd = ARG(0), .block = ARG(4), WHEN(NOT_ZERO(4))},
    CALL(sendmsg),  CALL_ADDRESS, OP_SEND,    .fd = ARG(0), .block = ARG(1)},
    CALL(sendmmsg), CALL_ADDRESS, OP_SEND,    .fd = ARG(0), .block = ARG(1)},
    CALL(listen),   CALL_LISTEN,  OP_LISTEN,  .fd = ARG(0)},

    CALL(kill),              CALL_SIGNAL, .pid = ARG(0), .signal = ARG(1)},
    CALL(tkill),             CALL_SIGNAL, .thread = ARG(0), .signal = ARG(1)},
    CALL(tgkill),            CALL_SIGNAL, .thread = ARG(1), .signal = ARG(2)},
    CALL(rt_sigqueueinfo),   CALL_SIGNAL, .thread = ARG(0), .signal = ARG(1)},
    CALL(rt_tgsigqueueinfo), CALL_SIGNAL, .thread = ARG(1), .signal = ARG(2)},
    CALL(pidfd_send_signal), CALL_SIGNAL, .fd = ARG(0), .signal = ARG(1), .flags = ARG(3)},

    CALL(clone), CALL_CLONE, .flags = ARG(0),
                 WHEN(BITS(0, CLONE_UNTRACED), BITS(0, CLONE_NEWUSER), BITS(0, CLONE_NEWNS), BITS(0, CLONE_NEWPID))},

    CALL(unshare),           CALL_SANDBOX, .flags = ARG(0),
                             WHEN(BITS(0, CLONE_NEWUSER), BITS(0, CLONE_NEWNS), BITS(0, CLONE_NEWPID))},
    CALL(setns),             CALL_SANDBOX},
    CALL(chroot),            CALL_SANDBOX, .path = ARG(0)},
    CALL(pivot_root),        CALL_SANDBOX, .path = ARG(0)},
    CALL(mount),             CALL_SANDBOX, .path = ARG(1), .text = ARG(2), .flags = ARG(3)},
    CALL(umount2),           CALL_SANDBOX, .path = ARG(0)},
    CALL(fsopen),            CALL_SANDBOX, .text = ARG(0)},
    CALL(fspick),            CALL_SANDBOX, .path = ARG(1)},
    CALL(open_tree),         CALL_SANDBOX, .path = ARG(1)},
    NEW(467, open_tree_attr), CALL_SANDBOX, .path = ARG(1)},
    CALL(move_mount),        CALL_SANDBOX, .path = ARG(3)},
    NEW(442, mount_setattr), CALL_SANDBOX, .path = ARG(1)},

    CALL(mmap),             CALL_MEMORY, WHEN(IN_AREA_WITH(0, 1, 3, MAP_FIXED))},
    CALL(munmap),           CALL_MEMORY, WHEN(IN_AREA(0, 1))},
    CALL(mprotect),         CALL_MEMORY, WHEN(IN_AREA(0, 1))},
    CALL(pkey_mprotect),    CALL_MEMORY, WHEN(IN_AREA(0, 1))},
    CALL(madvise),          CALL_MEMORY, WHEN(IN_AREA(0, 1))},
    CALL(remap_file_pages), CALL_MEMORY, WHEN(IN_AREA(0, 1))},
    CALL(mremap),           CALL_MEMORY, WHEN(IN_AREA(0, 1), IN_AREA_WITH(4, 2, 3, MREMAP_FIXED))},
    CALL(shmat),            CALL_MEMORY, WHEN(BITS(2, SHM_REMAP))},

    CALL(epoll_pwait),      CALL_WAIT, WHEN(LONG_WAIT(3))},
    NEW(441, epoll_pwait2), CALL_WAIT, WHEN(NOT_ZERO(3))},
    CALL(rt_sigtimedwait),  CALL_WAIT, WHEN(NOT_ZERO(2))},
    CALL(semtimedop),       CALL_WAIT, WHEN(NOT_ZERO(3))},
    CALL(io_getevents),     CALL_WAIT, WHEN(NOT_ZERO(4))},
    CALL(io_pgetevents),    CALL_WAIT, WHEN(NOT_ZERO(4))},
    CALL(setsockopt),       CALL_WAIT,
                            WHEN(BOTH_EQUAL(1, SOL_SOCKET, 2, SO_RCVTIMEO), BOTH_EQUAL(1, SOL_SOCKET, 2, SO_SNDTIMEO))},

    CALL(wait4),  CALL_REAP, WHEN(NO_HANG(2, STOP_IF_NOT_NEGATIVE, 0))},
    CALL(waitid), CALL_REAP, WHEN(NO_HANG(3, STOP_IF_EQUAL, P_PID), NO_HANG(3, STOP_IF_EQUAL, WAIT_FOR_PIDFD))},

    CALL(seccomp),   CALL_CONTROL},
    NEW(446, landlock_restrict_self), CALL_CONTROL},
    CALL(perf_event_open), CALL_CONTROL, .pid = ARG(1), WHEN(NOT_ZERO(1))},
    CALL(prlimit64), CALL_CONTROL, .pid = ARG(0), WHEN(NOT_ZERO(0))},
    CALL(fcntl),     CALL_CONTROL, WHEN(EQUAL(1, F_SETOWN), EQUAL(1, F_SETOWN_EX), EQUAL(1, F_SETSIG))},
    CALL(prctl),     CALL_CONTROL,
                     WHEN(EQUAL(0, PR_SET_DUMPABLE), EQUAL(0, PR_GET_DUMPABLE), EQUAL(0, PR_SET_SECCOMP),
                          EQUAL(0, PR_SET_MM), EQUAL(0, PR_SET_PTRACER), EQUAL(0, TRACER_QUERY))},
    CALL(ioctl),     CALL_CONTROL, OP_CHMOD, .fd = ARG(0)}, /* stops for the requests of ioctls.c */

    CALL(ptrace), CALL_PTRACE},
    CALL(process_vm_readv), CALL_MEMORY_COPY}, CALL(process_vm_writev), CALL_MEMORY_COPY},

    CALL(process_madvise),   CALL_REFUSED, .refusal = REFUSAL_DEBUGGER},
    CALL(pidfd_getfd),       CALL_REFUSED, .refusal = REFUSAL_DEBUGGER},
    CALL(userfaultfd),       CALL_REFUSED, .refusal = REFUSAL_DEBUGGER},
    CALL(open_by_handle_at), CALL_REFUSED, .refusal = REFUSAL_KERNEL},
    CALL(fanotify_init),     CALL_REFUSED, .refusal = REFUSAL_KERNEL},
    CALL(bpf),               CALL_REFUSED, .refusal = REFUSAL_KERNEL},
    CALL(init_module),       CALL_REFUSED, .refusal = REFUSAL_KERNEL},
    CALL(finit_module),      CALL_REFUSED, .refusal = REFUSAL_KERNEL},
    CALL(delete_module),     CALL_REFUSED, .refusal = REFUSAL_KERNEL},
    CALL(kexec_load),        CALL_REFUSED, .refusal = REFUSAL_KERNEL},
    CALL(kexec_file_load),   CALL_REFUSED, .refusal = REFUSAL_KERNEL},
    CALL(acct),              CALL_REFUSED, .refusal = REFUSAL_KERNEL},
    CALL(swapon),            CALL_REFUSED, .refusal = REFUSAL_KERNEL},
    CALL(swapoff),           CALL_REFUSED, .refusal = REFUSAL_KERNEL},

    /* clone3 keeps its flags in memory, and io_uring does its work without system calls. */
    CALL(clone3), CALL_ABSENT},
    CALL(io_uring_setup), CALL_ABSENT}, CALL(io_uring_enter), CALL_ABSENT}, CALL(io_uring_register), CALL_ABSENT},

    /* These reach no file by name, no address and no other process's signals or memory, or only look. */
    PASS(read), PASS(write), PASS(close), PASS(fstat), PASS(lseek), PASS(brk), PASS(rt_sigaction),
    PASS(rt_sigprocmask), PASS(rt_sigreturn), PASS(pread64), PASS(pwrite64), PASS(readv), PASS(writev),
    PASS(sched_yield), PASS(msync), PASS(mincore), PASS(shmget), PASS(shmctl), PASS(dup), PASS(nanosleep),
    PASS(getitimer), PASS(setitimer), PASS(getpid), PASS(sendfile), PASS(accept), PASS(recvfrom),
    PASS(recvmsg), PASS(shutdown), PASS(getsockname), PASS(getpeername), PASS(socketpair),
    PASS(getsockopt), PASS(exit), PASS(uname), PASS(semget), PASS(semop), PASS(semctl),
    PASS(shmdt), PASS(msgget), PASS(msgsnd), PASS(msgrcv), PASS(msgctl), PASS(flock), PASS(fsync),
    PASS(fdatasync), PASS(getcwd), PASS(chdir), PASS(fchdir), PASS(umask), PASS(gettimeofday),
    PASS(getrlimit), PASS(getrusage), PASS(sysinfo), PASS(times), PASS(getuid), PASS(syslog), PASS(getgid),
    PASS(setuid), PASS(setgid), PASS(geteuid), PASS(getegid), PASS(setpgid), PASS(getppid), PASS(setsid),
    PASS(setreuid), PASS(setregid), PASS(getgroups), PASS(setgroups), PASS(setresuid), PASS(getresuid),
    PASS(setresgid), PASS(getresgid), PASS(getpgid), PASS(setfsuid), PASS(setfsgid), PASS(getsid),
    PASS(capget), PASS(capset), PASS(rt_sigpending), PASS(rt_sigsuspend),
    PASS(sigaltstack), PASS(personality), PASS(statfs), PASS(fstatfs), PASS(getpriority), PASS(setpriority),
    PASS(sched_setparam), PASS(sched_getparam), PASS(sched_setscheduler), PASS(sched_getscheduler),
    PASS(sched_get_priority_max), PASS(sched_get_priority_min), PASS(sched_rr_get_interval), PASS(mlock),
    PASS(munlock), PASS(mlockall), PASS(munlockall), PASS(vhangup), PASS(adjtimex), PASS(setrlimit),
    PASS(sync), PASS(settimeofday), PASS(reboot), PASS(sethostname), PASS(setdomainname), PASS(quotactl),
    PASS(nfsservctl), PASS(gettid), PASS(readahead), PASS(getxattr), PASS(lgetxattr), PASS(fgetxattr),
    PASS(listxattr), PASS(llistxattr), PASS(flistxattr), PASS(futex), PASS(sched_setaffinity),
    PASS(sched_getaffinity), PASS(io_setup), PASS(io_destroy), PASS(io_submit),
    PASS(io_cancel), PASS(lookup_dcookie), PASS(set_tid_address), PASS(restart_syscall),
    PASS(fadvise64), PASS(timer_create), PASS(timer_settime), PASS(timer_gettime), PASS(timer_getoverrun),
    PASS(timer_delete), PASS(clock_settime), PASS(clock_gettime), PASS(clock_getres), PASS(clock_nanosleep),
    PASS(exit_group), PASS(epoll_ctl), PASS(mbind), PASS(set_mempolicy), PASS(get_mempolicy), PASS(mq_open),
    PASS(mq_unlink), PASS(mq_timedsend), PASS(mq_timedreceive), PASS(mq_notify), PASS(mq_getsetattr),
    PASS(add_key), PASS(request_key), PASS(keyctl), PASS(ioprio_set), PASS(ioprio_get),
    PASS(inotify_add_watch), PASS(inotify_rm_watch), PASS(migrate_pages), PASS(newfstatat), PASS(readlinkat),
    PASS(faccessat), PASS(pselect6), PASS(ppoll), PASS(set_robust_list), PASS(get_robust_list), PASS(splice),
    PASS(tee), PASS(sync_file_range), PASS(vmsplice), PASS(move_pages),
    PASS(timerfd_create), PASS(fallocate), PASS(timerfd_settime), PASS(timerfd_gettime), PASS(accept4),
    PASS(signalfd4), PASS(eventfd2), PASS(epoll_create1), PASS(dup3), PASS(pipe2), PASS(inotify_init1),
    PASS(preadv), PASS(pwritev), PASS(recvmmsg), PASS(fanotify_mark), PASS(name_to_handle_at),
    PASS(clock_adjtime), PASS(syncfs), PASS(getcpu), PASS(kcmp), PASS(sched_setattr), PASS(sched_getattr),
    PASS(getrandom), PASS(memfd_create), PASS(membarrier), PASS(mlock2), PASS(copy_file_range), PASS(preadv2),
    PASS(pwritev2), PASS(pkey_alloc), PASS(pkey_free), PASS(statx), PASS(rseq),
    PASS(fsconfig), PASS(fsmount), PASS(pidfd_open), PASS(close_range), PASS(faccessat2),
    PASS_NEW(443, quotactl_fd), PASS_NEW(444, landlock_create_ruleset),
    PASS_NEW(445, landlock_add_rule), PASS_NEW(447, memfd_secret),
    PASS_NEW(448, process_mrelease), PASS_NEW(449, futex_waitv), PASS_NEW(450, set_mempolicy_home_node),
    PASS_NEW(451, cachestat), PASS_NEW(453, map_shadow_stack), PASS_NEW(454, futex_wake),
    PASS_NEW(455, futex_wait), PASS_NEW(456, futex_requeue), PASS_NEW(457, statmount),
    PASS_NEW(458, listmount), PASS_NEW(459, lsm_get_self_attr), PASS_NEW(460, lsm_set_self_attr),
    PASS_NEW(461, lsm_list_modules), PASS_NEW(462, mseal), PASS_NEW(464, getxattrat),
    PASS_NEW(465, listxattrat), PASS_NEW(468, file_getattr),

#include MACHINE_CALLS
};
// clang-format on

const struct syscall_spec *syscall_find(int number)
{
    return number >= 0 && number <= SYSCALL_LAST ? &syscalls[number] : NULL;
}

bool syscall_is_missing(int number)
{
    /* Linux 5.10 has every call up to this one. The later ones that stop all reject unknown flags. */
    return number > SYS_process_madvise && syscall(number, -1L, -1L, -1L, -1L, -1L, -1L) < 0 &&
           errno == ENOSYS;
}
