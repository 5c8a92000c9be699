#include "tracer/decode/decoders.h"

#include "tracer/decode/by_name.h"
#include "tracer/supervisor.h"

static void decode_refused(struct task *task)
{
    plan_add_refusal(task, task->call.spec->refusal, "");
}

static const struct {
    void (*decode)(struct task *task);
    unsigned usual_holders;
} classes[CALL_CLASS_COUNT] = {
    [CALL_REFUSED] = {decode_refused, 0},
    [CALL_OPEN] = {decode_open, BY_PINNED_AREA | BY_SHARED_LOCK},
    [CALL_LIST] = {decode_list, BY_SHARED_LOCK},
    [CALL_CHANGE] = {decode_change, BY_PINNED_AREA | BY_SHARED_LOCK},
    [CALL_MOVE] = {decode_move, BY_PINNED_AREA | BY_SOLE_LOCK},
    [CALL_EXEC] = {decode_exec, 0},
    [CALL_SOCKET] = {decode_socket, 0},
    [CALL_ADDRESS] = {decode_address, BY_PINNED_AREA},
    [CALL_LISTEN] = {decode_listen, 0},
    [CALL_SIGNAL] = {decode_signal, 0},
    [CALL_CLONE] = {decode_clone, 0},
    [CALL_SANDBOX] = {decode_sandbox, BY_SOLE_LOCK},
    [CALL_MEMORY] = {decode_memory, 0},
    [CALL_CONTROL] = {decode_control, 0},
};

void decode(struct task *task)
{
    const struct call *call = &task->call;
    /* A call with no decoder was stopped by the task's own filter. Without a tracer, that gives ENOSYS. */
    if (call->spec && classes[call->spec->class].decode && !syscall_is_missing(call->given_number))
        classes[call->spec->class].decode(task);
    else
        plan_answer(task, -ENOSYS);
}

unsigned decode_foresee(const struct task *task)
{
    const struct syscall_spec *spec = task->call.spec;
    if (!spec)
        return 0;
    unsigned holders = classes[spec->class].usual_holders;
    if (spec->operation == OP_SYMLINK || by_name_is_wanted(task))
        holders |= BY_SOLE_LOCK;
    /* Under --audit-only reads are not pinned, and many a process does nothing else. */
    return task->tracer->options.audit_only ? holders & ~(unsigned)BY_PINNED_AREA : holders;
}

void decode_close(struct call *call)
{
    if (call->plan.close)
        call->plan.close(call->plan.state);
    for (size_t i = 0; i < COUNT_OF(call->operands); i++)
        lookup_close(&call->operands[i].lookup);
}

void decode_free(struct call *call)
{
    exec_intent_free(TAKE(call->exec));
    buf_free(&call->text);
    for (size_t i = 0; i < COUNT_OF(call->operands); i++) {
        buf_free(&call->operands[i].path);
        lookup_release(&call->operands[i].lookup);
    }
}
