/* The calls of a debugger that the kernel cannot answer alone, because it does not know of the debugging.
 *
 * The filter lets waits and writes pass, and other programs should not pay for debuggers. So a debugger's
 * threads are followed through every call instead, and the result is put right at the call's end. */
#include "policy/util/alloc.h"
#include "tracer/debug/wait.h"
#include "tracer/supervisor.h"

#include <sys/syscall.h>

enum service {
    SERVICE_NONE,
    SERVICE_WRITE,
    SERVICE_WAIT,    /* the wait runs, and may find a child of the debugger's */
    SERVICE_SKIPPED, /* there is news already, which is older than any that the kernel has */
    SERVICE_ASLEEP,  /* the kernel knows no such child, so the thread sleeps in another call */
};

struct served_call {
    enum service service;
    struct registers entry;
    bool childless; /* the wait is being made again after ECHILD */
};

static struct wait_call describe(struct task *task)
{
    struct wait_call call = {.task = task, .number = registers_number(&task->served->entry)};
    registers_get_args(&task->served->entry, call.args);
    return call;
}

static void replace_call(struct task *task, int number)
{
    /* Neither call looks at its first argument when the others are 0; see MACHINE_HIDES_FIRST_ARG. */
    const uint64_t args[SYSCALL_ARGS] = {describe(task).args[0]};
    struct registers registers = task->served->entry;
    registers_set_call(&registers, number, args);
    registers_write(task->tid, &registers);
}

void served_enter(struct task *task)
{
    int number = task->entering;
    bool waits = number == SYS_wait4 || number == SYS_waitid;
    bool writes = task->process->debugger->writes_memory &&
                  (number == SYS_pwrite64 || number == SYS_write || number == SYS_writev ||
                   number == SYS_pwritev || number == SYS_pwritev2);
    if (!waits && !writes)
        return;
    struct served_call *served = task->served = task->served ?: xcalloc(1, sizeof *served);
    bool childless = served->childless;
    served->childless = false;
    if (registers_read(task->tid, &served->entry) < 0)
        return;
    served->service = waits ? SERVICE_WAIT : SERVICE_WRITE;
    if (!waits)
        return;
    const struct wait_call call = describe(task);
    enum wait_prospect prospect = wait_prospect(&call);
    if (prospect == WAIT_READY) {
        served->service = SERVICE_SKIPPED;
        replace_call(task, SYS_getpid);
    } else if (prospect == WAIT_NOT_YET && childless && !wait_only_polls(&call)) {
        served->service = SERVICE_ASLEEP;
        replace_call(task, SYS_ppoll);
    }
}

/* The kernel restarts a call only on its way to a signal or a trap. */
static long wait_again(struct task *task)
{
    task_interrupt(task);
    return -RESTART_ALWAYS;
}

static long finish_wait(const struct wait_call *call, enum service service, long result)
{
    if (service == SERVICE_WAIT && wait_repeats_stop(call, result))
        return wait_again(call->task);
    if (service == SERVICE_WAIT && result != -ECHILD && result != -RESTART_SYS)
        return result;
    enum wait_prospect prospect = wait_prospect(call);
    if (prospect == WAIT_READY)
        return wait_answer(call);
    if (service != SERVICE_WAIT)
        return result == -RESTART_NO_HANDLER ? -RESTART_SYS : wait_again(call->task);
    if (result != -ECHILD || prospect == WAIT_NOBODY)
        return result;
    if (wait_only_polls(call))
        return 0;
    call->task->served->childless = true;
    return wait_again(call->task);
}

void served_exit(struct task *task)
{
    struct served_call *served = task->served;
    enum service service = served->service;
    long kernel_result = 0;
    served->service = SERVICE_NONE;
    if (!service || registers_read_result(task->tid, &kernel_result) < 0)
        return;
    const struct wait_call call = describe(task);
    long result = service != SERVICE_WRITE  ? finish_wait(&call, service, kernel_result)
                  : kernel_result == -EBADF ? memory_file_write(task, call.number, call.args)
                                            : kernel_result;
    if (result == kernel_result && service <= SERVICE_WAIT)
        return;
    struct registers registers = served->entry;
    registers_set_result(&registers, result);
    registers_write(task->tid, &registers);
}

void served_wake(const struct debugger *debugger)
{
    FOR_EACH_TASK (task, debugger->tracer)
        if (task->process == debugger->process && task->served &&
            (task->served->service == SERVICE_WAIT || task->served->service == SERVICE_ASLEEP))
            task_interrupt(task);
}
