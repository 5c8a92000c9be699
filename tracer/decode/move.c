#include "policy/util/file.h"
#include "policy/util/text.h"
#include "tracer/call/verdict.h"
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
    return to->trailing_slash ? ENOENT : 0;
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

/* The lease is granted only while nobody has the file open, or mapped, for writing. The tree lock
 * keeps new writers out until the rename is done. */
static bool read_settled_file(const struct lookup *lookup, struct buf *out)
{
    if (!S_ISREG(lookup->object.id.mode) || lookup->object.id.links != 1)
        return false;
    AUTO_CLOSE int fd = object_reopen(&lookup->object);
    if (fd < 0 || fcntl(fd, F_SETSIG, SIGURG) < 0 || (fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN))
        return false;
    return fd_read_all(fd, GIT_CONFIG_MAX, out) == 0;
}

static bool is_inert_config(const struct lookup *from, const struct lookup *to)
{
    AUTO_BUF struct buf before = {0};
    AUTO_BUF struct buf after = {0};
    AUTO_CLOSE int old = to->exists && S_ISREG(to->object.id.mode) ? object_reopen(&to->object) : -1;
    if (to->exists && (old < 0 || fd_read_all(old, GIT_CONFIG_MAX, &before) < 0))
        return false;
    return read_settled_file(from, &after) &&
           git_config_change_is_inert(buf_str(&before), before.length, buf_str(&after), after.length);
}

struct carry {
    struct task *task;
    struct buf from, to;
    struct request request; /* the first that may not move */
};

static void carry_free(struct carry *carry)
{
    buf_free(&carry->from);
    buf_free(&carry->to);
}

/* Whether something below the directory may not move. One that cannot be read counts as such. */
static bool find_obstacle(struct carry *carry, const struct object *directory)
{
    int fd = object_reopen(directory);
    AUTO_DIR DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries) {
        carry->request.refusal = REFUSAL_UNREADABLE;
        return true;
    }
    size_t from_length = carry->from.length, to_length = carry->to.length;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        struct identity id = {.mode = DTTOIF(entry->d_type)};
        if (entry->d_type == DT_UNKNOWN && identity_read(fd, entry->d_name, &id))
            continue;
        buf_truncate(&carry->from, from_length);
        buf_truncate(&carry->to, to_length);
        path_append(&carry->from, entry->d_name, strlen(entry->d_name));
        path_append(&carry->to, entry->d_name, strlen(entry->d_name));
        carry->request.target = carry->from.data;
        carry->request.second = carry->to.data;
        carry->request.facts = FACT_CARRIED | (S_ISDIR(id.mode)   ? FACT_DIRECTORY
                                               : S_ISLNK(id.mode) ? FACT_SYMLINK
                                                                  : 0);
        struct verdict verdict = judge_quietly(carry->task, &carry->request);
        if (verdict.decision == DECISION_DENY || verdict.decision == DECISION_APPROVE)
            return true;
        AUTO_OBJECT struct object below = NO_OBJECT;
        if (S_ISDIR(id.mode) &&
            (object_open(&below, fd, entry->d_name, O_NOFOLLOW, 0) || find_obstacle(carry, &below)))
            return true;
    }
    return false;
}

static enum step judge_direction(struct task *task, const struct operand *from, const struct operand *to,
                                 struct request *request)
{
    enum inquiry inquiry = judge_quietly(task, request).inquiry;
    if (inquiry == INQUIRY_GIT_CONFIG && is_inert_config(&from->lookup, &to->lookup))
        request->facts |= FACT_INERT_CONFIG;
    if (inquiry == INQUIRY_WALK && (request->facts & FACT_DIRECTORY)) {
        CLEANUP(carry_free) struct carry carry = {.task = task, .request = *request};
        buf_set(&carry.from, request->target);
        buf_set(&carry.to, request->second);
        if (find_obstacle(&carry, &from->lookup.object)) {
            enum step step = judge(task, &carry.request);
            if (step != STEP_RUN)
                return step;
        }
    }
    return judge(task, request);
}

/* Mount points below a directory move with it, so the tables that name objects must be read again. */
static long finish_moving_mounts(struct task *task, long result)
{
    const struct operand *operands = task->call.operands;
    task->tracer->host.generation++;
    return operands[0].by_direct || operands[1].by_direct ? operand_finish(task, result) : result;
}

enum step decode_move(struct task *task)
{
    struct call *call = &task->call;
    const struct syscall_spec *spec = call->spec;
    struct operand *from = &call->operands[0], *to = &call->operands[1];
    bool rename = spec->operation == OP_RENAME;
    uint32_t flags = (uint32_t)call_arg(call, spec->flags);
    bool exchange = rename && (flags & RENAME_EXCHANGE);
    if ((flags & ~spec->valid_flags) || (exchange && flags != RENAME_EXCHANGE))
        return call_fail(call, EINVAL);
    if ((flags & AT_EMPTY_PATH) && kernel_refuses_linking_descriptors())
        return call_fail(call, ENOENT);
    enum step step = call_reserve(task, PATHS_ROOM);
    if (step == STEP_RUN)
        step =
            operand_read(task, from, spec->fd, spec->path, flags & AT_EMPTY_PATH ? EMPTY_IS_FD : EMPTY_FAILS);
    if (step != STEP_RUN)
        return step;
    /* The kernel reports what is wrong with the second path only once it has resolved the first. */
    int second_error = operand_read(task, to, spec->new_fd, spec->new_path, EMPTY_FAILS) == STEP_RUN
                           ? 0
                           : (int)-call->answer;
    if (second_error)
        buf_set(&to->path, "");

    const struct lookup_query entry = {.last = LAST_ENTRY, .wants_parent = true};
    const struct lookup_query source = {.wants_parent = rename,
                                        .last = rename                      ? LAST_ENTRY
                                                : flags & AT_SYMLINK_FOLLOW ? LAST_FOLLOW
                                                                            : LAST_NO_FOLLOW};
    if (!guard_hold(task, HOLD_ALONE) || !operand_lookup(task, from, source) ||
        !operand_lookup(task, to, entry))
        return STEP_PARK;
    if (second_error) {
        to->lookup.error = second_error;
        to->lookup.parent_mount = 0;
    }
    struct request request = describe(task, from, to, flags);
    int futile = rename ? foreseen_rename_error(&from->lookup, &to->lookup, flags)
                        : foreseen_link_error(&from->lookup, &to->lookup);
    if (!futile && ((from->lookup.facts ^ to->lookup.facts) & FACT_SCRATCH))
        futile = EXDEV;
    if (futile)
        return operand_futile(task, &request, futile);
    if (!operand_secure(task, from, false) || !operand_secure(task, to, false))
        return STEP_PARK;

    if (exchange) {
        struct request reverse = describe(task, to, from, flags);
        reverse.facts |= FACT_REPEAT;
        step = judge_direction(task, to, from, &reverse);
    }
    if (step == STEP_RUN)
        step = judge_direction(task, from, to, &request);
    if (step == STEP_RUN)
        step = judge_change(task);
    if (step == STEP_RUN && to->lookup.name.length >= PATH_MAX)
        host_remember_name(&task->tracer->host, &from->lookup.object.id, to->lookup.name.data);
    if (step == STEP_RUN) {
        operand_pin(task, from);
        operand_pin(task, to);
        if (task->tracer->host.generation && (request.facts & (FACT_DIRECTORY | FACT_SECOND_DIRECTORY)))
            call->finish = finish_moving_mounts;
    }
    return step;
}
