/* A debugger's other ways to a task's memory: process_vm_readv, process_vm_writev and /proc/PID/mem.
 * The supervisor moves the bytes itself, so the process that was checked is the one that is touched. */
#include "tracer/task/memory.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/debug/bond.h"
#include "tracer/decode/decoders.h"
#include "tracer/path/proc.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* A larger transfer comes back short, so that it does not hold up the session. */
enum {
    TRANSFER_MAX = 16 << 20
};

static bool may_reach(const struct task *task, const struct task *target)
{
    if (!target || !target->process)
        return false;
    const struct debugger *own = task->process->debugger;
    for (const struct debuggee *each = own ? own->debuggees : NULL; each; each = each->next)
        if (each->task && each->task->process == target->process)
            return true;
    return target->process == task->process;
}

struct side {
    pid_t tid;
    struct iovec pieces[IOV_MAX];
    size_t count;
};

/* Returns the number of bytes, or a negated errno value. */
static long read_pieces(pid_t caller, uint64_t address, uint64_t count, struct side *out)
{
    if (count > IOV_MAX)
        return -EINVAL;
    int code = memory_read(caller, address, out->pieces, count * sizeof *out->pieces);
    size_t total = 0;
    for (out->count = 0; !code && out->count < count; out->count++)
        total += MIN(out->pieces[out->count].iov_len, TRANSFER_MAX - total);
    return code ? -code : (long)total;
}

/* These calls respect the protection of pages, so neither side can be written in the pinned area. */
static long copy_between(const struct side *from, const struct side *to, size_t size)
{
    AUTO_FREE void *bytes = xmalloc(size + 1);
    ssize_t done = process_vm_readv(from->tid, &(struct iovec){bytes, size}, 1, from->pieces, from->count, 0);
    if (done > 0)
        done = process_vm_writev(to->tid, &(struct iovec){bytes, (size_t)done}, 1, to->pieces, to->count, 0);
    return done < 0 ? -errno : done;
}

static struct task *find_task(const struct task *viewer, pid_t id)
{
    return task_find(viewer->tracer, task_translate_pid(viewer, id));
}

static void answer_copy(struct task *task)
{
    const uint64_t *args = task->call.given;
    const struct task *target = find_task(task, (pid_t)args[0]);
    if (!target || args[5] || bond_next_program(target)) {
        plan_answer(task, args[5] ? -EINVAL : -ESRCH);
        return;
    }
    struct side own = {.tid = task->tid}, other = {.tid = target->tid};
    long own_size = read_pieces(task->tid, args[1], args[2], &own);
    long size = read_pieces(task->tid, args[3], args[4], &other);
    size = MIN(size, own_size);
    bool reads = task->call.given_number == SYS_process_vm_readv;
    plan_answer(task,
                size <= 0 ? size : copy_between(reads ? &other : &own, reads ? &own : &other, (size_t)size));
}

void decode_memory_copy(struct task *task)
{
    pid_t given = (pid_t)task->call.given[0], pid = task_translate_pid(task, given);
    char target[16];
    snprintf(target, sizeof target, "%d", pid);
    if (may_reach(task, find_task(task, given)))
        task->call.plan.prepare = answer_copy;
    else if (pid_is_unused(pid))
        plan_answer(task, -ESRCH);
    else
        plan_note(plan_add_refusal(task, REFUSAL_DEBUGGER, target), NOTE_REASON,
                  "the caller has not attached to that process");
}

bool debug_may_write_memory_file(const struct task *task, const char *name)
{
    return may_reach(task, task_find(task->tracer, proc_memory_owner(name)));
}

void debug_serve_memory_files(struct task *task)
{
    debugger_of(task)->writes_memory = true;
}

/* The task whose memory the descriptor's name stands for. A false name gains nothing: the caller could have
 * opened the file of any task that it may reach. */
static const struct task *find_owner(const struct task *task, int fd)
{
    char link[24];
    AUTO_BUF struct buf name = {0};
    snprintf(link, sizeof link, "fd/%d", fd);
    if (procfs_read_link(task->tid, link, &name) < 0 || !text_ends_with(name.data, "/mem"))
        return NULL;
    buf_truncate(&name, name.length - strlen("/mem"));
    return find_task(task, (pid_t)strtol(path_basename(name.data), NULL, 10));
}

long memory_file_write(struct task *task, int number, const uint64_t args[SYSCALL_ARGS])
{
    const struct task *target = find_owner(task, (int)args[0]);
    size_t size = MIN(args[2], TRANSFER_MAX);
    if (!may_reach(task, target))
        return -EBADF;
    if (number != SYS_pwrite64)
        return call_refuse_late(task, number, REFUSAL_DEBUGGER, "/proc/PID/mem, other than by pwrite");
    if (area_overlaps(args[3], size))
        return call_refuse_late(task, number, REFUSAL_SUPERVISOR, "the pinned area");
    if (bond_next_program(target))
        return 0;
    AUTO_FREE void *bytes = xmalloc(size + 1);
    int code = memory_read(task->tid, args[1], bytes, size);
    if (code)
        return -code;
    AUTO_CLOSE int file = procfs_open(target->tid, "mem", O_WRONLY);
    ssize_t done = file < 0 ? -1 : pwrite(file, bytes, size, (off_t)args[3]);
    return done < 0 ? -errno : done;
}
