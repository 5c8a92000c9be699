#include "tracer/loop/restart.h"

#include "policy/util/clock.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

static bool can_restart(int number)
{
    static const int calls[] = {
        SYS_epoll_wait,
        SYS_epoll_pwait,
        SYS_epoll_pwait2,
        SYS_rt_sigtimedwait,
        SYS_semop,
        SYS_semtimedop,
        SYS_io_getevents,
        /* On a socket that has a time-out: */
        SYS_read,
        SYS_readv,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_recvmmsg,
        SYS_accept,
        SYS_accept4,
        SYS_write,
        SYS_writev,
        SYS_sendto,
        SYS_sendmsg,
        SYS_connect,
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i] == number)
            return true;
    return false;
}

/* The kernel starts the time-out anew at each restart, so a steady stream of signals would keep an
 * event loop's timers from ever firing. */
static bool has_timed_out(struct task *task, const struct registers *registers)
{
    int number = registers_number(registers);
    uint64_t args[SYSCALL_ARGS];
    registers_get_args(registers, args);
    int timeout_ms = (int)args[3];
    if ((number != SYS_epoll_wait && number != SYS_epoll_pwait) || timeout_ms < 0)
        return false;
    int64_t now = clock_steady_ns();
    if (!task->restart.phase)
        task->restart = (struct restart){.number = number, .deadline_ns = now + timeout_ms * NS_PER_MS};
    bool expired = now >= task->restart.deadline_ns;
    task->restart.phase = expired ? RESTART_NONE : RESTART_BEFORE_ENTRY;
    return expired;
}

static bool restart_call(struct task *task, struct registers *registers)
{
    if (registers_result(registers) != -EINTR || !can_restart(registers_number(registers)))
        return false;
    registers_set_result(registers, has_timed_out(task, registers) ? 0 : -RESTART_NO_HANDLER);
    registers_write(task->tid, registers);
    return true;
}

void restart_if_interrupted(struct task *task)
{
    struct registers registers;
    if (registers_read(task->tid, &registers) == 0)
        restart_call(task, &registers);
}

static bool is_endless_device(pid_t tid, int fd)
{
    enum {
        MEMORY_DEVICES = 1,
        ZERO = 5,
        RANDOM = 8,
        URANDOM = 9
    };
    char path[48];
    struct stat info;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    if (stat(path, &info) < 0 || !S_ISCHR(info.st_mode) || major(info.st_rdev) != MEMORY_DEVICES)
        return false;
    return minor(info.st_rdev) == ZERO || minor(info.st_rdev) == RANDOM || minor(info.st_rdev) == URANDOM;
}

void restart_endless_read(struct task *task, const struct registers *now)
{
    int number = registers_number(now);
    uint64_t args[SYSCALL_ARGS];
    registers_get_args(now, args);
    bool reads = number == SYS_read || number == SYS_readv || number == SYS_pread64 || number == SYS_preadv ||
                 number == SYS_preadv2;
    if (registers_result(now) > 0 &&
        (number == SYS_getrandom || (reads && is_endless_device(task->tid, (int)args[0])))) {
        struct registers registers = *now;
        registers_set_result(&registers, -RESTART_ALWAYS);
        registers_write(task->tid, &registers);
    }
}

void restart_follow(struct task *task)
{
    struct registers registers;
    if (registers_read(task->tid, &registers) < 0 || registers_number(&registers) != task->restart.number)
        task->restart.phase = RESTART_NONE;
    else if (task->restart.phase == RESTART_BEFORE_ENTRY)
        task->restart.phase = RESTART_INSIDE;
    else if (!restart_call(task, &registers))
        task->restart = (struct restart){0};
}
