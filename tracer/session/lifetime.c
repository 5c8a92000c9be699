#include "tracer/session/lifetime.h"

#include "tracer/loop/wake.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <sys/wait.h>

#define LINGER_NS (100 * NS_PER_MS)
#define GRACE_NS (2 * NS_PER_SECOND)
#define LIMITS_PERIOD_NS (90 * NS_PER_MS)

static void signal_all(const struct tracer *tracer, int signal)
{
    FOR_EACH_TASK (task, tracer)
        if (task_leads(task) || !task->process)
            kill(task->tid, signal);
}

static void enter_phase(struct tracer *tracer, enum phase phase)
{
    struct lifetime *lifetime = &tracer->lifetime;
    if (lifetime->phase >= phase)
        return;
    lifetime->phase = phase;
    lifetime->phase_ends_ns = clock_steady_ns() + (phase == PHASE_LINGERING ? LINGER_NS : GRACE_NS);
    wake_within(WAKE_SLOW_NS);
    if (phase == PHASE_TERMINATING) {
        lifetime->outcome.leftovers = lifetime->command ? 0 : tracer->processes;
        signal_all(tracer, SIGTERM);
        signal_all(tracer, SIGCONT);
    } else if (phase == PHASE_KILLING) {
        signal_all(tracer, SIGKILL);
    }
}

void lifetime_begin(struct tracer *tracer, const struct launch *launch, pid_t command)
{
    int64_t now = clock_steady_ns();
    tracer->lifetime = (struct lifetime){
        .launch = launch,
        .command = command,
        .deadline_ns = launch->timeout_ms ? now + launch->timeout_ms * NS_PER_MS : 0,
        .active_ns = now,
    };
}

void lifetime_task_ended(struct tracer *tracer, pid_t tid, int wait_status)
{
    struct lifetime *lifetime = &tracer->lifetime;
    if (tid != lifetime->command)
        return;
    lifetime->command = 0;
    lifetime->outcome.wait_status = wait_status;
    if (tracer->tasks && !tracer->options.wait)
        enter_phase(tracer, PHASE_LINGERING);
}

void lifetime_end(struct tracer *tracer, enum end_cause cause)
{
    if (tracer->lifetime.phase != PHASE_RUNNING)
        return;
    tracer->lifetime.outcome.cause = cause;
    enter_phase(tracer, PHASE_TERMINATING);
}

void lifetime_fail(struct tracer *tracer, enum end_cause cause, const struct error *err)
{
    tracer->lifetime.outcome.cause = cause;
    tracer->lifetime.error = *err;
    enter_phase(tracer, PHASE_KILLING);
}

/* Forks share pages, so the quick sum of resident sizes overstates; the proportional one is slow. */
static uint64_t memory_in_use(const struct tracer *tracer, bool proportional)
{
    uint64_t total = 0;
    AUTO_BUF struct buf text = {0};
    FOR_EACH_TASK (task, tracer) {
        struct task_status status;
        if (!task_leads(task) || procfs_status(task->tid, &status) < 0)
            continue;
        bool borrowed = task->space->references > task->process->references && !task->process->exec_ns;
        if (proportional && procfs_read(task->tid, "smaps_rollup", &text) == 0)
            status.resident =
                1024 * (uint64_t)(procfs_number(&text, "Pss_Anon", 0) + procfs_number(&text, "Pss_Shmem", 0) +
                                  procfs_number(&text, "SwapPss", 0));
        total += borrowed ? 0 : status.resident;
    }
    return total;
}

static void end_slow_commands(const struct tracer *tracer, int64_t now)
{
    int64_t limit_ns = tracer->options.limits.command_timeout_ms * NS_PER_MS;
    FOR_EACH_TASK (task, tracer) {
        if (!task_leads(task) || task->tid == tracer->lifetime.command || !task->process->exec_ns)
            continue;
        int64_t overdue_ns = now - task->process->exec_ns - limit_ns;
        if (overdue_ns > GRACE_NS) {
            kill(task->tid, SIGKILL);
        } else if (overdue_ns > 0 && !task->process->told_to_end) {
            task->process->told_to_end = true;
            kill(task->tid, SIGTERM);
            kill(task->tid, SIGCONT);
        }
    }
}

static void check_limits(struct tracer *tracer, int64_t now)
{
    struct lifetime *lifetime = &tracer->lifetime;
    const struct tracer_limits *limits = &tracer->options.limits;
    lifetime->limits_checked_ns = now;
    if (lifetime->calls_seen != tracer->calls)
        lifetime->active_ns = now;
    lifetime->calls_seen = tracer->calls;
    if (limits->idle_timeout_ms && now - lifetime->active_ns > limits->idle_timeout_ms * NS_PER_MS)
        lifetime_end(tracer, END_IDLE);
    if (limits->command_timeout_ms)
        end_slow_commands(tracer, now);
    if (limits->max_memory && memory_in_use(tracer, false) > limits->max_memory &&
        memory_in_use(tracer, true) > limits->max_memory) {
        /* A program that takes memory this fast cannot be given time to go on. */
        lifetime_end(tracer, END_MEMORY);
        enter_phase(tracer, PHASE_KILLING);
    }
}

bool lifetime_tick(struct tracer *tracer)
{
    struct lifetime *lifetime = &tracer->lifetime;
    const struct tracer_limits *limits = &tracer->options.limits;
    bool limited = limits->idle_timeout_ms || limits->command_timeout_ms || limits->max_memory;
    int64_t now = clock_steady_ns();
    if (lifetime->deadline_ns && now >= lifetime->deadline_ns)
        lifetime_end(tracer, END_TIMEOUT);
    if (limited && now - lifetime->limits_checked_ns >= LIMITS_PERIOD_NS)
        check_limits(tracer, now);
    if (lifetime->phase != PHASE_RUNNING && lifetime->phase != PHASE_KILLING &&
        now >= lifetime->phase_ends_ns)
        enter_phase(tracer, lifetime->phase + 1);
    return limited || lifetime->deadline_ns || lifetime->phase != PHASE_RUNNING;
}
