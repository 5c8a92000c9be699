#include "tracer/loop/restart.h"

#include "tracer/loop/escort.h"
#include "tracer/loop/sleepers.h"
#include "tracer/loop/wake.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
    STALLS_MAX = 16
};

static struct made_call describe(const struct task *task, const struct registers *registers)
{
    struct made_call call = {
        .tid = task->tid, .pid = task->process->pid, .number = registers_number(registers)};
    call.kind = blocking_find(call.number);
    registers_get_args(registers, call.args);
    return call;
}

static bool has_args(const struct made_call *call, int number, const uint64_t args[SYSCALL_ARGS])
{
    return call->number == number && memcmp(call->args, args, sizeof call->args) == 0;
}

static bool kernel_restarts(long result)
{
    return result <= -RESTART_SYS && result >= -RESTART_BLOCK;
}

void restart_note_entry(struct task *task, const struct registers *entry)
{
    const struct made_call call = describe(task, entry);
    task->entering = call.number;
    escort_note_call(task);
    sleepers_watch(task, blocking_timeout_being_set(&call));
    if (!call.kind)
        return;
    task->timed_entry = (struct timed_entry){.number = call.number, .at_ns = clock_steady_ns()};
    memcpy(task->timed_entry.args, call.args, sizeof call.args);
}

/* Starts on a call whose entry was not followed. */
static void adopt(struct task *task, const struct registers *registers)
{
    struct restart *restart = &task->restart;
    *restart = (struct restart){.call = describe(task, registers)};
    /* The filter treats equal arguments alike, so this very call stopped at its entry. */
    if (has_args(&restart->call, task->timed_entry.number, task->timed_entry.args))
        restart->began_ns = restart->entered_ns = task->timed_entry.at_ns;
}

/* A splice or a sendfile waits for its sink, unless it fills a pipe from a socket. */
static struct channel find_channel(const struct made_call *call)
{
    const struct blocking_call *kind = call->kind;
    struct channel sink = {0}, source = {0};
    if (kind->sink)
        sink = channel_inspect(call->pid, call->tid, (int)made_arg(call, kind->sink), true);
    if (kind->source && (!kind->sink || sink.type == CHANNEL_PIPE))
        source = channel_inspect(call->pid, call->tid, (int)made_arg(call, kind->source), false);
    if (source.type == CHANNEL_SOCKET)
        sink.timeout_ns = source.timeout_ns;
    return kind->sink ? sink : source;
}

/* Learns how much the call is to move, and until when it may wait. */
static void examine(struct task *task)
{
    struct restart *restart = &task->restart;
    const struct made_call *call = &restart->call;
    restart->examined = true;
    if (!call->kind)
        return;
    restart->channel = find_channel(call);
    restart->goal = transfer_goal(call, &restart->channel);
    restart->timeout_ns = call->kind->timeout ? blocking_timeout_ns(call) : restart->channel.timeout_ns;
    sleepers_watch(task, restart->channel.timeout_ns);
    /* With VMIN above 0, a terminal's timer starts only with the first byte. */
    if (!restart->timeout_ns || (restart->channel.type == CHANNEL_DEVICE && restart->channel.least))
        return;
    int64_t from_ns = blocking_counts_down(call->kind) ? clock_steady_ns()
                      : restart->began_ns              ? restart->began_ns
                                                       : sleepers_asleep_since(task);
    restart->deadline_ns = from_ns + restart->timeout_ns;
}

static long result_when_expired(const struct restart *restart)
{
    if (restart->done || restart->channel.type == CHANNEL_DEVICE)
        return (long)restart->done;
    if (restart->call.number == SYS_connect && !restart->channel.local)
        return -EINPROGRESS;
    return -restart->call.kind->expired;
}

/* Gives the program its result. The task then counts as outside any call, so that a signal which comes next
 * does not take the result for a call that it broke off. */
static void finish(struct task *task, long result)
{
    struct registers registers = task->restart.registers;
    if (kernel_restarts(result))
        registers_set_result(&registers, result);
    else
        registers_skip_call(&registers, result);
    registers_write(task->tid, &registers);
    task->restart.phase = MACHINE_MARKS_CALL_END ? RESTART_NONE : RESTART_OVER;
}

static void go_back(struct task *task, long result)
{
    struct restart *restart = &task->restart;
    escort_note_stop(task);
    restart->phase = RESTART_DUE;
    restart->result = result;
    restart->rewound = !kernel_restarts(result);
    if (restart->rewound) {
        struct registers registers = restart->registers;
        registers_repeat_call(&registers);
        registers_write(task->tid, &registers);
    }
    if (restart->deadline_ns)
        wake_soon();
}

/* The attempt has moved `count`, which is above 0. */
static void after_progress(struct task *task, long count, bool woken)
{
    struct restart *restart = &task->restart;
    const struct made_call *call = &restart->call;
    /* A peek consumes nothing, so it starts from the beginning. If no signal is known, one may still have
     * come, or the stream may have ended. Only an end gives the same short count again and again. */
    if (made_arg(call, call->kind->flags) & MSG_PEEK) {
        restart->stalls = woken || count != restart->result ? 0 : restart->stalls + 1;
        if (restart->stalls < STALLS_MAX && (uint64_t)count < restart->goal &&
            restart->entered_ns <= (restart->deadline_ns ?: INT64_MAX))
            go_back(task, count);
        return;
    }
    bool rewritten = restart->done > 0;
    restart->done += (uint64_t)count;
    int64_t now = clock_steady_ns();
    bool kernel_timed_out = !woken && restart->timeout_ns && now - restart->entered_ns >= restart->timeout_ns;
    if (restart->timeout_ns && transfer_renews_timeout(call, &restart->channel))
        restart->deadline_ns = sleepers_asleep_since(task) + restart->timeout_ns;
    if (restart->done < restart->goal && !kernel_timed_out &&
        transfer_next_piece(call, restart->done, restart->goal, &restart->piece))
        go_back(task, (long)restart->done);
    else if (rewritten)
        finish(task, (long)restart->done);
}

/* Whether a result above 0 is worth a closer look, which takes several calls of the supervisor's. */
static bool may_be_short(const struct restart *restart, long result, bool woken)
{
    const struct made_call *call = &restart->call;
    if (!call->kind || !call->kind->shape)
        return false;
    bool plain_read = call->kind->source && !call->kind->sink && !call->kind->unit &&
                      !(made_arg(call, call->kind->flags) & MSG_WAITALL);
    return restart->examined || ((woken || !plain_read) && (uint64_t)result < transfer_size(call));
}

/* An attempt has ended, and the task is stopped with these registers. `woken` says that a signal or an
 * interrupt is known to have come. Without it one may still have, since an exit stop comes first. */
static void attempt_ended(struct task *task, const struct registers *registers, bool woken)
{
    struct restart *restart = &task->restart;
    long result = registers_result(registers);
    restart->phase = RESTART_NONE;
    if (!restart->done)
        restart->registers = *registers;
    if (registers_number(registers) < 0 && !restart->done)
        return;
    /* A close that fails with EINTR has closed the descriptor all the same. */
    bool broken_off = kernel_restarts(result) || (result == -EINTR && restart->call.number != SYS_close);
    if (!broken_off && result <= 0) {
        /* Untraced, a send that has moved something returns its count and raises no SIGPIPE. */
        task->stray_sigpipe |= restart->done && result == -EPIPE;
        if (restart->done)
            finish(task, (long)restart->done);
        return;
    }
    if (!broken_off && !may_be_short(restart, result, woken || escort_has_begun(task)))
        return;
    if (!restart->examined)
        examine(task);
    /* Only an attempt that began after the deadline shows that nothing came in time. */
    if (!broken_off)
        after_progress(task, result, woken);
    else if (restart->deadline_ns && restart->entered_ns >= restart->deadline_ns &&
             !blocking_counts_down(restart->call.kind))
        finish(task, result_when_expired(restart));
    else
        go_back(task, restart->done ? (long)restart->done : result);
}

static void attempt_begins(struct task *task, struct registers *registers)
{
    struct restart *restart = &task->restart;
    const struct made_call call = describe(task, registers);
    int64_t now = clock_steady_ns();
    task->entering = call.number;
    escort_note_call(task);
    if (restart->phase != RESTART_DUE || !has_args(&restart->call, call.number, call.args))
        *restart = (struct restart){.call = call, .began_ns = now};
    restart->phase = RESTART_INSIDE;
    restart->entered_ns = now;
    if (restart->done) {
        registers_set_call(registers, restart->piece.number, restart->piece.args);
        registers_write(task->tid, registers);
    }
    if (restart->deadline_ns && blocking_counts_down(call.kind))
        blocking_set_time_left(&call, MAX(restart->deadline_ns - now, 0));
    else if (restart->deadline_ns && now >= restart->deadline_ns)
        task_interrupt(task);
}

void restart_at_syscall(struct task *task)
{
    struct registers registers;
    struct __ptrace_syscall_info info;
    if (registers_read(task->tid, &registers) < 0 ||
        ptrace(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof info, &info) < 0)
        return;
    if (info.op == PTRACE_SYSCALL_INFO_ENTRY) {
        attempt_begins(task, &registers);
        return;
    }
    if (task->restart.phase != RESTART_INSIDE)
        adopt(task, &registers);
    bool interrupted = task->interrupted;
    task->interrupted = false;
    attempt_ended(task, &registers, interrupted);
}

void restart_after_call(struct task *task, long result)
{
    /* Another thread may have taken the signal that broke the call off, and then this stop is the only one.
     */
    if (task_is_watched(task) || result == -EINTR || blocking_find(task->call.given_number))
        restart_at_syscall(task);
}

/* The task is on its way out of the kernel because of a signal or an interrupt. */
static void woken(struct task *task, const struct registers *registers)
{
    task->restart.stalls = 0;
    if (task->restart.phase == RESTART_DUE || task->restart.phase == RESTART_OVER ||
        registers_back_from_handler(registers, &task->before_handler))
        return;
    adopt(task, registers);
    attempt_ended(task, registers, true);
}

void restart_at_trap(struct task *task)
{
    struct registers registers;
    if (registers_read(task->tid, &registers) == 0)
        woken(task, &registers);
}

void restart_give_up(struct task *task)
{
    struct restart *restart = &task->restart;
    if (restart->phase == RESTART_DUE && restart->rewound)
        finish(task, restart->result);
    else if (restart->phase != RESTART_OVER)
        restart->phase = RESTART_NONE;
}

void restart_at_group_stop(struct task *task)
{
    restart_at_trap(task);
    restart_give_up(task);
}

/* Spares a shell that gets SIGCHLD in wait4 the reading of its signal masks. */
static bool signal_may_matter(const struct task *task, const struct registers *registers)
{
    return task->restart.phase || task->stray_sigpipe || task->process->references > 1 ||
           registers_result(registers) == -EINTR || blocking_find(registers_number(registers));
}

int restart_at_signal(struct task *task, int signal)
{
    struct task_status status;
    struct registers registers;
    if (registers_read(task->tid, &registers) < 0 || !signal_may_matter(task, &registers) ||
        procfs_status(task->tid, &status) < 0)
        return signal;
    bool stray = signal == SIGPIPE && task->stray_sigpipe;
    task->stray_sigpipe &= !stray;
    if (!stray && (status.caught & signal_bit(signal))) {
        task->before_handler = task->restart.phase == RESTART_DUE ? task->restart.registers : registers;
        restart_give_up(task);
        return signal;
    }
    /* A signal that stops or kills the process does so before the task is back in the call. */
    woken(task, &registers);
    if (!stray && !status_ignores(&status, signal))
        return signal;
    escort_begin(task);
    /* Untraced, it would have been dropped when it was sent, so a handler installed since must not get it. */
    return 0;
}

int64_t restart_tick(struct tracer *tracer)
{
    int64_t now = clock_steady_ns(), next_ns = WAKE_NEVER;
    FOR_EACH_TASK (task, tracer) {
        const struct restart *restart = &task->restart;
        if (!restart->phase || !restart->deadline_ns || blocking_counts_down(restart->call.kind))
            continue;
        bool in_kernel = restart->phase == RESTART_INSIDE && task->state != TASK_PARKED;
        if (now >= restart->deadline_ns && in_kernel)
            task_interrupt(task);
        next_ns = MIN(next_ns, now < restart->deadline_ns ? restart->deadline_ns - now : WAKE_SLOW_NS);
    }
    return next_ns;
}
