#include "policy/util/text.h"
#include "tracer/decode/decoders.h"
#include "tracer/decode/operand.h"
#include "tracer/pin/room.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>

enum {
    NAMESPACE_FLAGS = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID,
    TYPE_ROOM = 64
};

static void add_sandbox(struct task *task, const char *target, enum refusal refusal)
{
    const struct request request = {
        .kind = KIND_SYSCALL,
        .operation = OP_SYSCALL,
        .facts = FACT_SANDBOX,
        .refusal = refusal,
        .target = target,
        .second = task->call.spec->name,
    };
    plan_add(task, &request);
}

static void prepare_clone(struct task *task)
{
    uint64_t flags = call_arg(&task->call, task->call.spec->flags);
    /* LeakSanitizer uses the flag to hide its helper from debuggers. The supervisor must still see it. */
    task->call.args[task->call.spec->flags - 1] &= ~(uint64_t)CLONE_UNTRACED;
    task->forking = !(flags & CLONE_THREAD);
    task->process->sandboxed |= (flags & NAMESPACE_FLAGS) != 0;
}

static bool is_at_process_limit(const struct tracer *tracer)
{
    unsigned limit = tracer->options.limits.max_processes, processes = tracer->processes;
    if (!limit)
        return false;
    FOR_EACH_TASK (task, tracer)
        processes += task->forking;
    return processes >= limit;
}

void decode_clone(struct task *task)
{
    struct call *call = &task->call;
    uint64_t flags = call_arg(call, call->spec->flags);
    if (!(flags & CLONE_THREAD) && is_at_process_limit(task->tracer))
        plan_add_refusal(task, REFUSAL_LIMIT, "processes");
    else if (flags & NAMESPACE_FLAGS)
        add_sandbox(task, "namespaces", REFUSAL_NONE);
    call->plan.unobserved = true;
    call->plan.prepare = prepare_clone;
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

static void prepare_sandbox(struct task *task)
{
    struct call *call = &task->call;
    task->process->sandboxed = true;
    if (makes_file_system(call))
        call->args[call->spec->text - 1] = room_pin(task, call->text.data, call->text.length + 1);
}

/* Objects are judged by their names on the host, so where a mount goes is only recorded. What matters is the
 * type of a new file system. */
void decode_sandbox(struct task *task)
{
    struct call *call = &task->call;
    struct call_plan *plan = &call->plan;
    struct buf *target = &call->operands[0].path;
    if (call->given_number == SYS_unshare && !(call_arg(call, call->spec->flags) & NAMESPACE_FLAGS))
        return;
    enum refusal refusal = REFUSAL_NONE;
    if (makes_file_system(call)) {
        int code = memory_read_string(task->tid, call_arg(call, call->spec->text), TYPE_ROOM, &call->text);
        if (code) {
            plan_unreadable(task, code);
            return;
        }
        refusal = is_transparent(call->text.data) ? REFUSAL_NONE : REFUSAL_OPAQUE_MOUNT;
        plan->premises |= RESTS_ON_BYTES;
        plan->room = TYPE_ROOM;
    }
    if (!call->spec->path ||
        memory_read_string(task->tid, call_arg(call, call->spec->path), PATH_MAX, target))
        buf_set(target, call->spec->path ? "" : "namespaces");
    add_sandbox(task, refusal ? call->text.data : target->data, refusal);
    plan->premises |= RESTS_ON_LAYOUT;
    plan->prepare = prepare_sandbox;
    plan->finish = finish_reshaping;
}
