#include "tracer/task/process.h"

#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "tracer/debug/debug.h"
#include "tracer/staging/staging.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <sched.h>

static struct program *program_new(const char *path, struct strv *argv)
{
    struct program *program = xmalloc(sizeof *program);
    *program = (struct program){.references = 1, .path = xstrdup(path), .argv = *argv};
    *argv = (struct strv){0};
    return program;
}

static void program_release(struct program *program)
{
    if (--program->references)
        return;
    free(program->path);
    strv_free(&program->argv);
    free(program);
}

static void report_image(const struct task *task, uint64_t parent, bool forked)
{
    struct tracer *tracer = task->tracer;
    struct process *process = task->process;
    AUTO_BUF struct buf cwd = {0};
    if (procfs_read_link(task->tid, "cwd", &cwd) < 0)
        buf_set(&cwd, "");
    process->image = ++tracer->last_image;
    const struct process_image image = {
        .id = process->image,
        .parent_id = parent,
        .pid = process->pid,
        .forked = forked,
        .program = process->program->path,
        .argv = (const char *const *)process->program->argv.items,
        .argc = process->program->argv.count,
        .cwd = cwd.data,
        .start_ns = clock_wall_ns(),
    };
    tracer->options.sink.image_started(tracer->options.sink.context, &image);
}

static struct process *process_new(const struct task *task, struct program *program)
{
    struct process *process = xmalloc(sizeof *process);
    *process = (struct process){
        .references = 1, .pid = task->tid, .serial = ++task->tracer->last_serial, .program = program};
    task->tracer->processes++;
    return process;
}

void process_start_first(struct task *task, char *const *argv)
{
    AUTO_STRV struct strv words = {0};
    AUTO_BUF struct buf self = {0};
    for (; *argv; argv++)
        strv_add(&words, *argv);
    if (link_read(AT_FDCWD, "/proc/self/exe", &self) < 0)
        buf_set(&self, "agenttrace");
    task->process = process_new(task, program_new(self.data, &words));
    task->process->parent_pid = getpid();
    task->space = space_new(AREA_ABSENT);
    task->sharers = xcalloc(1, sizeof *task->sharers);
    task->sharers->count = 1;
    report_image(task, 0, true);
}

void process_inherit(struct task *child, struct task *parent, uint64_t flags)
{
    /* A fork does not stop at its entry, and the child may read what the parent has just written. */
    staging_settle(parent);
    if (flags & (CLONE_NEWNS | CLONE_NEWPID))
        child->tracer->host.generation++;
    if (flags & CLONE_VM)
        child->space = space_share(parent->space);
    else if (parent->saw_area)
        child->space = space_new(AREA_READY);
    else
        child->space = space_new(parent->space->area == AREA_ABSENT || parent->space->area == AREA_UNAVAILABLE
                                     ? AREA_ABSENT
                                     : AREA_UNSURE);
    child->space->executable = parent->space->executable;
    child->sharers = flags & (CLONE_FS | CLONE_FILES) ? parent->sharers : xcalloc(1, sizeof *child->sharers);
    child->sharers->count++;

    struct process *origin = parent->process;
    if (flags & CLONE_THREAD) {
        child->process = origin;
        origin->references++;
        return;
    }
    origin->program->references++;
    struct process *process = child->process = process_new(child, origin->program);
    process->ancestors = ancestors_extend(origin->ancestors, origin->program->path);
    process->parent_pid = origin->pid;
    process->parent_serial = origin->serial;
    process->next_parent = origin->image;
    process->depth = origin->depth;
    process->filtered = origin->filtered;
    process->filtered_by_address = origin->filtered_by_address;
    process->landlocked = origin->landlocked;
    process->sandboxed = origin->sandboxed;
    process->shortest_timeout_ns = origin->shortest_timeout_ns;
    process->not_dumpable = origin->not_dumpable;
    report_image(child, origin->image, true);
}

void process_replace(struct task *task, const char *path, struct strv *argv)
{
    struct process *process = task->process;
    process_report_end(task, IMAGE_REPLACED);
    program_release(process->program);
    process->program = program_new(path, argv);
    process->depth++;
    process->not_dumpable = false;
    process->exec_ns = clock_steady_ns();
    report_image(task, process->next_parent, false);
    process->next_parent = process->image;

    space_release(task->space);
    task->space = space_new(AREA_ABSENT);
}

void process_report_end(const struct task *task, int wait_status)
{
    const struct event_sink *sink = &task->tracer->options.sink;
    staging_end_image(task);
    sink->image_ended(sink->context, task->process->image, clock_wall_ns(), wait_status);
}

void process_release(struct tracer *tracer, struct process *process)
{
    if (--process->references)
        return;
    tracer->processes--;
    if (process->debugger)
        debug_forget_process(process);
    program_release(process->program);
    free(process->ancestors);
    free(process);
}

const struct process *process_parent(const struct tracer *tracer, const struct process *process)
{
    const struct task *task = task_find(tracer, process->parent_pid);
    return task && task->process && task->process->serial == process->parent_serial ? task->process : NULL;
}
