#include "policy/util/text.h"
#include "tracer/call/verdict.h"
#include "tracer/decode/decoders.h"
#include "tracer/decode/operand.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The C library defines O_LARGEFILE as 0, and counts O_DIRECTORY as part of O_TMPFILE. */
enum {
    KERNEL_LARGEFILE = 0100000,
    TMPFILE_BIT = O_TMPFILE & ~O_DIRECTORY,
    PATH_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    KNOWN_FLAGS = O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |
                  O_ASYNC | O_DIRECT | KERNEL_LARGEFILE | O_NOATIME | TMPFILE_BIT | PATH_FLAGS,
    KNOWN_RESOLVE = RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH |
                    RESOLVE_IN_ROOT | 0x20,
};

/* open() ignores what openat2() rejects. */
static struct open_how normalise(const struct call *call)
{
    uint64_t flags = call->spec->flags ? call_arg(call, call->spec->flags) : O_CREAT | O_WRONLY | O_TRUNC;
    flags &= flags & O_PATH ? PATH_FLAGS : KNOWN_FLAGS;
    uint64_t mode = flags & (O_CREAT | TMPFILE_BIT) ? call_arg(call, call->spec->mode) & ALLPERMS : 0;
    return (struct open_how){.flags = flags, .mode = mode};
}

static int read_how(const struct task *task, struct open_how *how)
{
    enum {
        SIZE_LIMIT = 4096
    };
    static const char zeros[SIZE_LIMIT];
    const struct call *call = &task->call;
    if (!call->spec->block) {
        *how = normalise(call);
        return 0;
    }
    char bytes[SIZE_LIMIT];
    uint64_t size = call_arg(call, call->spec->block + 1);
    if (size < sizeof *how || size > sizeof bytes)
        return size < sizeof *how ? EINVAL : E2BIG;
    int code = memory_read(task->tid, call_arg(call, call->spec->block), bytes, size);
    if (code)
        return code;
    memcpy(how, bytes, sizeof *how);
    return memcmp(bytes + sizeof *how, zeros, size - sizeof *how) != 0 ? E2BIG : 0;
}

static bool is_valid(const struct open_how *how)
{
    uint64_t modes = how->flags & (O_CREAT | TMPFILE_BIT) ? ALLPERMS : 0;
    if ((how->flags & ~(uint64_t)(how->flags & O_PATH ? PATH_FLAGS : KNOWN_FLAGS)) || (how->mode & ~modes))
        return false;
    if ((how->resolve & ~(uint64_t)KNOWN_RESOLVE) ||
        ((how->resolve & RESOLVE_BENEATH) && (how->resolve & RESOLVE_IN_ROOT)))
        return false;
    return !(how->flags & TMPFILE_BIT) ||
           ((how->flags & O_DIRECTORY) && !(how->flags & O_CREAT) && (how->flags & O_ACCMODE));
}

/* Linux 6.4 began to refuse O_CREAT with O_DIRECTORY, before it looks at the path. */
static bool kernel_refuses_creating_directory(void)
{
    return open("", O_CREAT | O_DIRECTORY | O_CLOEXEC, 0) < 0 && errno == EINVAL;
}

static bool writes(uint64_t flags)
{
    return (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC);
}

/* The error that the open is bound to end in, or 0. */
static int foreseen_error(const struct lookup *lookup, uint64_t flags)
{
    if ((flags & O_CREAT) && lookup->trailing_slash && !lookup->ends_in_dots &&
        (lookup->exists || !lookup->error))
        return EISDIR;
    if (lookup->error)
        return lookup->error;
    if (!lookup->exists)
        return flags & O_CREAT ? 0 : ENOENT;
    if ((flags & O_CREAT) && (flags & O_EXCL))
        return EEXIST;
    if (lookup->facts & FACT_DIRECTORY)
        return !(flags & TMPFILE_BIT) && ((flags & O_CREAT) || writes(flags)) ? EISDIR : 0;
    if (flags & O_DIRECTORY)
        return ENOTDIR;
    return (lookup->facts & FACT_SYMLINK) && !(flags & O_PATH) ? ELOOP : 0;
}

static struct request describe(const struct task *task, struct operand *operand, uint64_t flags)
{
    struct lookup *lookup = &operand->lookup;
    bool unnamed = (flags & TMPFILE_BIT) && (lookup->facts & FACT_DIRECTORY);
    if (unnamed) {
        path_append(&lookup->name, "#tmpfile", strlen("#tmpfile"));
        struct request request = operand_request(task, operand, OP_CREATE);
        request.facts = (request.facts & ~(uint32_t)FACT_DIRECTORY) | FACT_UNNAMED | FACT_MISSING;
        return request;
    }
    enum operation operation = lookup->facts & FACT_DIRECTORY ? OP_LIST : OP_READ;
    if ((flags & O_CREAT) && (!lookup->exists || (flags & O_EXCL)))
        operation = OP_CREATE;
    else if (writes(flags))
        operation = OP_WRITE;
    struct request request = operand_request(task, operand, operation);
    if ((operation == OP_CREATE || operation == OP_WRITE) && (flags & O_ACCMODE) != O_WRONLY) {
        request.facts |= FACT_ALSO_READS;
        /* Inherited output may be written again, which is no licence to read it. */
        if (!(lookup->facts & (FACT_SCRATCH | FACT_SPECIAL)))
            request.facts &= ~(uint32_t)FACT_SCRATCH;
    }
    if (operation == OP_WRITE && (flags & O_TRUNC))
        request.facts |= FACT_TRUNCATES;
    return request;
}

/* Looks the new file up, so that its name is known when it is later used by descriptor. */
static long finish_deep_create(struct task *task, long result)
{
    const struct operand *operand = &task->call.operands[0];
    CLEANUP(lookup_release) struct lookup made = {0};
    if (!(task->call.event.request.facts & FACT_UNNAMED)) {
        lookup_path(task, &(struct lookup_query){.dirfd = operand->dirfd, .path = operand->path.data}, &made);
    } else if (result >= 0) {
        lookup_path(task, &(struct lookup_query){.dirfd = (int)result, .path = ""}, &made);
        if (made.exists && !made.object.id.links)
            host_remember_name(&task->tracer->host, &made.object.id, operand->lookup.name.data);
    }
    return result;
}

/* A read by its direct path needs no lock: the kernel opens the name that was judged, or fails. Only
 * a mount could change that, and a task outside a nested sandbox has nobody to make one. */
static bool is_plain_read(const struct task *task, const struct lookup *lookup, uint64_t flags)
{
    mode_t readable = lookup->object.id.owner == task->tracer->user ? S_IRUSR : S_IROTH;
    return !writes(flags) && !(flags & O_CREAT) && !(lookup->facts & FACT_SPECIAL) &&
           (lookup->object.id.mode & readable);
}

static void pin(struct task *task, struct operand *operand, struct open_how how)
{
    struct call *call = &task->call;
    if (operand->by_direct && !task->process->filtered) {
        how.resolve = RESOLVE_NO_SYMLINKS;
        call->number = SYS_openat2;
        call->args[0] = (uint64_t)AT_FDCWD;
        call->args[1] = operand_pin_path(task, operand);
        call->args[2] = call_pin(task, &how, sizeof how);
        call->args[3] = sizeof how;
        /* A file system without O_DIRECT refuses it only once the file is made: no call to repeat. */
        if (!operand->lookup.exists)
            call->shortcut = how.flags & O_DIRECT ? SHORTCUT_NONE : SHORTCUT_LOCKED;
        else if (!task->view.nested && !task->process->sandboxed &&
                 is_plain_read(task, &operand->lookup, how.flags))
            call->shortcut = SHORTCUT_FREE;
        return;
    }
    operand_pin(task, operand);
    if (call->spec->flags) {
        call->args[call->spec->flags - 1] = how.flags;
    } else if (!call->spec->block && !writes(how.flags)) {
        /* creat() has no flags to change. */
        call->number = SYS_open;
        call->args[1] = how.flags;
        call->args[2] = how.mode;
    }
    if (operand->lookup.name.length >= PATH_MAX && call->event.request.operation == OP_CREATE)
        call->finish = finish_deep_create;
    if (call->spec->block && PINNING) {
        call->args[call->spec->block - 1] = call_pin(task, &how, sizeof how);
        call->args[call->spec->block] = sizeof how;
    }
}

enum step decode_open(struct task *task)
{
    struct call *call = &task->call;
    struct operand *operand = &call->operands[0];
    struct open_how how = {0};
    int code = read_how(task, &how);
    if (code)
        return judge_unreadable(task, code);
    if (!is_valid(&how) ||
        ((how.flags & O_CREAT) && (how.flags & O_DIRECTORY) && kernel_refuses_creating_directory()))
        return call_fail(call, EINVAL);

    /* When no rule is enforced, winning a race on a read gains nothing, so the read needs no second stop. */
    bool changes = writes(how.flags) || (how.flags & O_CREAT);
    call->unobserved = task->tracer->options.audit_only && !changes && !call->spec->block;
    enum step step = call->unobserved ? STEP_RUN : call_reserve(task, PATHS_ROOM);
    if (step == STEP_RUN)
        step = operand_read(task, operand, call->spec->fd, call->spec->path, EMPTY_FAILS);

    bool exclusive = (how.flags & O_CREAT) && (how.flags & O_EXCL);
    const struct lookup_query query = {
        .last = exclusive                ? LAST_ENTRY
                : how.flags & O_NOFOLLOW ? LAST_NO_FOLLOW
                                         : LAST_FOLLOW,
        .may_create = how.flags & O_CREAT,
        .creates_file = how.flags & O_CREAT,
        .id_suffices = true,
        .resolve = how.resolve,
    };
    for (bool again = true; again && step == STEP_RUN;) {
        if (!operand_lookup(task, operand, query))
            return STEP_PARK;
        int futile = foreseen_error(&operand->lookup, how.flags);
        if (!futile && !call->unobserved && !operand_secure(task, operand, !task->process->filtered))
            return STEP_PARK;
        /* An O_PATH open is like stat. What is later done through the descriptor is judged. */
        if ((how.flags & O_PATH) && !operand->lookup.refusal) {
            step = futile ? call_fail(call, futile) : STEP_RUN;
            break;
        }
        struct request request = describe(task, operand, how.flags);
        /* libgit2 makes an empty config and fills it by a rename, and sandboxes make empty mount points.
         * An empty file is inert, and stays so behind a descriptor that cannot write. */
        if (!operand->lookup.exists && !futile && !task->tracer->options.audit_only &&
            judge_quietly(task, &request).inquiry == INQUIRY_GIT_CONFIG) {
            request.facts |= FACT_INERT_CONFIG;
            how.flags = (how.flags & ~(uint64_t)(O_ACCMODE | O_TRUNC)) | O_EXCL;
        }
        step = operand_judge(task, operand, &request, futile, &again);
    }
    if (step == STEP_RUN && changes && call->event.request.operation != OP_READ)
        step = judge_change(task);
    if (step == STEP_RUN && !call->unobserved)
        pin(task, operand, how);
    return step;
}

/* Landlock cannot keep a directory from being listed when its parent may be, so the listing stops. */
enum step decode_list(struct task *task)
{
    struct operand *operand = &task->call.operands[0];
    enum step step = operand_read(task, operand, task->call.spec->fd, 0, EMPTY_IS_FD);
    if (step != STEP_RUN)
        return step;
    if (!operand_lookup(task, operand, (struct lookup_query){.last = LAST_NO_FOLLOW, .id_suffices = true}))
        return STEP_PARK;
    if (operand->lookup.error)
        return call_fail(&task->call, operand->lookup.error);
    const struct request request = operand_request(task, operand, OP_LIST);
    task->call.unobserved = true;
    return judge_quietly(task, &request).decision == DECISION_ALLOW ? STEP_RUN : judge(task, &request);
}
