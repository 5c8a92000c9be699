#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/call/verdict.h"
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
        request->refusal = out->pid == getpid() ? REFUSAL_SUPERVISOR : REFUSAL_NONE;
        if (procfs_read_link(tid, "exe", &out->program) < 0 && procfs_read(tid, "comm", &out->program) == 0)
            buf_truncate(&out->program, strcspn(buf_str(&out->program), "\n"));
    }
    snprintf(out->text, sizeof out->text, "%d", out->pid);
    request->recipient = out->pid;
    request->second = buf_str(&out->program);
    return true;
}

static enum step judge_one(struct task *task, pid_t tid, int signal)
{
    struct call *call = &task->call;
    CLEANUP(recipient_free) struct recipient recipient = {0};
    /* The pid could be taken again at any moment, so a call on a missing one must not run. */
    if (!describe(task, tid, signal, &recipient))
        return call_fail(call, kill(tid, 0) == 0 ? 0 : errno);
    enum step step = judge(task, &recipient.request);
    if (step != STEP_RUN)
        return step;
    if (judge_decision(task) == DECISION_ABSORB)
        return call_fail(call, 0);
    if (judge_decision(task) == DECISION_REDIRECT && call->spec->signal) {
        signal = verdict_redirect_signal(&call->event.verdict);
        call->args[call->spec->signal - 1] = (uint64_t)signal;
        judge_note(task, NOTE_REDIRECT, signal_name(signal));
    }
    return STEP_RUN;
}

/* Whom a signal to many is meant for. */
struct audience {
    enum {
        TO_GROUP,
        TO_NESTED_GROUP,
        TO_EVERYONE
    } kind;
    pid_t group;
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

/* Judges each recipient. When all may have the signal the call runs. Otherwise the supervisor, which
 * is in the command's group and never among the recipients, sends it to those that may. */
static enum step judge_many(struct task *task, struct audience *audience, int signal, bool may_split)
{
    int code = gather(task, audience);
    if (code)
        return call_fail(&task->call, code);
    bool own_job = audience->kind == TO_GROUP && audience->group == getpgrp() && is_job_control(signal);
    bool whole = audience->kind != TO_EVERYONE && !audience->may_change;
    AUTO_FREE int *signals = xcalloc(audience->count, sizeof *signals);
    code = EPERM;
    for (size_t i = 0; i < audience->count; i++) {
        pid_t pid = audience->pids[i];
        CLEANUP(recipient_free) struct recipient recipient = {0};
        /* The rest of the supervisor's job stops when the supervisor follows the command. */
        if (pid == getpid() || (own_job && !task_find(task->tracer, pid)) || !sender_may_signal(task, pid)) {
            whole = false;
            continue;
        }
        if (!describe(task, pid, signal, &recipient)) {
            code = 0;
            continue;
        }
        enum step step = judge(task, &recipient.request);
        if (step == STEP_PARK)
            return step;
        if (step == STEP_ANSWER)
            judge_settle(task, EPERM);
        else if (judge_decision(task) == DECISION_REDIRECT)
            signals[i] = verdict_redirect_signal(&task->call.event.verdict);
        else if (judge_decision(task) != DECISION_ABSORB)
            signals[i] = signal;
        whole &= signals[i] == signal;
        code = step == STEP_RUN ? 0 : code;
    }
    if (whole || !may_split)
        return whole ? STEP_RUN : call_fail(&task->call, EPERM);
    task->tracer->lifetime.group_was_told_to_stop = own_job && signal != SIGCONT;
    for (size_t i = 0; i < audience->count; i++)
        if (signals[i])
            kill(audience->pids[i], signals[i]);
    return call_fail(&task->call, code);
}

/* `pid` is as kill() takes it, in the task's own namespace. */
static enum step judge_target(struct task *task, pid_t pid, int signal, bool may_split)
{
    if (pid > 0) {
        pid_t tid = task_translate_pid(task, pid);
        /* A nested namespace holds none but the session's processes, so this one is a zombie at most. */
        return tid ? judge_one(task, tid, signal) : STEP_RUN;
    }
    if (pid == INT32_MIN)
        return call_fail(&task->call, ESRCH);
    CLEANUP(audience_free)
    struct audience audience = {.kind = TO_GROUP, .group = pid ? -pid : getpgid(task->tid)};
    if (pid == -1)
        audience.kind = TO_EVERYONE;
    else if (pid && task_pid_level(task))
        audience.kind = TO_NESTED_GROUP;
    /* "My own group" can become another before the call runs. */
    audience.may_change = !pid && (audience.group <= 1 || task_pid_level(task));
    if (!pid && !audience.may_change)
        task->call.args[task->call.spec->pid - 1] = (uint64_t)-audience.group;
    return judge_many(task, &audience, signal, may_split);
}

enum step judge_signal_owner(struct task *task, pid_t owner)
{
    return owner ? judge_target(task, owner, SIGIO, false) : STEP_RUN;
}

/* The descriptor is a pidfd or a directory of /proc. Negative ones name the caller itself. */
static enum step decode_pidfd(struct task *task, int signal)
{
    struct call *call = &task->call;
    struct lookup *lookup = &call->operands[0].lookup;
    int fd = (int)call_arg(call, call->spec->fd);
    if (!guard_freeze(task, DEPENDS_ON_SHARERS))
        return STEP_PARK;
    char name[32];
    snprintf(name, sizeof name, "fdinfo/%d", fd);
    if (fd >= 0 && procfs_read(task->tid, name, &call->text) < 0)
        return call_fail(call, EBADF);
    pid_t pid = fd < 0 ? task->tid : (pid_t)procfs_number(&call->text, "Pid", 0);
    if (pid == 0) {
        lookup_path(task, &(struct lookup_query){.dirfd = fd, .path = ""}, lookup);
        const char *number = text_after(lookup->name.data, "/proc/");
        pid = number ? (pid_t)strtol(number, NULL, 10) : 0;
    }
    if (pid <= 0)
        return call_fail(call, pid ? ESRCH : EBADF);
    if (!(call_arg(call, call->spec->flags) & PIDFD_TO_GROUP))
        return judge_one(task, pid, signal);
    CLEANUP(audience_free) struct audience audience = {.kind = TO_GROUP, .group = pid};
    return judge_many(task, &audience, signal, true);
}

enum step decode_signal(struct task *task)
{
    struct call *call = &task->call;
    const struct syscall_spec *spec = call->spec;
    int signal = (int)call_arg(call, spec->signal);
    pid_t pid = (pid_t)call_arg(call, spec->thread ? spec->thread : spec->pid);
    /* Signal 0 only asks whether a process exists, and the kernel rejects the other two. */
    if (signal <= 0 || signal >= NSIG || (spec->thread && pid <= 0)) {
        call->unobserved = true;
        return STEP_RUN;
    }
    return spec->fd ? decode_pidfd(task, signal) : judge_target(task, pid, signal, true);
}
