#include "tracer/confine/landlock.h"
#include "tracer/debug/debug.h"
#include "tracer/decode/decoders.h"
#include "tracer/pin/room.h"
#include "tracer/supervisor.h"
#include "tracer/syscall/ioctls.h"
#include "tracer/task/memory.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

void decode_memory(struct task *task)
{
    const uint64_t *args = task->call.given;
    bool touches = area_overlaps(args[0], args[1]);
    /* shmat has no length, so any segment that starts below the area might reach it. */
    if (task->call.given_number == SYS_shmat)
        touches = (args[2] & SHM_REMAP) && area_overlaps(args[1], UINT64_MAX);
    else if (task->call.given_number == SYS_mmap)
        touches &= (args[3] & MAP_FIXED) != 0;
    else if (task->call.given_number == SYS_mremap)
        touches = area_overlaps(args[0], args[1] | 1) ||
                  ((args[3] & MREMAP_FIXED) && area_overlaps(args[4], args[2]));
    if (touches)
        plan_add_refusal(task, REFUSAL_SUPERVISOR, "the pinned area");
    task->call.plan.unobserved = true;
}

/* A task that changes its filter after this look can only harm itself: ours runs whatever that one says. */
static bool looks_at_address(pid_t tid, uint64_t address)
{
    struct sock_fprog program;
    struct sock_filter code[BPF_MAXINSNS];
    if (memory_read(tid, address, &program, sizeof program) || program.len > BPF_MAXINSNS ||
        memory_read(tid, (uintptr_t)program.filter, code, program.len * sizeof *code))
        return true;
    for (size_t i = 0; i < program.len; i++)
        if (code[i].code == (BPF_LD | BPF_W | BPF_ABS) &&
            code[i].k - offsetof(struct seccomp_data, instruction_pointer) < sizeof(uint64_t))
            return true;
    return false;
}

static void prepare_own_filter(struct task *task)
{
    task->process->filtered = true;
    task->process->filtered_by_address |= looks_at_address(task->tid, task->call.given[2]);
}

/* The task's own filter might refuse the call that maps the area. Asking for room has it mapped first. */
static void decode_own_filter(struct task *task)
{
    task->call.plan.room = 1;
    task->call.plan.prepare = prepare_own_filter;
}

static void decode_seccomp(struct task *task)
{
    const uint64_t *args = task->call.given;
    if ((uint32_t)args[0] != SECCOMP_SET_MODE_FILTER)
        return;
    /* libseccomp probes for flags with a null program, which can install nothing. */
    bool probes = !args[2], listens = args[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER;
    if (listens && probes)
        plan_answer(task, -EINVAL);
    else if (listens)
        plan_add_refusal(task, REFUSAL_ESCAPE, "SECCOMP_FILTER_FLAG_NEW_LISTENER");
    else if (!probes)
        decode_own_filter(task);
}

static void prepare_own_landlock(struct task *task)
{
    task->process->landlocked = true;
}

static long answer_query(struct task *task)
{
    struct call *call = &task->call;
    const struct query_hook *hook = &task->tracer->options.query;
    AUTO_BUF struct buf answer = {0};
    struct error err = {0};
    int code = hook->answer ? memory_read_string(task->tid, call->given[1], PATH_MAX, &call->text) : EINVAL;
    if (code)
        return -code;
    if (hook->answer(hook->context, call->text.data, &answer, &err) < 0)
        return err.code ? -err.code : -EIO;
    size_t length = answer.length < call->given[3] ? answer.length : call->given[3];
    code = memory_write(task->tid, call->given[2], answer.data, length);
    return code ? -code : (long)length;
}

static void prepare_query(struct task *task)
{
    plan_answer(task, answer_query(task));
}

/* A task that is not dumpable cannot be read, even by its tracer. So it stays dumpable, and its wish is kept
 * by closing its /proc entries to the session's other processes. */
static void prepare_dumpable(struct task *task)
{
    task->process->not_dumpable = task->call.given[1] == 0;
    if (task->process->not_dumpable)
        plan_answer(task, 0);
}

static void decode_prctl(struct task *task)
{
    struct call *call = &task->call;
    int option = (int)call->given[0];
    if (option == PR_SET_DUMPABLE && call->given[1] <= 1)
        call->plan.prepare = prepare_dumpable;
    else if (option == PR_GET_DUMPABLE && task->process->not_dumpable)
        plan_answer(task, 0);
    else if (option == PR_SET_SECCOMP)
        decode_own_filter(task);
    else if (option == PR_SET_PTRACER)
        call->plan.prepare = debug_name_debugger;
    else if (option == TRACER_QUERY)
        call->plan.prepare = prepare_query;
    else if (option == PR_SET_MM) /* with the heap moved into the area, brk could unmap it */
        plan_add_refusal(task, REFUSAL_SUPERVISOR, "PR_SET_MM");
}

static void prepare_owner(struct task *task)
{
    struct call *call = &task->call;
    call->args[2] = room_pin(task, call->text.data, call->text.length);
}

/* F_SETOWN_EX passes a struct f_owner_ex, and the ioctls an int. */
static void decode_owner_in_memory(struct task *task, bool extended)
{
    struct call *call = &task->call;
    struct f_owner_ex owner = {.type = F_OWNER_PID};
    void *bytes = extended ? (void *)&owner : (void *)&owner.pid;
    size_t size = extended ? sizeof owner : sizeof owner.pid;
    int code = memory_read(task->tid, call->given[2], bytes, size);
    if (code || (extended && owner.pid < 0)) {
        plan_unreadable(task, code ? code : ESRCH);
        return;
    }
    buf_truncate(&call->text, 0);
    buf_add(&call->text, bytes, size);
    decode_signal_owner(task, owner.type == F_OWNER_PGRP ? -owner.pid : owner.pid);
    call->plan.premises |= RESTS_ON_BYTES;
    call->plan.room = size;
    call->plan.prepare = prepare_owner;
}

static void decode_ioctl(struct task *task)
{
    const struct ioctl_spec *request = ioctl_find((uint32_t)task->call.given[1]);
    if (!request)
        return;
    if (request->effect == IOCTL_REFUSED) {
        plan_add_refusal(task, request->refusal, request->name);
    } else if (request->effect == IOCTL_SETS_OWNER) {
        decode_owner_in_memory(task, false);
    } else if (request->effect == IOCTL_CHANGES_ATTRIBUTES) {
        decode_change(task);
        task->call.plan.premises |= RESTS_ON_OBJECT;
        task->call.plan.repeatable = false;
    }
}

static void decode_fcntl(struct task *task)
{
    int command = (int)task->call.given[1];
    /* O_ASYNC on the terminal signals its foreground group, which holds the supervisor. */
    int signal = (int)task->call.given[2];
    if (command == F_SETSIG && signal > 0 && signal < SIGRTMIN && signal != SIGIO && signal != SIGURG &&
        signal != SIGPROF && signal != SIGUSR1 && signal != SIGUSR2)
        plan_add_refusal(task, REFUSAL_SUPERVISOR, "F_SETSIG");
    else if (command == F_SETOWN)
        decode_signal_owner(task, (pid_t)task->call.given[2]);
    else if (command == F_SETOWN_EX)
        decode_owner_in_memory(task, true);
}

/* A limit can kill a process as surely as a signal, and a profiler's samples hold its stack. */
static void decode_other_process(struct task *task)
{
    struct call *call = &task->call;
    pid_t given = (pid_t)call_arg(call, call->spec->pid),
          pid = given > 0 ? task_translate_pid(task, given) : given;
    bool harmless = call->given_number == SYS_prlimit64 && (!call->given[2] || pid < 0);
    if (!call->spec->pid || harmless || pid == 0 || task_find(task->tracer, pid))
        return;
    char target[16];
    snprintf(target, sizeof target, "%d", pid);
    if (pid > 0 && pid_is_unused(pid))
        plan_answer(task, -ESRCH);
    else
        plan_add_refusal(task, pid_is_supervisor(pid) ? REFUSAL_SUPERVISOR : REFUSAL_FOREIGN_PROCESS, target);
}

void decode_control(struct task *task)
{
    struct call *call = &task->call;
    if (call->given_number == SYS_seccomp)
        decode_seccomp(task);
    else if (call->given_number == NR_LANDLOCK_RESTRICT_SELF)
        call->plan.prepare = prepare_own_landlock;
    else if (call->given_number == SYS_prctl)
        decode_prctl(task);
    else if (call->given_number == SYS_ioctl)
        decode_ioctl(task);
    else if (call->given_number == SYS_fcntl)
        decode_fcntl(task);
    else
        decode_other_process(task);
    /* Without a request there is no row that a result could go into. */
    call->plan.unobserved = call->plan.count == 0;
}
