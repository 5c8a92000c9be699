#include "tracer/debug/bond.h"

#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "tracer/supervisor.h"

#include <sys/wait.h>

struct debugger *debugger_of(struct task *task)
{
    struct process *process = task->process;
    if (!process->debugger) {
        process->debugger = xmalloc(sizeof *process->debugger);
        *process->debugger =
            (struct debugger){.tracer = task->tracer, .process = process, .level = task_pid_level(task)};
    }
    /* A thread may be asleep in a wait that began unseen. */
    FOR_EACH_TASK (thread, task->tracer)
        if (thread->process == process && thread->state == TASK_RUNNING && !thread->followed)
            task_interrupt(thread);
    return process->debugger;
}

struct debuggee *debugger_find(const struct debugger *debugger, pid_t id)
{
    struct debuggee *each = debugger ? debugger->debuggees : NULL;
    while (each && !(each->task && each->id == id))
        each = each->next;
    return each;
}

bool debug_watches(const struct task *task)
{
    const struct debugger *own = task->process->debugger;
    return (own && (own->debuggees || own->writes_memory)) ||
           (task->debuggee && task->debuggee->pace == PACE_CALLS);
}

static void append(struct debuggee *debuggee)
{
    struct debuggee **link = &debuggee->debugger->debuggees;
    while (*link)
        link = &(*link)->next;
    *link = debuggee;
    debuggee->next = NULL;
}

static void take_out(const struct debuggee *debuggee)
{
    struct debuggee **link = &debuggee->debugger->debuggees;
    while (*link != debuggee)
        link = &(*link)->next;
    *link = debuggee->next;
}

pid_t bond_id(const struct debugger *debugger, struct task *task)
{
    return debugger->level && task_pid_level(task) >= debugger->level ? task->ids[debugger->level]
                                                                      : task->tid;
}

struct debuggee *bond_make(struct debugger *debugger, struct task *task)
{
    task->debuggee = xmalloc(sizeof *task->debuggee);
    *task->debuggee = (struct debuggee){
        .debugger = debugger, .task = task, .id = bond_id(debugger, task), .group = getpgid(task->tid)};
    append(task->debuggee);
    return task->debuggee;
}

void bond_free(struct debuggee *debuggee)
{
    take_out(debuggee);
    served_wake(debuggee->debugger);
    if (debuggee->task)
        debuggee->task->debuggee = NULL;
    free(debuggee);
}

void bond_break(struct debuggee *debuggee)
{
    if (!debuggee->task || debuggee->task->state != TASK_HELD) {
        bond_free(debuggee);
        return;
    }
    /* As in the kernel, a signal that the debugger has heard of is lost with it. */
    stops_detach(debuggee, debuggee->untold && stops_at_signal(debuggee) ? WSTOPSIG(debuggee->shown) : 0);
}

void bond_tell(struct debuggee *debuggee, int status)
{
    debuggee->shown = status;
    debuggee->untold = true;
    if (debuggee->task)
        debuggee->group = getpgid(debuggee->task->tid);
    take_out(debuggee);
    append(debuggee);
    served_wake(debuggee->debugger);
    kill(debuggee->debugger->process->pid, SIGCHLD);
}

bool bond_would_gain(const struct tracer *tracer, const struct process *debugger,
                     const struct process *process, const char *program)
{
    const struct request own = {.program = debugger->program->path, .ancestors = debugger->ancestors};
    const struct request other = {.program = program, .ancestors = process->ancestors};
    return policy_favours(tracer->options.policy, &other, &own);
}

const char *bond_next_program(const struct task *task)
{
    FOR_EACH_TASK (each, task->tracer)
        if (each->process == task->process && each->call.phase == CALL_IN_KERNEL &&
            each->call.spec->class == CALL_EXEC)
            return each->call.event.request.interpreter ?: each->call.event.request.target;
    return NULL;
}

bool debug_forbids_program(const struct task *task, const char *program)
{
    return task->debuggee &&
           bond_would_gain(task->tracer, task->debuggee->debugger->process, task->process, program);
}

/* Such an exec is refused at its entry. But its path can be swapped after that, and a debugger can itself
 * become a program with fewer rights. */
void debug_after_exec(struct task *task)
{
    if (debug_forbids_program(task, task->process->program->path))
        bond_free(task->debuggee);
    struct debugger *own = task->process->debugger;
    if (!own)
        return;
    own->writes_memory = false;
    for (struct debuggee *each = own->debuggees, *next = NULL; each; each = next) {
        next = each->next;
        if (each->task && debug_forbids_program(each->task, each->task->process->program->path))
            bond_break(each);
    }
}

void debug_task_ended(struct task *task, int status)
{
    struct debuggee *debuggee = task->debuggee;
    /* The kernel itself tells a parent. */
    if (task_leads(task) && task->process->parent_serial == debuggee->debugger->process->serial)
        return;
    task->debuggee = NULL;
    debuggee->task = NULL;
    bond_tell(debuggee, status);
}

void debug_forget_task(struct task *task)
{
    free(TAKE(task->served));
    if (task->debuggee)
        bond_free(task->debuggee);
}

void debug_forget_process(struct process *process)
{
    AUTO_FREE struct debugger *debugger = TAKE(process->debugger);
    while (debugger->debuggees) {
        struct debuggee *first = debugger->debuggees;
        if (first->task && (first->options & PTRACE_O_EXITKILL))
            kill(first->task->tid, SIGKILL);
        bond_break(first);
    }
}
