/* Who may debug whom: PTRACE_TRACEME, PTRACE_ATTACH, PTRACE_SEIZE and PR_SET_PTRACER. */
#include "tracer/debug/bond.h"
#include "tracer/supervisor.h"
#include "tracer/task/process.h"
#include "tracer/task/procfs.h"

#include <sys/prctl.h>

#define ANY_DEBUGGER UINT64_MAX

void debug_name_debugger(struct task *task)
{
    pid_t given = (pid_t)task->call.given[1];
    const struct task *named = task_find(task->tracer, task_translate_pid(task, given));
    task->process->named_debugger = given == (pid_t)PR_SET_PTRACER_ANY ? ANY_DEBUGGER
                                    : named && named->process          ? named->process->serial
                                                                       : 0;
}

/* Either is NULL if it is outside the session. */
struct pair {
    struct task *debugger, *target;
    pid_t other; /* the host's id for the one that is not the caller, or 0 */
};

static struct pair find_pair(struct task *task)
{
    struct task_status status;
    bool asks_parent = task->call.given[0] == PTRACE_TRACEME;
    pid_t id = !asks_parent                             ? task_translate_pid(task, (pid_t)task->call.given[1])
               : procfs_status(task->tid, &status) == 0 ? status.parent
                                                        : 0;
    struct task *other = task_find(task->tracer, id);
    other = other && other->process ? other : NULL;
    return asks_parent ? (struct pair){other, task, id} : (struct pair){task, other, id};
}

static bool descends_from(const struct task *task, const struct process *ancestor)
{
    const struct process *each = task->process;
    while (each && each != ancestor)
        each = process_parent(task->tracer, each);
    return each;
}

/* In a session of root's, a process can give up its user while its child keeps it. */
static bool has_user_of(const struct task *debugger, const struct task *target)
{
    struct task_status own, other;
    if (procfs_status(debugger->tid, &own) < 0 || procfs_status(target->tid, &other) < 0)
        return false;
    return own.effective_uid == 0 || (own.real_uid == other.real_uid && own.real_uid == other.effective_uid &&
                                      own.real_uid == other.saved_uid);
}

/* Why no policy allows it, or NULL. */
static const char *find_obstacle(const struct task *task, const struct pair *pair)
{
    if (!pair->debugger || !pair->target)
        return "the other process is outside the session";
    const struct process *debugger = pair->debugger->process, *target = pair->target->process;
    bool invited = task == pair->target || target->named_debugger == ANY_DEBUGGER ||
                   target->named_debugger == debugger->serial;
    if (!invited && !descends_from(pair->target, debugger))
        return "the debugger did not start that process, and was not named by it with PR_SET_PTRACER";
    if (target->not_dumpable)
        return "that process asked not to be dumpable";
    if (!has_user_of(pair->debugger, pair->target))
        return "that process belongs to another user";
    const char *next = bond_next_program(pair->target);
    if (bond_would_gain(task->tracer, debugger, target, target->program->path) ||
        (next && bond_would_gain(task->tracer, debugger, target, next)))
        return "rules with `programs` give that process rights that the debugger lacks";
    return NULL;
}

static void attach(struct task *task)
{
    const uint64_t *args = task->call.given;
    const struct pair pair = find_pair(task);
    if (!pair.debugger || !pair.target) {
        plan_answer(task, -ESRCH);
        return;
    }
    struct debuggee *debuggee = bond_make(debugger_of(pair.debugger), pair.target);
    debuggee->seized = args[0] == PTRACE_SEIZE;
    debuggee->options = debuggee->seized ? args[3] : 0;
    if (args[0] == PTRACE_ATTACH)
        task_send_signal(pair.target, SIGSTOP);
    /* A process that is stopped already reports that stop again. */
    if (pair.target->state == TASK_LISTENING) {
        debuggee->listening = true;
        task_interrupt(pair.target);
    }
    plan_answer(task, 0);
}

void attach_decode(struct task *task)
{
    const struct pair pair = find_pair(task);
    if (pid_is_unused(pair.other)) {
        plan_answer(task, -ESRCH);
        return;
    }
    if (pair.debugger && pair.target &&
        (pair.target->debuggee || pair.debugger->process == pair.target->process)) {
        plan_answer(task, -EPERM);
        return;
    }
    char target[16];
    snprintf(target, sizeof target, "%d", pair.target ? pair.target->tid : pair.other);
    const char *obstacle = find_obstacle(task, &pair);
    const struct request request = {.kind = KIND_SYSCALL,
                                    .operation = OP_SYSCALL,
                                    .facts = FACT_ATTACHES,
                                    .refusal = obstacle ? REFUSAL_DEBUGGER : REFUSAL_NONE,
                                    .target = target,
                                    .second = task->call.spec->name};
    struct plan_item *item = plan_add(task, &request);
    if (obstacle)
        plan_note(item, NOTE_REASON, obstacle);
    task->call.plan.prepare = attach;
}
