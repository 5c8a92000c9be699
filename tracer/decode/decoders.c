#include "tracer/decode/decoders.h"

#include "tracer/call/verdict.h"
#include "tracer/supervisor.h"

static void decode_refused(struct task *task)
{
    plan_add_refusal(task, task->call.spec->refusal, "");
}

/* The stop has served its purpose: loop/restart.c has noted the time. */
static void decode_wait(struct task *task)
{
    task->call.plan.unobserved = true;
}

static const struct {
    void (*decode)(struct task *task);
    bool usually_pins;
} classes[CALL_CLASS_COUNT] = {
    [CALL_REFUSED] = {decode_refused, false}, [CALL_OPEN] = {decode_open, true},
    [CALL_LIST] = {decode_list, false},       [CALL_CHANGE] = {decode_change, true},
    [CALL_MOVE] = {decode_move, true},        [CALL_EXEC] = {decode_exec, false},
    [CALL_SOCKET] = {decode_socket, false},   [CALL_ADDRESS] = {decode_address, true},
    [CALL_LISTEN] = {decode_listen, false},   [CALL_SIGNAL] = {decode_signal, false},
    [CALL_CLONE] = {decode_clone, false},     [CALL_SANDBOX] = {decode_sandbox, false},
    [CALL_MEMORY] = {decode_memory, false},   [CALL_WAIT] = {decode_wait, false},
    [CALL_REAP] = {decode_reap, false},       [CALL_CONTROL] = {decode_control, false},
    [CALL_PTRACE] = {decode_ptrace, false},   [CALL_MEMORY_COPY] = {decode_memory_copy, false},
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

bool decode_usually_pins(const struct task *task)
{
    /* Under --audit-only reads are not pinned, and many a process does nothing else. */
    return task->call.spec && classes[task->call.spec->class].usually_pins && !verdict_frees_reads(task);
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
