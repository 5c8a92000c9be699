#include "tracer/path/proc.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <ctype.h>
#include <fcntl.h>

static bool is_same_task(const struct task *task, const struct task_status *own, unsigned level, int proc)
{
    char path[48];
    struct task_status seen;
    AUTO_BUF struct buf own_namespace = {0};
    AUTO_BUF struct buf seen_namespace = {0};
    snprintf(path, sizeof path, "%d/status", own->tids[level]);
    if (procfs_status_at(proc, path, &seen) < 0 || seen.levels != own->levels - level ||
        seen.tids[seen.levels - 1] != own->tids[own->levels - 1])
        return false;
    snprintf(path, sizeof path, "%d/ns/pid", own->tids[level]);
    return link_read(proc, path, &seen_namespace) == 0 &&
           procfs_read_link(task->tid, "ns/pid", &own_namespace) == 0 &&
           text_equal(own_namespace.data, seen_namespace.data);
}

bool proc_self_name(const struct task *task, const struct object *proc, bool thread, struct buf *text)
{
    pid_t pid = task->process->pid, tid = task->tid;
    if (proc->id.device != task->tracer->host.procfs) {
        struct task_status own;
        if (procfs_status(task->tid, &own) < 0)
            return false;
        unsigned level = own.levels;
        while (level && !is_same_task(task, &own, level - 1, proc->fd))
            level--;
        if (!level)
            return false;
        pid = own.pids[level - 1];
        tid = own.tids[level - 1];
    }
    buf_printf(text, "%d", pid);
    if (thread)
        buf_printf(text, "/task/%d", tid);
    return true;
}

/* Splits "/proc/PID/REST". Returns 0 for any other path. */
static pid_t split(const char *name, const char **rest)
{
    const char *number = text_after(name, "/proc/");
    if (!number || !isdigit((unsigned char)*number))
        return 0;
    char *end = NULL;
    long pid = strtol(number, &end, 10);
    *rest = end;
    return *end == '/' || !*end ? (pid_t)pid : 0;
}

/* "/task/TID/REST" means the same as "/REST". */
static const char *skip_thread(const char *rest)
{
    const char *thread = text_after(rest, "/task/");
    return thread ? strchrnul(thread, '/') : rest;
}

static bool is_secret(const char *rest)
{
    static const char *const entries[] = {"/mem", "/environ", "/fd", "/root", "/cwd", "/map_files", "/ns"};
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        if (path_below(rest, entries[i]))
            return true;
    return false;
}

enum refusal proc_path_refusal(const struct task *task, struct buf *name, bool nested, pid_t self)
{
    const char *rest = NULL;
    pid_t pid = split(name->data, &rest);
    if (!pid)
        return REFUSAL_NONE;
    pid_t host_pid = !nested ? pid : pid == self ? task->process->pid : task_translate_pid(task, pid);
    if (host_pid && host_pid != pid) {
        AUTO_FREE char *translated = xasprintf("/proc/%d%s", host_pid, rest);
        buf_set(name, translated);
        split(name->data, &rest);
    }
    rest = skip_thread(rest);
    if (!is_secret(rest))
        return REFUSAL_NONE;
    const struct task *owner = task_find(task->tracer, host_pid);
    if (!owner || !owner->process)
        return pid_is_supervisor(host_pid) ? REFUSAL_SUPERVISOR : REFUSAL_FOREIGN_PROCESS;
    bool hidden = owner->process != task->process && owner->process->not_dumpable;
    return hidden ? REFUSAL_FOREIGN_PROCESS : REFUSAL_NONE;
}

enum refusal proc_path_write_refusal(const struct task *task, const char *name)
{
    const char *rest = NULL;
    pid_t pid = split(name, &rest);
    if (!pid)
        return REFUSAL_NONE;
    if (!task_find(task->tracer, pid) && pid_is_supervisor(pid))
        return REFUSAL_SUPERVISOR;
    return proc_memory_owner(name) ? REFUSAL_DEBUGGER : REFUSAL_NONE;
}

pid_t proc_memory_owner(const char *name)
{
    const char *rest = NULL;
    pid_t pid = split(name, &rest);
    return pid && text_equal(skip_thread(rest), "/mem") ? pid : 0;
}

bool proc_path_is_shared(const struct task *task, const char *name)
{
    const char *rest = NULL;
    const struct task *owner = task_find(task->tracer, split(name, &rest));
    return owner && owner->sharers == task->sharers;
}

bool proc_may_be_memory(const char *name)
{
    const char *entry = path_basename(name);
    return text_equal(entry, "mem") || text_equal(entry, "environ");
}
