#include "tracer/decode/operand.h"

#include "tracer/call/verdict.h"
#include "tracer/path/proc.h"
#include "tracer/pin/room.h"
#include "tracer/staging/staging.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"

#include <fcntl.h>
#include <sys/param.h>

int operand_read(struct task *task, struct operand *operand, uint8_t fd_arg, uint8_t path_arg, unsigned empty)
{
    const struct call *call = &task->call;
    uint64_t address = call_arg(call, path_arg);
    operand->fd_arg = fd_arg;
    operand->path_arg = path_arg;
    operand->dirfd = fd_arg ? (int)call_arg(call, fd_arg) : AT_FDCWD;
    operand->has_path = path_arg && (address || !(empty & NULL_IS_FD));
    operand->redirected = false;
    buf_set(&operand->path, "");
    if (!operand->has_path)
        return !path_arg && operand->dirfd < 0 ? EBADF : 0;
    int code = memory_read_string(task->tid, address, PATH_MAX, &operand->path);
    return code || operand->path.length || (empty & EMPTY_IS_FD) ? code : ENOENT;
}

void operand_look_up(struct task *task, struct operand *operand, struct lookup_query query)
{
    query.dirfd = operand->dirfd;
    query.path = operand->path.data;
    lookup_path(task, &query, &operand->lookup);
    if (operand->has_path)
        task->call.plan.premises |= RESTS_ON_NAME;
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

static bool would_redirect(const struct task *task, const struct request *request)
{
    const struct verdict verdict = verdict_for(task, request);
    return verdict_effect(task, &verdict) == DECISION_REDIRECT;
}

bool operand_add(struct task *task, struct operand *operand, const struct request *given, int futile)
{
    struct request reviewed = *given, *request = &reviewed;
    if (!futile && staging_review(task, operand, request))
        return true;
    if (futile && (operand->redirected || !would_redirect(task, request))) {
        plan_add_futile(task, request, futile);
        return false;
    }
    struct plan_item *item = plan_add(task, request);
    if (item->effect != DECISION_REDIRECT)
        return false;
    if (operand->redirected || !operand->path.length) {
        plan_fail(task, EACCES,
                  operand->redirected ? "a redirect leads to another redirect"
                                      : "a descriptor cannot be redirected");
        return false;
    }
    buf_truncate(&operand->path, 0);
    verdict_redirect_path(&item->verdict, item->request, &operand->path);
    plan_note(item, NOTE_REDIRECT, buf_str(&operand->path));
    operand->redirected = operand->path.length < PATH_MAX && *buf_str(&operand->path) == '/';
    if (!operand->redirected)
        plan_fail(task, ENAMETOOLONG, "a redirect leads to a path that is too long, or not absolute");
    return operand->redirected;
}

/* Whether another task could change where the operand's own path starts. */
static bool can_be_switched(const struct task *task, const struct operand *operand)
{
    enum dependence dependence = operand->lookup.dependence;
    return dependence == DEPENDS_ON_OTHERS || (dependence && task->sharers->count > 1);
}

bool operand_has_direct(const struct task *task, const struct operand *operand)
{
    /* "dir/." and "dir" are one object to an open, but not to rmdir or rename. */
    return operand->path.length && operand->lookup.direct.length &&
           (!operand->lookup.ends_in_dots || task->call.spec->class == CALL_OPEN);
}

void operands_rely(struct task *task, size_t count)
{
    struct call_plan *plan = &task->call.plan;
    bool resolvable = true;
    for (size_t i = 0; i < count; i++) {
        const struct operand *operand = &task->call.operands[i];
        const struct lookup *lookup = &operand->lookup;
        if (lookup->dependence)
            plan->premises |= lookup->dependence == DEPENDS_ON_OTHERS ? RESTS_ON_OTHERS : RESTS_ON_DESCRIPTOR;
        if (operand->has_path) {
            plan->premises |= RESTS_ON_BYTES;
            plan->room += MAX(operand->path.length, lookup->direct.length) + sizeof "/";
        }
        resolvable &= !can_be_switched(task, operand) || operand_has_direct(task, operand);
    }
    if (resolvable)
        plan->offers |= BY_RESOLVED_NAME;
}

bool operand_goes_direct(const struct task *task, const struct operand *operand)
{
    unsigned holders = task->call.route.holders;
    return (holders & BY_NO_SYMLINKS) || ((holders & BY_RESOLVED_NAME) && can_be_switched(task, operand));
}

uint64_t operand_pin_path(struct task *task, struct operand *operand)
{
    bool direct = operand_goes_direct(task, operand);
    struct buf *path = direct ? &operand->lookup.direct : &operand->path;
    if (direct && operand->lookup.trailing_slash)
        buf_add_char(path, '/');
    return room_pin(task, path->data, path->length + 1);
}

void operand_pin(struct task *task, struct operand *operand)
{
    if (operand->has_path && (PINNING || operand->redirected))
        task->call.args[operand->path_arg - 1] = operand_pin_path(task, operand);
}
