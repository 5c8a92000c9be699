#include "policy/util/file.h"
#include "policy/util/text.h"
#include "tracer/call/verdict.h"
#include "tracer/decode/carry.h"
#include "tracer/decode/decoders.h"
#include "tracer/decode/operand.h"
#include "tracer/supervisor.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

enum {
    GIT_CONFIG_MAX = 1 << 20
};

/* In the kernel's order: both directories, their mounts, then the two entries. */
static int foreseen_rename_error(const struct lookup *from, const struct lookup *to, uint32_t flags)
{
    if (from->error && !from->parent_mount)
        return from->error;
    if (to->error && !to->parent_mount)
        return to->error;
    if (from->parent_mount != to->parent_mount)
        return EXDEV;
    if (from->ends_in_dots || to->ends_in_dots)
        return !from->ends_in_dots && (flags & RENAME_NOREPLACE) ? EEXIST : EBUSY;
    if (!from->exists)
        return from->error ? from->error : ENOENT;
    if (to->error || ((flags & RENAME_EXCHANGE) && !to->exists))
        return to->error ? to->error : ENOENT;
    return to->exists && (flags & RENAME_NOREPLACE) ? EEXIST : 0;
}

static int foreseen_link_error(const struct lookup *from, const struct lookup *to)
{
    if (from->error || !from->exists)
        return from->error ? from->error : ENOENT;
    if (to->error || to->exists)
        return to->error ? to->error : EEXIST;
    if (to->trailing_slash)
        return ENOENT;
    return from->object.id.mount != to->parent_mount ? EXDEV : 0;
}

/* Before Linux 6.10, AT_EMPTY_PATH needs a capability, whatever the paths. */
static bool kernel_refuses_linking_descriptors(void)
{
    return linkat(AT_FDCWD, "/", AT_FDCWD, "/", AT_EMPTY_PATH) < 0 && errno == ENOENT;
}

static struct request describe(const struct task *task, const struct operand *from, const struct operand *to,
                               uint32_t flags)
{
    enum operation operation = task->call.spec->operation;
    struct request request = operand_request(task, from, operation);
    const struct request other = operand_request(task, to, operation);
    request.second = other.target;
    request.refusal = request.refusal ? request.refusal : other.refusal;
    /* Across mounts the kernel answers EXDEV, so only a move within scratch space goes unjudged. */
    request.facts &= other.facts | ~(uint32_t)FACT_SCRATCH;
    if (to->lookup.exists)
        request.facts |= FACT_REPLACES | (other.facts & FACT_DIRECTORY ? FACT_SECOND_DIRECTORY : 0);
    if (operation == OP_RENAME && (flags & RENAME_EXCHANGE))
        request.facts |= FACT_EXCHANGE;
    return request;
}

/* Reads the file, provided that nobody can still change it. The kernel grants a read lease only while nobody
 * has the file open, or mapped, for writing, and the tree lock keeps new writers out until the rename is
 * done. Where no lease can be had at all, nothing shows that the file is settled. */
static bool read_settled_file(const struct lookup *lookup, struct buf *out)
{
    if (!S_ISREG(lookup->object.id.mode) || lookup->object.id.links != 1)
        return false;
    AUTO_CLOSE int fd = object_reopen(&lookup->object);
    if (fd < 0 || fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return false;
    return fd_read_all(fd, GIT_CONFIG_MAX, out) == 0;
}

static uint32_t config_facts(const struct task *task, const struct lookup *from, const struct lookup *to)
{
    AUTO_BUF struct buf before = {0};
    AUTO_BUF struct buf after = {0};
    AUTO_CLOSE int old = to->exists && S_ISREG(to->object.id.mode) ? object_reopen(&to->object) : -1;
    if (to->exists && (old < 0 || fd_read_all(old, GIT_CONFIG_MAX, &before) < 0))
        return 0;
    return read_settled_file(from, &after)
               ? git_config_change_facts(task->tracer->options.policy, to->name.data, &before, &after)
               : 0;
}

/* Adds the request for one direction of a move, after finding out what the policy needs to know about it.
 * False if that takes an object which has left its name since the lookup. */
static bool add_direction(struct task *task, struct operand *from, struct operand *to,
                          struct request *request)
{
    enum inquiry inquiry = plan_add(task, request)->verdict.inquiry;
    if (!inquiry)
        return true;
    plan_take_back(task);
    if (lookup_open_object(&from->lookup) || lookup_open_object(&to->lookup))
        return false;
    if (inquiry == INQUIRY_GIT_CONFIG)
        request->facts |= config_facts(task, &from->lookup, &to->lookup);
    if (inquiry == INQUIRY_WALK && (request->facts & FACT_DIRECTORY))
        carry_add_obstacles(task, request, &from->lookup.object);
    plan_add(task, request);
    return true;
}

/* Mount points below a directory move with it, so the tables that name objects must be read again. */
static long finish_moving_mounts(struct task *task, long result)
{
    task->tracer->host.generation++;
    return result;
}

static void prepare_move(struct task *task)
{
    struct operand *from = &task->call.operands[0], *to = &task->call.operands[1];
    if (to->lookup.name.length >= PATH_MAX)
        host_remember_name(&task->tracer->host, &from->lookup.object.id, to->lookup.name.data);
    operand_pin(task, from);
    operand_pin(task, to);
}

/* Reads both operands and looks them up. Returns 0, or an errno value for plan_unreadable(). */
static int find_ends(struct task *task, uint32_t flags, bool id_suffices)
{
    const struct syscall_spec *spec = task->call.spec;
    struct operand *from = &task->call.operands[0], *to = &task->call.operands[1];
    bool rename = spec->operation == OP_RENAME;
    if ((flags & ~spec->valid_flags) || (rename && (flags & RENAME_EXCHANGE) && flags != RENAME_EXCHANGE))
        return EINVAL;
    if ((flags & AT_EMPTY_PATH) && kernel_refuses_linking_descriptors())
        return ENOENT;
    int code =
        operand_read(task, from, spec->fd, spec->path, flags & AT_EMPTY_PATH ? EMPTY_IS_FD : EMPTY_FAILS);
    if (code)
        return code;
    /* The kernel reports what is wrong with the second path only once it has resolved the first. */
    int second_error = operand_read(task, to, spec->new_fd, spec->new_path, EMPTY_FAILS);
    if (second_error == EPERM)
        return second_error;
    if (second_error)
        buf_set(&to->path, "");

    const struct lookup_query source = {.wants_parent = rename,
                                        .id_suffices = id_suffices,
                                        .last = rename                      ? LAST_ENTRY
                                                : flags & AT_SYMLINK_FOLLOW ? LAST_FOLLOW
                                                                            : LAST_NO_FOLLOW};
    operand_look_up(task, from, source);
    operand_look_up(
        task, to,
        (struct lookup_query){.last = LAST_ENTRY, .wants_parent = true, .id_suffices = id_suffices});
    if (second_error) {
        to->lookup.error = second_error;
        to->lookup.parent_mount = 0;
    }
    return 0;
}

/* False if the plan has to be made again, without `id_suffices`. */
static bool plan_move(struct task *task, bool id_suffices)
{
    struct call *call = &task->call;
    struct call_plan *plan = &call->plan;
    struct operand *from = &call->operands[0], *to = &call->operands[1];
    uint32_t flags = (uint32_t)call_arg(call, call->spec->flags);
    int code = find_ends(task, flags, id_suffices);
    if (code) {
        plan_unreadable(task, code);
        return true;
    }
    struct request request = describe(task, from, to, flags);
    int futile = request.operation == OP_RENAME ? foreseen_rename_error(&from->lookup, &to->lookup, flags)
                                                : foreseen_link_error(&from->lookup, &to->lookup);
    if (!futile && ((from->lookup.facts ^ to->lookup.facts) & FACT_SCRATCH))
        futile = EXDEV;
    if (futile) {
        plan_add_futile(task, &request, futile);
        return true;
    }

    if (request.facts & FACT_EXCHANGE) {
        struct request reverse = describe(task, to, from, flags);
        reverse.facts |= FACT_REPEAT;
        if (!add_direction(task, to, from, &reverse))
            return false;
    }
    if (!add_direction(task, from, to, &request))
        return false;
    plan->items[plan->count - 1].changes = true;
    operands_rely(task, 2);
    plan->premises |= RESTS_ON_LAYOUT | RESTS_ON_ENTRY;
    plan->prepare = prepare_move;
    /* One file that takes another's place, or a new name. */
    plan->repeatable = request.operation == OP_RENAME && S_ISREG(from->lookup.object.id.mode) &&
                       !(request.facts & (FACT_EXCHANGE | FACT_SECOND_DIRECTORY)) &&
                       !from->lookup.trailing_slash && !to->lookup.trailing_slash;
    if (task->tracer->host.generation && (request.facts & (FACT_DIRECTORY | FACT_SECOND_DIRECTORY)))
        plan->finish = finish_moving_mounts;
    return true;
}

void decode_move(struct task *task)
{
    if (plan_move(task, true))
        return;
    /* Another task has just removed one of the two. A lookup that opens what it finds leaves no such gap. */
    plan_clear(&task->call.plan);
    plan_move(task, false);
}
