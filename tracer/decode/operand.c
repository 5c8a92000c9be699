#include "tracer/decode/operand.h"

#include "tracer/call/verdict.h"
#include "tracer/path/proc.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"

#include <fcntl.h>

enum step operand_read(struct task *task, struct operand *operand, uint8_t fd_arg, uint8_t path_arg,
                       unsigned empty)
{
    struct call *call = &task->call;
    uint64_t address = call_arg(call, path_arg);
    operand->fd_arg = fd_arg;
    operand->path_arg = path_arg;
    operand->dirfd = fd_arg ? (int)call_arg(call, fd_arg) : AT_FDCWD;
    operand->has_path = path_arg && (address || !(empty & NULL_IS_FD));
    operand->by_direct = operand->redirected = false;
    buf_set(&operand->path, "");
    if (!operand->has_path)
        return !path_arg && operand->dirfd < 0 ? call_fail(call, EBADF) : STEP_RUN;
    int code = memory_read_string(task->tid, address, PATH_MAX, &operand->path);
    if (code)
        return judge_unreadable(task, code);
    return operand->path.length || (empty & EMPTY_IS_FD) ? STEP_RUN : call_fail(call, ENOENT);
}

bool operand_lookup(struct task *task, struct operand *operand, struct lookup_query query)
{
    if (!guard_hold(task, HOLD_SHARED))
        return false;
    query.dirfd = operand->dirfd;
    query.path = operand->path.data;
    lookup_path(task, &query, &operand->lookup);
    return true;
}

bool operand_secure(struct task *task, struct operand *operand, bool prefer_direct)
{
    const struct lookup *lookup = &operand->lookup;
    bool needs_freeze =
        lookup->dependence == DEPENDS_ON_OTHERS || (lookup->dependence && task->sharers->count > 1);
    /* "dir/." and "dir" are one object to an open, but not to rmdir or rename. */
    bool possible = operand->path.length && lookup->direct.length && !task->call.avoid_direct &&
                    (!lookup->ends_in_dots || task->call.spec->class == CALL_OPEN);
    operand->by_direct = PINNING && possible && (needs_freeze || prefer_direct);
    if (operand->by_direct) {
        task->call.finish = operand_finish;
        return true;
    }
    return guard_freeze(task, lookup->dependence);
}

uint64_t operand_pin_path(struct task *task, struct operand *operand)
{
    struct buf *path = operand->by_direct ? &operand->lookup.direct : &operand->path;
    if (operand->by_direct && operand->lookup.trailing_slash)
        buf_add_char(path, '/');
    return call_pin(task, path->data, path->length + 1);
}

void operand_pin(struct task *task, struct operand *operand)
{
    if (operand->has_path && (PINNING || operand->redirected))
        task->call.args[operand->path_arg - 1] = operand_pin_path(task, operand);
}

long operand_finish(struct task *task, long result)
{
    /* An ancestor that the task may not search, or a change from outside the session. */
    if (result == -EACCES || result == -ELOOP ||
        (result == -ENOSYS && task->call.number != task->call.given_number))
        task->call.repeat = task->call.avoid_direct = true;
    return result;
}

static bool is_inherited_stdio(const struct task *task, const struct lookup *lookup)
{
    for (size_t i = 0; i < COUNT_OF(task->tracer->stdio) && lookup->exists; i++)
        if (identity_same(&task->tracer->stdio[i], &lookup->object.id) &&
            (task->tracer->stdio_writable & (1U << i)))
            return true;
    return false;
}

struct request operand_request(const struct task *task, const struct operand *operand,
                               enum operation operation)
{
    const struct lookup *lookup = &operand->lookup;
    struct request request = {.kind = KIND_FILE,
                              .operation = operation,
                              .facts = lookup->facts,
                              .refusal = lookup->refusal,
                              .target = lookup->name.data};
    if (operation != OP_READ && operation != OP_LIST && !(lookup->facts & FACT_SCRATCH)) {
        enum refusal refusal = proc_path_write_refusal(task, request.target);
        request.refusal = refusal ? refusal : request.refusal;
    }
    /* /dev/stderr must work wherever the caller pointed it. */
    if (operation == OP_WRITE && (lookup->reopens || !operand->has_path) && is_inherited_stdio(task, lookup))
        request.facts |= FACT_SCRATCH;
    return request;
}

enum step operand_futile(struct task *task, struct request *request, int code)
{
    request->facts |= FACT_FUTILE;
    enum step step = judge(task, request);
    return step == STEP_RUN ? call_fail(&task->call, code) : step;
}

static bool would_redirect(const struct task *task, const struct request *request)
{
    const struct verdict verdict = judge_quietly(task, request);
    return verdict.decision == DECISION_REDIRECT && verdict_interferes(task, &verdict);
}

enum step operand_judge(struct task *task, struct operand *operand, struct request *request, int futile,
                        bool *redirected)
{
    *redirected = false;
    if (futile && (operand->redirected || !would_redirect(task, request)))
        return operand_futile(task, request, futile);
    enum step step = judge(task, request);
    if (step != STEP_RUN || judge_decision(task) != DECISION_REDIRECT)
        return step;
    if (operand->redirected || !operand->path.length) {
        judge_note(task, NOTE_REASON,
                   operand->redirected ? "a redirect leads to another redirect"
                                       : "a descriptor cannot be redirected");
        return call_fail(&task->call, EACCES);
    }
    buf_truncate(&operand->path, 0);
    verdict_redirect_path(&task->call.event.verdict, request, &operand->path);
    judge_note(task, NOTE_REDIRECT, buf_str(&operand->path));
    if (operand->path.length >= PATH_MAX || *buf_str(&operand->path) != '/')
        return call_fail(&task->call, ENAMETOOLONG);
    *redirected = operand->redirected = true;
    return STEP_RUN;
}
