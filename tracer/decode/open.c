#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/call/verdict.h"
#include "tracer/debug/debug.h"
#include "tracer/decode/copy.h"
#include "tracer/decode/decoders.h"
#include "tracer/decode/operand.h"
#include "tracer/pin/room.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The C library counts O_DIRECTORY as part of O_TMPFILE. */
enum {
    TMPFILE_BIT = O_TMPFILE & ~O_DIRECTORY,
    PATH_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    KNOWN_FLAGS = O_ACCMODE | O_CREAT | O_EXCL | O_NOCTTY | O_TRUNC | O_APPEND | O_NONBLOCK | O_SYNC |
                  O_ASYNC | O_DIRECT | MACHINE_O_LARGEFILE | O_NOATIME | TMPFILE_BIT | PATH_FLAGS,
    KNOWN_RESOLVE = RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH |
                    RESOLVE_IN_ROOT | 0x20,
};

/* open() ignores what openat2() rejects. */
static struct open_how normalise(const struct call *call)
{
    uint64_t flags = call_flags(call->spec, call->given);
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

/* The request that the open amounts to if its object has these facts. */
static struct request describe(const struct task *task, const struct operand *operand, uint64_t flags,
                               uint32_t facts)
{
    enum operation operation = facts & FACT_DIRECTORY ? OP_LIST : OP_READ;
    if ((flags & O_CREAT) && ((facts & FACT_MISSING) || (flags & O_EXCL)))
        operation = OP_CREATE;
    else if (writes(flags))
        operation = OP_WRITE;
    struct request request = operand_request(task, operand, operation);
    request.facts = (request.facts & ~operand->lookup.facts) | facts;
    if ((operation == OP_CREATE || operation == OP_WRITE) && (flags & O_ACCMODE) != O_WRONLY) {
        request.facts |= FACT_ALSO_READS;
        /* Inherited output may be written again, which is no licence to read it. */
        if (!(facts & (FACT_SCRATCH | FACT_SPECIAL)))
            request.facts &= ~(uint32_t)FACT_SCRATCH;
    }
    if (operation == OP_WRITE && (flags & O_TRUNC))
        request.facts |= FACT_TRUNCATES;
    return request;
}

/* O_TMPFILE names a directory, and makes a file in it that has no name. */
static struct request describe_unnamed(const struct task *task, struct operand *operand)
{
    path_append(&operand->lookup.name, "#tmpfile", strlen("#tmpfile"));
    struct request request = operand_request(task, operand, OP_CREATE);
    request.facts = (request.facts & ~(uint32_t)FACT_DIRECTORY) | FACT_UNNAMED | FACT_MISSING;
    return request;
}

/* The kernel cannot tell a name longer than PATH_MAX from a descriptor. Looking the new file up makes us
 * remember its name, for when it is later used by descriptor. */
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

static bool changes(uint64_t flags)
{
    return writes(flags) || (flags & O_CREAT);
}

static void prepare_open(struct task *task)
{
    struct call *call = &task->call;
    struct operand *operand = &call->operands[0];
    struct open_how how = *(const struct open_how *)call->plan.state;
    if ((call->route.holders & BY_OPEN_FLAGS) && operand->lookup.exists) {
        how.flags &= ~(uint64_t)O_CREAT;
        how.mode = 0;
    } else if (call->route.holders & BY_OPEN_FLAGS) {
        how.flags |= O_EXCL;
    }
    if (call->route.holders & BY_NO_SYMLINKS) {
        how.resolve = RESOLVE_NO_SYMLINKS;
        call->number = SYS_openat2;
        /* The path is absolute, so any descriptor will do, and one that stays needs no putting back. */
        call->args[0] = call->spec->fd ? call->given[0] : (uint64_t)AT_FDCWD;
        call->args[1] = operand_pin_path(task, operand);
        call->args[2] = room_pin(task, &how, sizeof how);
        call->args[3] = sizeof how;
        return;
    }
    operand_pin(task, operand);
    if (call->spec->flags) {
        call->args[call->spec->flags - 1] = how.flags;
    } else if (call->spec->block && PINNING) {
        call->args[call->spec->block - 1] = room_pin(task, &how, sizeof how);
        call->args[call->spec->block] = sizeof how;
    } else if (!call->spec->block && how.flags != normalise(call).flags) {
        /* creat() has no flags to change. */
        call->number = SYS_openat;
        call->args[1] = call->args[0];
        call->args[0] = (uint64_t)AT_FDCWD;
        call->args[2] = how.flags;
        call->args[3] = how.mode;
    }
}

static void prepare_memory_file(struct task *task)
{
    debug_serve_memory_files(task);
    prepare_open(task);
}

/* The same flags make a create or a write, depending on whether the file exists, and a read or a listing,
 * depending on whether it is a directory. Rules can tell these apart. */
static void rely_on_entry(struct task *task, const struct operand *operand, uint64_t flags)
{
    const struct lookup *lookup = &operand->lookup;
    bool may_create = (flags & O_CREAT) && !(flags & O_EXCL);
    bool may_list = !changes(flags) && !(flags & (O_DIRECTORY | O_PATH));
    if (!may_create && !may_list)
        return;
    uint32_t other_facts = lookup->facts ^ (may_create ? FACT_MISSING : FACT_DIRECTORY);
    const struct request otherwise = describe(task, operand, flags, other_facts & ~(uint32_t)FACT_SPECIAL);
    plan_compare(task, &otherwise, RESTS_ON_ENTRY);
    /* In a sticky directory the kernel refuses O_CREAT on another user's file, so there the flag must stay.
     */
    bool own = lookup->object.id.owner == task->tracer->user || S_ISCHR(lookup->object.id.mode);
    if (may_create && writes(flags) && !(flags & O_DIRECTORY) && (!lookup->exists || own))
        task->call.plan.offers |= BY_OPEN_FLAGS;
}

/* A FIFO or a device can block, and a file without the permission bit will probably be refused. */
static bool is_plain_read(const struct task *task, const struct lookup *lookup, uint64_t flags)
{
    mode_t readable = lookup->object.id.owner == task->tracer->user ? S_IRUSR : S_IROTH;
    return !changes(flags) && !(lookup->facts & FACT_SPECIAL) && (lookup->object.id.mode & readable);
}

static void rely(struct task *task, const struct operand *operand, const struct open_how *how)
{
    struct call_plan *plan = &task->call.plan;
    const struct lookup *lookup = &operand->lookup;
    operands_rely(task, 1);
    rely_on_entry(task, operand, how->flags);
    /* Undo keeps the file that is at the name now. In a nested sandbox, a mount could put another one there.
     */
    bool in_sandbox = task->view.nested || task->process->sandboxed;
    if (changes(how->flags) || in_sandbox)
        plan->premises |= RESTS_ON_OBJECT;
    if (operand_has_direct(task, operand))
        plan->offers |= BY_NO_SYMLINKS;
    /* A file system without O_DIRECT refuses it only once the file is made, so a repeat would differ. Linux
     * before 6.4 does the same with O_DIRECTORY. */
    if (operand_has_direct(task, operand) || (in_sandbox && !lookup->reopens && !how->resolve))
        plan->repeatable = lookup->exists ? is_plain_read(task, lookup, how->flags)
                                          : !(how->flags & (O_DIRECT | O_DIRECTORY));
    if (lookup->name.length >= PATH_MAX && (!lookup->exists || (how->flags & TMPFILE_BIT))) {
        plan->finish = finish_deep_create;
        plan->repeatable = false;
    }
    plan->room += sizeof *how;
    plan->prepare = prepare_open;
}

/* Adds the open's request to the plan. Returns true when a rule has redirected it to another path. */
static bool add_request(struct task *task, struct operand *operand, struct open_how *how)
{
    const struct lookup *lookup = &operand->lookup;
    int futile = foreseen_error(lookup, how->flags);
    /* An O_PATH open is like stat. What is later done through the descriptor is judged. */
    if ((how->flags & O_PATH) && !lookup->refusal && !futile)
        return false;
    if ((how->flags & O_PATH) && !lookup->refusal) {
        plan_unreadable(task, futile);
        return false;
    }
    struct request request = (how->flags & TMPFILE_BIT) && (lookup->facts & FACT_DIRECTORY)
                                 ? describe_unnamed(task, operand)
                                 : describe(task, operand, how->flags, lookup->facts);
    if (!futile && copy_plan(task, &request, how->flags))
        return false;
    /* libgit2 makes an empty config and fills it by a rename, and sandboxes make empty mount points.
     * An empty file is inert, and stays so behind a descriptor that cannot write. cp and tar, which ask for
     * O_EXCL, mean to fill the config: a denial tells them and the user more than a write that fails. */
    bool copies = (how->flags & O_EXCL) && text_ends_with(request.target, "/config");
    if (!lookup->exists && !futile && !copies && !task->tracer->options.audit_only &&
        verdict_for(task, &request).inquiry == INQUIRY_GIT_CONFIG) {
        request.facts |= FACT_INERT_CONFIG;
        how->flags = (how->flags & ~(uint64_t)(O_ACCMODE | O_TRUNC)) | O_EXCL;
    }
    return operand_add(task, operand, &request, futile);
}

void decode_open(struct task *task)
{
    struct call *call = &task->call;
    struct call_plan *plan = &call->plan;
    struct operand *operand = &call->operands[0];
    struct open_how *how = plan->state = xcalloc(1, sizeof *how);
    int code = read_how(task, how);
    if (!code && (!is_valid(how) || ((how->flags & O_CREAT) && (how->flags & O_DIRECTORY) &&
                                     kernel_refuses_creating_directory())))
        code = EINVAL;
    if (!code)
        code = operand_read(task, operand, call->spec->fd, call->spec->path, EMPTY_FAILS);
    if (code) {
        plan_unreadable(task, code);
        return;
    }

    bool exclusive = (how->flags & O_CREAT) && (how->flags & O_EXCL);
    const struct lookup_query query = {
        .last = exclusive                 ? LAST_ENTRY
                : how->flags & O_NOFOLLOW ? LAST_NO_FOLLOW
                                          : LAST_FOLLOW,
        .may_create = how->flags & O_CREAT,
        .creates_file = how->flags & O_CREAT,
        .id_suffices = true,
        .resolve = how->resolve,
    };
    operand_look_up(task, operand, query);
    bool memory_file = (how->flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDWR &&
                       debug_may_write_memory_file(task, operand->lookup.name.data);
    if (memory_file)
        how->flags &= ~(uint64_t)O_ACCMODE;
    while (add_request(task, operand, how))
        operand_look_up(task, operand, query);
    if (!plan_may_run(plan) || plan->prepare) /* A copy's plan is complete. */
        return;

    /* When no rule is enforced, winning a race on a read gains nothing. It runs as it is, with one stop. */
    if (verdict_frees_reads(task) && !changes(how->flags) && !call->spec->block && !memory_file) {
        plan->premises = 0;
        plan->unobserved = true;
        return;
    }
    if (changes(how->flags)) {
        struct plan_item *last = &plan->items[plan->count - 1];
        last->changes = last->request->operation != OP_READ;
    }
    rely(task, operand, how);
    /* A shortcut stays open until the task's next supervised call, and the write may be refused before that.
     */
    if (memory_file) {
        plan->prepare = prepare_memory_file;
        plan->repeatable = false;
    }
}

/* Under --fast, Landlock enforces the read rules. It cannot keep a directory from being listed when its
 * parent may be, so listings stop. The descriptor is no premise: freezing threads for each listing would cost
 * more than --fast saves, and the threat model names that race. */
void decode_list(struct task *task)
{
    struct operand *operand = &task->call.operands[0];
    int code = operand_read(task, operand, task->call.spec->fd, 0, EMPTY_IS_FD);
    if (!code) {
        operand_look_up(task, operand, (struct lookup_query){.last = LAST_NO_FOLLOW, .id_suffices = true});
        code = operand->lookup.error;
    }
    if (code) {
        plan_unreadable(task, code);
        return;
    }
    const struct request request = operand_request(task, operand, OP_LIST);
    task->call.plan.unobserved = true;
    if (verdict_for(task, &request).decision != DECISION_ALLOW)
        plan_add(task, &request);
}
