#include "tracer/loop/sleepers.h"

#include "tracer/loop/wake.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <sys/param.h>

#define PERIOD_MIN_NS (10 * NS_PER_MS)

enum {
    LOOKS_PER_TIMEOUT = 8,
    REST_FACTOR =
        50, /* however many threads there are, looking takes a fiftieth of the loop's time at most */
};

void sleepers_watch(struct task *task, int64_t timeout_ns)
{
    struct process *process = task->process;
    if (!timeout_ns || (process->shortest_timeout_ns && process->shortest_timeout_ns <= timeout_ns))
        return;
    process->shortest_timeout_ns = timeout_ns;
    task->tracer->next_look_ns = 0;
    wake_soon();
}

int64_t sleepers_asleep_since(const struct task *task)
{
    /* The stop itself counts as one sleep. */
    struct task_status status;
    bool same_sleep = task->seen_asleep.at_ns && procfs_status(task->tid, &status) == 0 &&
                      status.sleeps == task->seen_asleep.sleeps + 1;
    return same_sleep ? task->seen_asleep.at_ns : clock_steady_ns();
}

static void look_at(struct task *task)
{
    struct task_status status;
    if (procfs_status(task->tid, &status) < 0 || status.state != 'S' ||
        status.sleeps == task->seen_asleep.sleeps)
        return;
    task->seen_asleep.sleeps = status.sleeps;
    task->seen_asleep.at_ns = clock_steady_ns();
}

int64_t sleepers_tick(struct tracer *tracer)
{
    int64_t now = clock_steady_ns(), period_ns = WAKE_NEVER;
    if (now < tracer->next_look_ns)
        return tracer->next_look_ns - now;
    int64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    FOR_EACH_TASK (task, tracer) {
        if (!task->process || !task->process->shortest_timeout_ns)
            continue;
        look_at(task);
        period_ns = MIN(period_ns, task->process->shortest_timeout_ns / LOOKS_PER_TIMEOUT);
    }
    if (period_ns == WAKE_NEVER)
        return WAKE_NEVER;
    used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
    period_ns = MAX(MAX(period_ns, PERIOD_MIN_NS), used_ns * REST_FACTOR);
    tracer->next_look_ns = now + period_ns;
    return period_ns;
}
