#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/decode/decoders.h"
#include "tracer/supervisor.h"
#include "tracer/task/process.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>

enum {
    KERNEL_THREADS_PARENT = 2,
    PIDFD_TO_GROUP = 4
};

struct recipient {
    pid_t pid;
    char text[16];
    struct buf program;
    struct request request;
};

static void recipient_free(struct recipient *recipient)
{
    buf_free(&recipient->program);
}

static uint32_t inside_relations(const struct task *sender, const struct process *other)
{
    const struct process *own = sender->process;
    uint32_t relations = RELATION_SESSION;
    if (other == own)
        return relations | RELATION_SELF;
    if (other->parent_serial == own->serial)
        relations |= RELATION_CHILD;
    if (other->serial == own->parent_serial)
        relations |= RELATION_PARENT;
    if (other->parent_serial == own->parent_serial)
        relations |= RELATION_SIBLING;
    for (; other; other = process_parent(sender->tracer, other))
        if (other->parent_serial == own->serial)
            relations |= RELATION_DESCENDANT;
    return relations;
}

/* False when nothing is there to take a signal: no such process, or a zombie. */
static bool describe(const struct task *sender, pid_t tid, int signal, struct recipient *out)
{
    const struct task *inside = task_find(sender->tracer, tid);
    struct request *request = &out->request;
    *request =
        (struct request){.kind = KIND_SIGNAL, .operation = OP_SIGNAL, .signal = signal, .target = out->text};
    if (inside) {
        out->pid = inside->process ? inside->process->pid : tid;
        request->relations = inside->process ? inside_relations(sender, inside->process) : RELATION_SESSION;
        buf_set(&out->program, inside->process ? inside->process->program->path : "");
    } else {
        struct task_status status, own;
        if (procfs_status(tid, &status) < 0 || procfs_status(sender->tid, &own) < 0 || status.finished)
            return false;
        out->pid = status.process;
        request->relations = RELATION_EXTERNAL | (status.real_uid == own.real_uid ? RELATION_USER : 0) |
                             (out->pid == own.parent ? RELATION_PARENT : 0);
        if (out->pid == 1 || out->pid == KERNEL_THREADS_PARENT || status.parent == KERNEL_THREADS_PARENT)
            request->relations |= RELATION_SYSTEM;
        request->refusal = pid_is_supervisor(out->pid) ? REFUSAL_SUPERVISOR : REFUSAL_NONE;
        if (procfs_read_link(tid, "exe", &out->program) < 0 && procfs_read(tid, "comm", &out->program) == 0)
            buf_truncate(&out->program, strcspn(buf_str(&out->program), "\n"));
    }
    snprintf(out->text, sizeof out->text, "%d", out->pid);
    request->recipient = out->pid;
    request->second = buf_str(&out->program);
    return true;
}

static void prepare_other_signal(struct task *task)
{
    struct call *call = &task->call;
    call->args[call->spec->signal - 1] = (uint64_t)verdict_redirect_signal(&call->event.verdict);
}

static void add_one(struct task *task, pid_t tid, int signal)
{
    struct call *call = &task->call;
    CLEANUP(recipient_free) struct recipient recipient = {0};
    /* A free pid can be taken by any new process, so a call on a missing one must not run. */
    if (!describe(task, tid, signal, &recipient)) {
        plan_answer(task, kill(tid, 0) == 0 ? 0 : -errno);
        return;
    }
    struct plan_item *item = plan_add(task, &recipient.request);
    if (item->effect == DECISION_ABSORB)
        plan_answer(task, 0);
    if (item->effect == DECISION_REDIRECT && call->spec->signal) {
        plan_note(item, NOTE_REDIRECT, signal_name(verdict_redirect_signal(&item->verdict)));
        call->plan.prepare = prepare_other_signal;
    }
}

/* Whom a signal to many is meant for. */
struct audience {
    enum {
        TO_GROUP,
        TO_NESTED_GROUP,
        TO_EVERYONE
    } kind;
    pid_t group;
    bool own;        /* the call says "my own group" */
    bool may_change; /* the call cannot name the group that was judged */
    pid_t *pids;
    size_t count;
};

static void audience_free(struct audience *audience)
{
    free(audience->pids);
}

static bool is_member(struct task *sender, const struct audience *audience, pid_t pid)
{
    if (audience->kind == TO_GROUP)
        return getpgid(pid) == audience->group;
    unsigned level = task_pid_level(sender);
    struct task_status status;
    if (procfs_status(pid, &status) < 0 || status.levels <= level)
        return false;
    bool meant = audience->kind == TO_EVERYONE ? status.pids[level] != 1 && pid != sender->process->pid
                                               : status.groups[level] == audience->group;
    return meant && (!level || procfs_namespace_contains(sender->tid, pid, status.levels - 1 - level));
}

static int gather(struct task *sender, struct audience *audience)
{
    AUTO_DIR DIR *proc = opendir("/proc");
    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && is_member(sender, audience, pid))
            *ARRAY_PUSH(audience->pids, audience->count) = pid;
    }
    return audience->count ? 0 : ESRCH;
}

static bool sender_may_signal(const struct task *sender, pid_t pid)
{
    struct task_status own, other;
    if (task_find(sender->tracer, pid))
        return true;
    return procfs_status(sender->tid, &own) == 0 && procfs_status(pid, &other) == 0 &&
           (own.effective_uid == 0 || own.effective_uid == other.real_uid ||
            own.effective_uid == other.saved_uid || own.real_uid == other.real_uid);
}

static bool is_job_control(int signal)
{
    return signal == SIGTSTP || signal == SIGSTOP || signal == SIGCONT || signal == SIGTTIN ||
           signal == SIGTTOU;
}

/* What prepare_many() needs to know, besides the plan's item for each recipient. */
struct broadcast {
    pid_t own_group;  /* what a pid of 0 was taken to mean, or 0 */
    bool must_split;  /* the call would reach processes that have no item */
    bool stops_job;   /* it stops the job that the supervisor is in */
    bool met_zombies; /* those count as reached */
};

/* The signal that the item's recipient gets, or 0. */
static int signal_of(const struct plan_item *item)
{
    if (!item->granted || item->effect == DECISION_ABSORB)
        return 0;
    return item->effect == DECISION_REDIRECT ? verdict_redirect_signal(&item->verdict)
                                             : item->request->signal;
}

/* When every recipient may have the signal, the call runs. Otherwise the supervisor sends it to those that
 * may. That is the usual case for the command's own group, because the supervisor is in it. */
static void prepare_many(struct task *task)
{
    struct call *call = &task->call;
    const struct call_plan *plan = &call->plan;
    const struct broadcast *broadcast = plan->state;
    bool whole = !broadcast->must_split, reached = broadcast->met_zombies;
    for (size_t i = 0; i < plan->count; i++) {
        whole &= signal_of(&plan->items[i]) == plan->items[i].request->signal;
        reached |= plan->items[i].granted;
    }
    if (whole) {
        if (broadcast->own_group)
            call->args[call->spec->pid - 1] = (uint64_t)-broadcast->own_group;
        return;
    }
    task->tracer->lifetime.group_was_told_to_stop = broadcast->stops_job;
    for (size_t i = 0; i < plan->count; i++)
        if (signal_of(&plan->items[i]))
            kill(plan->items[i].request->recipient, signal_of(&plan->items[i]));
    plan_answer(task, reached ? 0 : -EPERM);
}

/* Adds an item for each recipient. A descriptor's owner is set as a whole, so that call cannot be split. */
static void add_many(struct task *task, struct audience *audience, int signal)
{
    struct call_plan *plan = &task->call.plan;
    int code = gather(task, audience);
    if (code) {
        plan_answer(task, -code);
        return;
    }
    bool may_split = task->call.spec->class == CALL_SIGNAL;
    bool own_job = audience->kind == TO_GROUP && audience->group == getpgrp() && is_job_control(signal);
    struct broadcast broadcast = {.own_group = audience->own ? audience->group : 0,
                                  .must_split = audience->kind == TO_EVERYONE || audience->may_change,
                                  .stops_job = own_job && signal != SIGCONT};
    for (size_t i = 0; i < audience->count; i++) {
        pid_t pid = audience->pids[i];
        CLEANUP(recipient_free) struct recipient recipient = {0};
        /* The rest of the supervisor's job stops when the supervisor follows the command. */
        if (pid_is_supervisor(pid) || (own_job && !task_find(task->tracer, pid)) ||
            !sender_may_signal(task, pid)) {
            broadcast.must_split = true;
        } else if (describe(task, pid, signal, &recipient)) {
            struct plan_item *item = plan_add(task, &recipient.request);
            item->separable = may_split;
            broadcast.must_split |= item->effect == DECISION_REDIRECT || item->effect == DECISION_ABSORB;
        } else {
            broadcast.met_zombies = true;
        }
    }
    if (may_split) {
        *(struct broadcast *)(plan->state = xmalloc(sizeof broadcast)) = broadcast;
        plan->prepare = prepare_many;
    } else if (broadcast.must_split) {
        plan_fail(task, EPERM, "the group holds a process that must not get the descriptor's signals");
    }
}

/* `pid` is as kill() takes it, in the task's own namespace. */
static void add_target(struct task *task, pid_t pid, int signal)
{
    if (pid > 0) {
        /* A nested namespace holds none but the session's processes, so an unknown one is a zombie at most.
         */
        pid_t tid = task_translate_pid(task, pid);
        if (tid)
            add_one(task, tid, signal);
        return;
    }
    if (pid == INT32_MIN) {
        plan_answer(task, -ESRCH);
        return;
    }
    CLEANUP(audience_free)
    struct audience audience = {.kind = TO_GROUP, .group = pid ? -pid : getpgid(task->tid), .own = !pid};
    if (pid == -1)
        audience.kind = TO_EVERYONE;
    else if (pid && task_pid_level(task))
        audience.kind = TO_NESTED_GROUP;
    /* "My own group" can become another before the call runs, so the call must name the one that was judged.
     */
    audience.may_change = !pid && (audience.group <= 1 || task_pid_level(task));
    add_many(task, &audience, signal);
}

void decode_signal_owner(struct task *task, pid_t owner)
{
    if (owner)
        add_target(task, owner, SIGIO);
}

/* The descriptor is a pidfd or a directory of /proc. Negative ones name the caller itself. */
static void decode_pidfd(struct task *task, int signal)
{
    struct call *call = &task->call;
    struct lookup *lookup = &call->operands[0].lookup;
    int fd = (int)call_arg(call, call->spec->fd);
    char name[32];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    if (fd >= 0 && procfs_read(task->tid, name, &call->text) < 0) {
        plan_unreadable(task, errno == ENOENT ? EBADF : errno);
        return;
    }
    pid_t pid = fd < 0 ? task->tid : (pid_t)procfs_number(&call->text, "Pid", 0);
    if (pid == 0) {
        lookup_path(task, &(struct lookup_query){.dirfd = fd, .path = ""}, lookup);
        const char *number = text_after(lookup->name.data, "/proc/");
        pid = number ? (pid_t)strtol(number, NULL, 10) : 0;
    }
    call->plan.premises |= RESTS_ON_DESCRIPTOR;
    CLEANUP(audience_free) struct audience audience = {.kind = TO_GROUP, .group = pid};
    if (pid <= 0)
        plan_answer(task, pid ? -ESRCH : -EBADF);
    else if (call_arg(call, call->spec->flags) & PIDFD_TO_GROUP)
        add_many(task, &audience, signal);
    else
        add_one(task, pid, signal);
}

void decode_signal(struct task *task)
{
    struct call *call = &task->call;
    const struct syscall_spec *spec = call->spec;
    int signal = (int)call_arg(call, spec->signal);
    pid_t pid = (pid_t)call_arg(call, spec->thread ? spec->thread : spec->pid);
    /* Signal 0 only asks whether a process exists, and the kernel rejects the other two. */
    if (signal <= 0 || signal >= NSIG || (spec->thread && pid <= 0))
        call->plan.unobserved = true;
    else if (spec->fd)
        decode_pidfd(task, signal);
    else
        add_target(task, pid, signal);
}
