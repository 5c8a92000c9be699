/* The ptrace call. It is always answered here, and never reaches the kernel as the debugger's own. */
#include "policy/util/alloc.h"
#include "tracer/debug/bond.h"
#include "tracer/decode/decoders.h"
#include "tracer/loop/events.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"

#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

enum {
    REGISTER_SET_MAX = 1 << 20,
    QUEUED_SIGNALS_MAX = 256,
    /* Not PTRACE_O_TRACESECCOMP, as the filter's stops are ours, nor PTRACE_O_SUSPEND_SECCOMP. */
    OFFERED_OPTIONS = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                      PTRACE_O_TRACEEXEC | PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL,
};

/* What a request's last argument is. */
enum data {
    DATA_VALUE,
    DATA_OUT, /* the address of something that the kernel fills in */
    DATA_IN,  /* the address of something that it reads */
};

/* The requests that are made of the kernel as they are. */
static const struct plain_request {
    unsigned number;
    enum data data;
    size_t size;
} plain_requests[] = {{PTRACE_PEEKTEXT, DATA_OUT, sizeof(long)},
                      {PTRACE_PEEKDATA, DATA_OUT, sizeof(long)},
                      {PTRACE_PEEKUSER, DATA_OUT, sizeof(long)},
                      {PTRACE_POKETEXT, DATA_VALUE, 0},
                      {PTRACE_POKEDATA, DATA_VALUE, 0},
                      {PTRACE_POKEUSER, DATA_VALUE, 0},
                      {PTRACE_GETSIGINFO, DATA_OUT, sizeof(siginfo_t)},
                      {PTRACE_SETSIGINFO, DATA_IN, sizeof(siginfo_t)},
                      {PTRACE_GETSIGMASK, DATA_OUT, sizeof(uint64_t)},
                      {PTRACE_SETSIGMASK, DATA_IN, sizeof(uint64_t)},
                      MACHINE_PTRACE_REQUESTS};

struct ptrace_call {
    pid_t caller;
    struct debuggee *debuggee;
    uint64_t number, address, data;
};

static long ask_kernel(const struct ptrace_call *call, const void *address, void *data)
{
    long result = syscall(SYS_ptrace, call->number, call->debuggee->task->tid, address, data);
    return result < 0 ? -errno : result;
}

static long hand_over(const struct ptrace_call *call, const void *bytes, size_t size)
{
    return -memory_write(call->caller, call->data, bytes, size);
}

static long pass_on(const struct ptrace_call *call)
{
    const struct plain_request *request = plain_requests;
    while (request->number != call->number)
        if (++request == plain_requests + COUNT_OF(plain_requests))
            return -EIO;
    if (request->data == DATA_VALUE)
        return ask_kernel(call, (void *)call->address, (void *)call->data);
    AUTO_FREE void *bytes = xcalloc(1, request->size);
    long result = request->data == DATA_IN ? -memory_read(call->caller, call->data, bytes, request->size) : 0;
    result = result ?: ask_kernel(call, (void *)call->address, bytes);
    return result == 0 && request->data == DATA_OUT ? hand_over(call, bytes, request->size) : result;
}

/* At a call's entry, the filter would judge the old first argument, and the call would get the new one. */
static long keep_first_arg(const struct ptrace_call *call, const struct registers *before)
{
    struct registers after;
    uint64_t old[SYSCALL_ARGS], new[SYSCALL_ARGS];
    if (registers_read(call->debuggee->task->tid, &after) < 0)
        return -ESRCH;
    registers_get_args(before, old);
    registers_get_args(&after, new);
    if (old[0] == new[0])
        return 0;
    registers_write(call->debuggee->task->tid, before);
    return -EIO;
}

static long pass_register_set(const struct ptrace_call *call)
{
    struct iovec theirs;
    if (memory_read(call->caller, call->data, &theirs, sizeof theirs))
        return -EFAULT;
    size_t size = MIN(theirs.iov_len, REGISTER_SET_MAX);
    AUTO_FREE void *bytes = xcalloc(1, size + 1);
    struct iovec ours = {bytes, size};
    bool sets = call->number == PTRACE_SETREGSET;
    long result = sets ? -memory_read(call->caller, (uint64_t)theirs.iov_base, bytes, size) : 0;
    struct registers before;
    bool guarded = MACHINE_HIDES_FIRST_ARG && sets && stop_classify(call->debuggee->real) == STOP_SYSCALL;
    if (guarded && registers_read(call->debuggee->task->tid, &before) < 0)
        return -ESRCH;
    result = result ?: ask_kernel(call, (void *)call->address, &ours);
    if (guarded)
        result = keep_first_arg(call, &before) ?: result;
    if (result == 0 && !sets)
        result = -memory_write(call->caller, (uint64_t)theirs.iov_base, bytes, ours.iov_len);
    theirs.iov_len = ours.iov_len;
    return result ?: hand_over(call, &theirs, sizeof theirs);
}

static long peek_signals(const struct ptrace_call *call)
{
    struct __ptrace_peeksiginfo_args which;
    if (memory_read(call->caller, call->address, &which, sizeof which))
        return -EFAULT;
    which.nr = MIN(which.nr, QUEUED_SIGNALS_MAX);
    AUTO_FREE siginfo_t *signals = xcalloc(QUEUED_SIGNALS_MAX, sizeof *signals);
    long count = ask_kernel(call, &which, signals);
    return count <= 0 ? count : hand_over(call, signals, (size_t)count * sizeof *signals) ?: count;
}

/* At a stop that no signal caused, the kernel's description is of our stop, which can differ from the one
 * shown. It also tells us a call's entry from its end, so the debugger must not change it. */
static long describe_stop(const struct ptrace_call *call)
{
    const struct debuggee *debuggee = call->debuggee;
    if (!debuggee->seized && WSTOPSIG(debuggee->shown) != SIGTRAP &&
        debuggee->shown != W_STOPCODE(SIGTRAP | 0x80))
        return -EINVAL;
    bool stepped = debuggee->pace == PACE_STEP && debuggee->shown == W_STOPCODE(SIGTRAP);
    siginfo_t info = {.si_signo = WSTOPSIG(debuggee->shown) & 0x7f,
                      .si_code = stepped ? TRAP_TRACE : debuggee->shown >> 8};
    info.si_pid = debuggee->id;
    return call->number == PTRACE_GETSIGINFO ? hand_over(call, &info, sizeof info) : 0;
}

static long describe_call(const struct ptrace_call *call)
{
    struct __ptrace_syscall_info info = {0};
    long size = stops_describe_call(call->debuggee, &info);
    return size < 0 ? size : hand_over(call, &info, MIN(MIN((size_t)size, sizeof info), call->address)) ?: size;
}

static long resume(const struct ptrace_call *call)
{
    if (call->data >= NSIG)
        return -EIO;
    if (call->number == PTRACE_DETACH)
        stops_detach(call->debuggee, (int)call->data);
    else
        stops_resume(call->debuggee,
                     call->number == PTRACE_SYSCALL ? PACE_CALLS
                     : call->number == PTRACE_CONT  ? PACE_FREE
                                                    : PACE_STEP,
                     (int)call->data);
    return 0;
}

static long serve_held(const struct ptrace_call *call)
{
    struct debuggee *debuggee = call->debuggee;
    switch (call->number) {
    case PTRACE_CONT:
    case PTRACE_SYSCALL:
    case PTRACE_SINGLESTEP:
    case PTRACE_DETACH:
        return resume(call);
    case PTRACE_LISTEN:
        if (debuggee->shown >> 16 != PTRACE_EVENT_STOP)
            return -EIO;
        stops_listen(debuggee);
        return 0;
    case PTRACE_SETOPTIONS:
        debuggee->options = call->data;
        return 0;
    case PTRACE_GETEVENTMSG:
        return hand_over(call, &debuggee->message, sizeof debuggee->message);
    case PTRACE_GETSIGINFO:
    case PTRACE_SETSIGINFO:
        return stops_at_signal(debuggee) ? pass_on(call) : describe_stop(call);
    case PTRACE_PEEKSIGINFO:
        return peek_signals(call);
    case PTRACE_GET_SYSCALL_INFO:
        return describe_call(call);
    case PTRACE_GETREGSET:
    case PTRACE_SETREGSET:
        return pass_register_set(call);
    default:
        return pass_on(call);
    }
}

/* A second thread has called exec and taken the leader's id. Until the debugger has heard so, a request for
 * that id is meant for the old leader, and would lose the news. The kernel refuses it too. */
static bool is_meant_for_another(const struct debuggee *debuggee)
{
    return debuggee->untold && debuggee->shown >> 16 == PTRACE_EVENT_EXEC &&
           debuggee->message != (unsigned long)debuggee->id;
}

static long serve(const struct ptrace_call *call)
{
    if (!call->debuggee || is_meant_for_another(call->debuggee))
        return -ESRCH;
    if (call->number == PTRACE_KILL)
        return kill(call->debuggee->task->tid, SIGKILL) < 0 ? -errno : 0;
    if (call->number != PTRACE_INTERRUPT)
        return call->debuggee->task->state == TASK_HELD ? serve_held(call) : -ESRCH;
    if (!call->debuggee->seized)
        return -EIO;
    stops_interrupt(call->debuggee);
    return 0;
}

static void answer_request(struct task *task)
{
    const uint64_t *args = task->call.given;
    const struct ptrace_call call = {task->tid, debugger_find(task->process->debugger, (pid_t)args[1]),
                                     args[0], args[2], args[3]};
    plan_answer(task, serve(&call));
}

void decode_ptrace(struct task *task)
{
    const uint64_t *args = task->call.given;
    bool has_options = args[0] == PTRACE_SEIZE || args[0] == PTRACE_SETOPTIONS;
    if (has_options && (args[3] & ~(uint64_t)PTRACE_O_MASK)) {
        plan_answer(task, -EINVAL);
    } else if (has_options && (args[3] & ~(uint64_t)OFFERED_OPTIONS)) {
        plan_note(plan_add_refusal(task, REFUSAL_DEBUGGER, "seccomp stops"), NOTE_REASON,
                  "a debugger cannot take or suspend seccomp's stops; run strace without --seccomp-bpf");
    } else if ((args[0] == PTRACE_POKETEXT || args[0] == PTRACE_POKEDATA) &&
               area_overlaps(args[2], sizeof(long))) {
        plan_add_refusal(task, REFUSAL_SUPERVISOR, "the pinned area");
    } else if (args[0] == PTRACE_TRACEME || args[0] == PTRACE_ATTACH || args[0] == PTRACE_SEIZE) {
        attach_decode(task);
    } else {
        task->call.plan.prepare = answer_request;
    }
}
