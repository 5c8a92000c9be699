#include "tracer/debug/wait.h"

#include "tracer/task/memory.h"
#include "tracer/task/procfs.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static uint64_t options_of(const struct wait_call *call)
{
    return call->number == SYS_wait4 ? call->args[2] | WEXITED : call->args[3];
}

bool wait_only_polls(const struct wait_call *call)
{
    return options_of(call) & WNOHANG;
}

static bool is_in_group(const struct wait_call *call, const struct debuggee *debuggee, pid_t group)
{
    return debuggee->group == (group ? task_translate_pid(call->task, group) : getpgid(call->task->tid));
}

static bool asks_about(const struct wait_call *call, const struct debuggee *debuggee)
{
    if (!debuggee->task && !(options_of(call) & WEXITED))
        return false;
    if (call->number == SYS_wait4) {
        pid_t id = (pid_t)call->args[0];
        return id > 0 ? id == debuggee->id
                      : id == -1 || (id != INT32_MIN && is_in_group(call, debuggee, -id));
    }
    idtype_t type = (idtype_t)call->args[0];
    pid_t id = (pid_t)call->args[1];
    if ((int)type == WAIT_FOR_PIDFD)
        return debuggee->task && debuggee->task->tid == procfs_pidfd_target(call->task->tid, id);
    return type == P_ALL || (type == P_PID && id == debuggee->id) ||
           (type == P_PGID && is_in_group(call, debuggee, id));
}

static struct debuggee *find(const struct wait_call *call, bool with_news)
{
    struct debuggee *each = call->task->process->debugger->debuggees;
    while (each && !((each->untold || !with_news) && asks_about(call, each)))
        each = each->next;
    return each;
}

enum wait_prospect wait_prospect(const struct wait_call *call)
{
    return find(call, true) ? WAIT_READY : find(call, false) ? WAIT_NOT_YET : WAIT_NOBODY;
}

bool wait_repeats_stop(const struct wait_call *call, long result)
{
    const struct debugger *debugger = call->task->process->debugger;
    int status = 0;
    siginfo_t info;
    if (call->number == SYS_wait4)
        return result > 0 && debugger_find(debugger, (pid_t)result) &&
               (memory_read(call->task->tid, call->args[1], &status, sizeof status) || WIFSTOPPED(status));
    /* With WNOWAIT the next wait would find the same again. */
    return result == 0 && !(options_of(call) & WNOWAIT) &&
           memory_read(call->task->tid, call->args[2], &info, sizeof info) == 0 &&
           info.si_code == CLD_STOPPED && debugger_find(debugger, info.si_pid);
}

static siginfo_t describe(const struct debuggee *debuggee)
{
    int status = debuggee->shown;
    siginfo_t info = {.si_signo = SIGCHLD,
                      .si_code = WIFSTOPPED(status)  ? CLD_TRAPPED
                                 : WIFEXITED(status) ? CLD_EXITED
                                 : WCOREDUMP(status) ? CLD_DUMPED
                                                     : CLD_KILLED};
    info.si_pid = debuggee->id;
    info.si_uid = getuid();
    info.si_status = WIFSIGNALED(status) ? WTERMSIG(status) : status >> 8;
    return info;
}

static int fill(const struct wait_call *call, size_t position, const void *bytes, size_t size)
{
    return call->args[position] ? memory_write(call->task->tid, call->args[position], bytes, size) : 0;
}

long wait_answer(const struct wait_call *call)
{
    static const struct rusage unknown;
    struct debuggee *debuggee = find(call, true);
    const siginfo_t info = describe(debuggee);
    bool is_wait4 = call->number == SYS_wait4;
    int code = is_wait4 ? fill(call, 1, &debuggee->shown, sizeof debuggee->shown)
                        : fill(call, 2, &info, sizeof info);
    code = code ?: fill(call, is_wait4 ? 3 : 4, &unknown, sizeof unknown);
    debuggee->untold = options_of(call) & WNOWAIT;
    if (!debuggee->untold && !debuggee->task)
        bond_free(debuggee);
    return code ? -code : is_wait4 ? info.si_pid : 0;
}
