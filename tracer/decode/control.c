#include "tracer/call/verdict.h"
#include "tracer/decode/decoders.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

static enum step let_pass(struct call *call)
{
    call->unobserved = true;
    return STEP_RUN;
}

static bool touches_area(uint64_t start, uint64_t length)
{
    return length && start < AREA_END && (length > AREA_START || start + length > AREA_START);
}

enum step decode_memory(struct task *task)
{
    const uint64_t *args = task->call.given;
    bool touches = touches_area(args[0], args[1]);
    if (task->call.given_number == SYS_shmat)
        touches = (args[2] & SHM_REMAP) && args[1] < AREA_END;
    else if (task->call.given_number == SYS_mmap)
        touches &= (args[3] & MAP_FIXED) != 0;
    else if (task->call.given_number == SYS_mremap)
        touches = touches_area(args[0], args[1] | 1) ||
                  ((args[3] & MREMAP_FIXED) && touches_area(args[4], args[2]));
    return touches ? judge_refusal(task, REFUSAL_SUPERVISOR, "the pinned area") : let_pass(&task->call);
}

/* The new filter will see rewritten calls, and might refuse the one that maps the area. */
static enum step before_own_filter(struct task *task)
{
    task->process->filtered = true;
    if (task->space->area == AREA_ABSENT || task->space->area == AREA_UNSURE)
        return STEP_MAP;
    return let_pass(&task->call);
}

static enum step decode_seccomp(struct task *task)
{
    const uint64_t *args = task->call.given;
    if ((uint32_t)args[0] != SECCOMP_SET_MODE_FILTER)
        return let_pass(&task->call);
    /* libseccomp probes for flags with a null program, which can install nothing. */
    if (!args[2])
        return args[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER ? call_fail(&task->call, EINVAL)
                                                          : let_pass(&task->call);
    if (args[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER)
        return judge_refusal(task, REFUSAL_ESCAPE, "SECCOMP_FILTER_FLAG_NEW_LISTENER");
    return before_own_filter(task);
}

static enum step answer_query(struct task *task)
{
    struct call *call = &task->call;
    const struct query_hook *hook = &task->tracer->options.query;
    AUTO_BUF struct buf answer = {0};
    struct error err = {0};
    int code = hook->answer ? memory_read_string(task->tid, call->given[1], PATH_MAX, &call->text) : EINVAL;
    if (code)
        return call_fail(call, code);
    if (hook->answer(hook->context, call->text.data, &answer, &err) < 0)
        return call_fail(call, err.code ? err.code : EIO);
    size_t length = answer.length < call->given[3] ? answer.length : call->given[3];
    code = memory_write(task->tid, call->given[2], answer.data, length);
    call->answer = code ? -code : (long)length;
    return STEP_ANSWER;
}

static enum step decode_prctl(struct task *task)
{
    struct call *call = &task->call;
    switch ((int)call->given[0]) {
    case PR_SET_DUMPABLE:
        /* A task that is not dumpable cannot be read. Its wish is kept by closing its /proc entries. */
        if (call->given[1] <= 1)
            task->process->not_dumpable = call->given[1] == 0;
        return call->given[1] == 0 ? call_fail(call, 0) : let_pass(call);
    case PR_GET_DUMPABLE:
        return task->process->not_dumpable ? call_fail(call, 0) : let_pass(call);
    case PR_SET_SECCOMP:
        return before_own_filter(task);
    case TRACER_QUERY:
        return answer_query(task);
    case PR_SET_MM:
        /* With the heap moved there, brk could unmap the area. */
        return judge_refusal(task, REFUSAL_SUPERVISOR, "PR_SET_MM");
    default:
        return let_pass(call);
    }
}

/* F_SETOWN_EX passes a struct f_owner_ex, and the ioctls an int. */
static enum step decode_owner_in_memory(struct task *task, bool extended)
{
    struct call *call = &task->call;
    struct f_owner_ex owner = {.type = F_OWNER_PID};
    void *bytes = extended ? (void *)&owner : (void *)&owner.pid;
    size_t size = extended ? sizeof owner : sizeof owner.pid;
    enum step step = call_reserve(task, sizeof owner);
    if (step != STEP_RUN)
        return step;
    int code = memory_read(task->tid, call->given[2], bytes, size);
    if (code)
        return judge_unreadable(task, code);
    if (extended && owner.pid < 0)
        return call_fail(call, ESRCH);
    call->args[2] = call_pin(task, bytes, size);
    return judge_signal_owner(task, owner.type == F_OWNER_PGRP ? -owner.pid : owner.pid);
}

static enum step decode_ioctl(struct task *task)
{
    switch ((uint32_t)task->call.given[1]) {
    case TIOCSTI:
        return judge_refusal(task, REFUSAL_TERMINAL, "TIOCSTI");
    case TIOCLINUX:
        return judge_refusal(task, REFUSAL_TERMINAL, "TIOCLINUX");
    case IOCTL_NEW_USERFAULTFD:
        return judge_refusal(task, REFUSAL_DEBUGGER, "USERFAULTFD_IOC_NEW");
    case BTRFS_IOC_SNAP_CREATE:
    case BTRFS_IOC_SNAP_CREATE_V2:
        /* A snapshot gives every file of a subvolume a second name. */
        return judge_refusal(task, REFUSAL_KERNEL, "BTRFS_IOC_SNAP_CREATE");
    case FIOSETOWN:
    case SIOCSPGRP:
        return decode_owner_in_memory(task, false);
    case FS_IOC_SETFLAGS:
    case FS_IOC_FSSETXATTR:
    case FS_IOC_SETVERSION:
        return decode_change(task);
    default:
        return let_pass(&task->call);
    }
}

static enum step decode_fcntl(struct task *task)
{
    int command = (int)task->call.given[1];
    /* O_ASYNC on the terminal signals its foreground group, which holds the supervisor. */
    int signal = (int)task->call.given[2];
    if (command == F_SETSIG && signal > 0 && signal < SIGRTMIN && signal != SIGIO && signal != SIGURG &&
        signal != SIGPROF && signal != SIGUSR1 && signal != SIGUSR2)
        return judge_refusal(task, REFUSAL_SUPERVISOR, "F_SETSIG");
    if (command == F_SETOWN)
        return judge_signal_owner(task, (pid_t)task->call.given[2]);
    return command == F_SETOWN_EX ? decode_owner_in_memory(task, true) : let_pass(&task->call);
}

/* A limit can kill a process as surely as a signal, and a profiler's samples hold its stack. */
static enum step decode_other_process(struct task *task)
{
    struct call *call = &task->call;
    pid_t given = (pid_t)call_arg(call, call->spec->pid),
          pid = given > 0 ? task_translate_pid(task, given) : given;
    bool harmless = call->given_number == SYS_prlimit64 && (!call->given[2] || pid < 0);
    if (!call->spec->pid || harmless || pid == 0 || task_find(task->tracer, pid))
        return let_pass(call);
    if (pid > 0 && kill(pid, 0) < 0 && errno == ESRCH)
        return call_fail(call, ESRCH);
    char target[16];
    snprintf(target, sizeof target, "%d", pid);
    return judge_refusal(task, pid_is_supervisor(pid) ? REFUSAL_SUPERVISOR : REFUSAL_FOREIGN_PROCESS, target);
}

enum step decode_control(struct task *task)
{
    switch (task->call.given_number) {
    case SYS_seccomp:
        return decode_seccomp(task);
    case SYS_prctl:
        return decode_prctl(task);
    case SYS_ioctl:
        return decode_ioctl(task);
    case SYS_fcntl:
        return decode_fcntl(task);
    default:
        return decode_other_process(task);
    }
}
