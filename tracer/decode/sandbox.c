#include "policy/util/text.h"
#include "tracer/call/verdict.h"
#include "tracer/decode/decoders.h"
#include "tracer/decode/operand.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

enum {
    NAMESPACE_FLAGS = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID,
    TYPE_ROOM = 64
};

static enum step judge_sandbox(struct task *task, const char *target, enum refusal refusal)
{
    const struct request request = {
        .kind = KIND_SYSCALL,
        .operation = OP_SYSCALL,
        .facts = FACT_SANDBOX,
        .refusal = refusal,
        .target = target,
        .second = task->call.spec->name,
    };
    enum step step = judge(task, &request);
    task->process->sandboxed |= step == STEP_RUN;
    return step;
}

enum step decode_clone(struct task *task)
{
    struct call *call = &task->call;
    uint64_t flags = call_arg(call, call->spec->flags);
    unsigned limit = task->tracer->options.limits.max_processes;
    if (flags & CLONE_UNTRACED)
        return judge_refusal(task, REFUSAL_ESCAPE, "CLONE_UNTRACED");
    call->unobserved = true;
    if (limit && !(flags & CLONE_THREAD)) {
        unsigned processes = task->tracer->processes;
        FOR_EACH_TASK (other, task->tracer)
            processes += other->forking;
        if (processes >= limit)
            return judge_refusal(task, REFUSAL_LIMIT, "processes");
        task->forking = true;
    }
    return flags & NAMESPACE_FLAGS ? judge_sandbox(task, "namespaces", REFUSAL_NONE) : STEP_RUN;
}

/* File systems that hold nothing from elsewhere. */
static bool is_transparent(const char *type)
{
    static const char *const types[] = {"tmpfs", "ramfs", "devpts", "proc", "sysfs", "mqueue", "cgroup2"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (text_equal(type, types[i]))
            return true;
    return false;
}

static bool makes_file_system(const struct call *call)
{
    uint64_t flags = call_arg(call, call->spec->flags);
    if ((flags & MS_MGC_MSK) == MS_MGC_VAL)
        flags &= ~(uint64_t)MS_MGC_MSK;
    const uint64_t others =
        MS_REMOUNT | MS_BIND | MS_MOVE | MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE;
    return call->spec->text && call_arg(call, call->spec->text) && !(flags & others);
}

static long finish_reshaping(struct task *task, long result)
{
    if (result >= 0)
        task->tracer->host.generation++;
    return result;
}

/* Objects are judged by their host names, so where a mount goes is only recorded. */
enum step decode_sandbox(struct task *task)
{
    struct call *call = &task->call;
    struct buf *target = &call->operands[0].path;
    if (call->given_number == SYS_unshare && !(call_arg(call, call->spec->flags) & NAMESPACE_FLAGS))
        return STEP_RUN;
    enum refusal refusal = REFUSAL_NONE;
    if (makes_file_system(call)) {
        enum step step = call_reserve(task, TYPE_ROOM);
        if (step != STEP_RUN)
            return step;
        int code = memory_read_string(task->tid, call_arg(call, call->spec->text), TYPE_ROOM, &call->text);
        if (code)
            return judge_unreadable(task, code);
        refusal = is_transparent(call->text.data) ? REFUSAL_NONE : REFUSAL_OPAQUE_MOUNT;
        call->args[call->spec->text - 1] = call_pin(task, call->text.data, call->text.length + 1);
    }
    if (!guard_hold(task, HOLD_ALONE))
        return STEP_PARK;
    if (!call->spec->path ||
        memory_read_string(task->tid, call_arg(call, call->spec->path), PATH_MAX, target))
        buf_set(target, call->spec->path ? "" : "namespaces");
    call->finish = finish_reshaping;
    return judge_sandbox(task, refusal ? call->text.data : target->data, refusal);
}
