#include "policy/util/text.h"
#include "tracer/decode/by_name.h"
#include "tracer/decode/decoders.h"
#include "tracer/decode/operand.h"
#include "tracer/pin/room.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static bool makes_entry(enum operation operation)
{
    return operation == OP_MKDIR || operation == OP_MKNOD || operation == OP_SYMLINK ||
           operation == OP_CREATE;
}

static bool removes_entry(enum operation operation)
{
    return operation == OP_DELETE || operation == OP_RMDIR;
}

static enum operation operation_of(const struct call *call, uint32_t flags)
{
    enum operation operation = call->spec->operation;
    mode_t type = (mode_t)call_arg(call, call->spec->mode) & S_IFMT;
    if (operation == OP_MKNOD && (type == 0 || type == S_IFREG))
        return OP_CREATE;
    return operation == OP_DELETE && (flags & AT_REMOVEDIR) ? OP_RMDIR : operation;
}

/* The error that the call is bound to end in, or 0. */
static int foreseen_error(const struct lookup *lookup, enum operation operation)
{
    if (lookup->error)
        return lookup->error;
    if (makes_entry(operation))
        return lookup->exists ? EEXIST : lookup->trailing_slash && operation != OP_MKDIR ? ENOENT : 0;
    return lookup->exists ? 0 : ENOENT;
}

/* What the kernel rejects before it looks at the path. */
static int argument_error(const struct call *call, uint32_t flags)
{
    if ((flags & ~call->spec->valid_flags) ||
        (call->spec->operation == OP_WRITE && (int64_t)call->given[1] < 0))
        return EINVAL;
    if (call->given_number == SYS_utimensat && !call->given[1] && (int)call->given[0] != AT_FDCWD && flags)
        return EINVAL;
    mode_t mode = (mode_t)call_arg(call, call->spec->mode);
    if (!(mode & S_IFMT) || S_ISREG(mode) || S_ISCHR(mode) || S_ISBLK(mode) || S_ISFIFO(mode) ||
        S_ISSOCK(mode))
        return 0;
    return S_ISDIR(mode) ? EPERM : EINVAL;
}

static unsigned empty_path_rule(const struct call *call, uint32_t flags)
{
    if (flags & AT_EMPTY_PATH)
        return EMPTY_IS_FD | NULL_IS_FD;
    return call->spec->null_is_fd ? NULL_IS_FD : EMPTY_FAILS;
}

/* Reads a link's text, or an attribute's name. Returns 0 or an errno value. */
static int read_text(struct task *task)
{
    struct call *call = &task->call;
    bool link = call->spec->operation == OP_SYMLINK;
    buf_set(&call->text, "");
    if (!call->spec->text)
        return 0;
    int code = memory_read_string(task->tid, call_arg(call, call->spec->text),
                                  link ? PATH_MAX : XATTR_NAME_MAX + 1, &call->text);
    if (code)
        return code == ENAMETOOLONG && !link ? ERANGE : code;
    return link && !call->text.length ? ENOENT : 0;
}

static struct request describe(const struct task *task, const struct operand *operand,
                               enum operation operation)
{
    struct request request = operand_request(task, operand, operation);
    if (operation == OP_SYMLINK)
        request.second = task->call.text.data;
    if (operation == OP_WRITE)
        request.facts |= FACT_TRUNCATES;
    if (operation == OP_CHMOD && strstr(task->call.spec->name, "xattr"))
        request.facts |= FACT_XATTR;
    if (operation == OP_CHMOD && text_equal(task->call.text.data, "security.capability") && !request.refusal)
        request.refusal = REFUSAL_FILE_CAPABILITY;
    return request;
}

/* Any change that failed can be tried again, but should seldom have to be. rmdir often fails, and so does a
 * change to another user's file. */
static bool seldom_fails(const struct task *task, const struct operand *operand, enum operation operation)
{
    const struct identity *id = &operand->lookup.object.id;
    if (!operand->has_path)
        return id->owner == task->tracer->user;
    return operation == OP_MKDIR || (operation == OP_DELETE && S_ISREG(id->mode));
}

static void prepare_change(struct task *task)
{
    struct call *call = &task->call;
    if (call->route.holders & BY_CALL_BY_NAME)
        by_name_prepare(task, &call->operands[0]);
    else
        operand_pin(task, &call->operands[0]);
    if (call->spec->text && PINNING)
        call->args[call->spec->text - 1] = room_pin(task, call->text.data, call->text.length + 1);
}

static void rely(struct task *task, const struct operand *operand, enum operation operation)
{
    struct call *call = &task->call;
    struct call_plan *plan = &call->plan;
    /* ftruncate needs a descriptor that can write. Whichever one it meets was judged when it was opened. */
    if (operation != OP_WRITE || operand->has_path)
        operands_rely(task, 1);
    else if (task->sharers->count > 1)
        plan->premises |= RESTS_ON_OBJECT;
    if (operand->has_path)
        plan->premises |= RESTS_ON_OBJECT;
    else
        by_name_offer(task, operand);
    /* A name that gains or loses a symlink changes where other calls' paths lead. */
    if (operation == OP_SYMLINK || (operation == OP_DELETE && (operand->lookup.facts & FACT_SYMLINK)))
        plan->premises |= RESTS_ON_LAYOUT;
    if (call->spec->text) {
        plan->premises |= RESTS_ON_BYTES;
        plan->room += call->text.length + 1;
    }
    plan->repeatable = seldom_fails(task, operand, operation) &&
                       (operand->has_path || task->sharers->count == 1 || (plan->offers & BY_CALL_BY_NAME));
    plan->prepare = prepare_change;
}

void decode_change(struct task *task)
{
    struct call *call = &task->call;
    const struct syscall_spec *spec = call->spec;
    struct operand *operand = &call->operands[0];
    uint32_t flags = (uint32_t)call_arg(call, spec->flags);
    int code = argument_error(call, flags);
    if (code) {
        plan_answer(task, -code);
        return;
    }
    if ((code = read_text(task)) ||
        (code = operand_read(task, operand, spec->fd, spec->path, empty_path_rule(call, flags)))) {
        plan_unreadable(task, code);
        return;
    }

    enum operation operation = operation_of(call, flags);
    struct lookup_query query = {.last = spec->no_follow || (flags & AT_SYMLINK_NOFOLLOW) ? LAST_NO_FOLLOW
                                                                                          : LAST_FOLLOW};
    if (makes_entry(operation) || removes_entry(operation))
        query = (struct lookup_query){.last = LAST_ENTRY, .may_create = makes_entry(operation)};
    query.id_suffices = true;
    for (bool redirected = true; redirected;) {
        operand_look_up(task, operand, query);
        const struct request request = describe(task, operand, operation);
        redirected = operand_add(task, operand, &request, foreseen_error(&operand->lookup, operation));
    }
    if (!plan_may_run(&call->plan))
        return;
    call->plan.items[call->plan.count - 1].changes = true;
    rely(task, operand, operation);
}
