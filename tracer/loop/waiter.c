#include "tracer/loop/waiter.h"

#include "policy/util/clock.h"
#include "tracer/supervisor.h"

#include <sched.h>
#include <sys/param.h>
#include <sys/wait.h>

enum {
    ANY_TASK = __WALL | __WNOTHREAD,
    POLL_NS = 60000,
    MISSES_MAX = 8,
    TURN_PERIOD = 16,
    QUEUE_MAX = 8,
    FEW_TASKS = 32, /* waiting for any task walks them all */
};

void waiter_init(struct waiter *waiter)
{
    cpu_set_t processors;
    *waiter = (struct waiter){.may_poll = sched_getaffinity(0, sizeof processors, &processors) == 0 &&
                                          CPU_COUNT(&processors) > 1};
}

/* The kernel reports the first stopped task of its list, so busy ones could starve the rest. */
static pid_t ask_in_turn(struct tracer *tracer, int *status)
{
    const struct task *before = task_find(tracer, tracer->waiter.turn);
    tracer->waiter.turn = (before && before->next ? before->next : tracer->tasks)->tid;
    return waitpid(tracer->waiter.turn, status, ANY_TASK | WNOHANG);
}

/* Waking a sleeping processor costs more than a stop's handling, and a task that makes one call
 * usually makes the next at once. Polling takes a processor from the session when none is idle; then
 * it mostly misses, and is tried ever more rarely. */
static pid_t poll_briefly(struct tracer *tracer, int *status)
{
    struct waiter *waiter = &tracer->waiter;
    if (waiter->rest) {
        waiter->rest--;
        return 0;
    }
    bool anyone = tracer->by_id.count <= FEW_TASKS || waiter->repeats < TURN_PERIOD ||
                  waiter->waits % (4 * TURN_PERIOD) == 1;
    int64_t end_ns = clock_steady_ns() + POLL_NS;
    pid_t tid = 0;
    do
        tid = waitpid(anyone ? -1 : waiter->last, status, ANY_TASK | WNOHANG);
    while (tid == 0 && clock_steady_ns() < end_ns);

    if (tid > 0)
        waiter->misses -= waiter->misses > 0;
    else if (tid == 0 && waiter->misses < MISSES_MAX)
        waiter->misses++;
    waiter->rest = tid == 0 ? (1U << waiter->misses) / 4 : 0;
    return tid;
}

pid_t waiter_next(struct tracer *tracer, int *status)
{
    struct waiter *waiter = &tracer->waiter;
    /* A task whose birth went unreported is not in the table, so one last look is needed. */
    if (!tracer->tasks)
        return waitpid(-1, status, ANY_TASK | WNOHANG);
    pid_t tid = 0;
    /* When tasks queue up, taking them in turn is also the quickest way: it spares the kernel that walk, and
     * a task that has only just stopped cannot be read until it has left its processor. */
    if ((++waiter->waits % TURN_PERIOD == 0 || waiter->queue) && tracer->tasks->next) {
        tid = ask_in_turn(tracer, status);
        waiter->queue = tid > 0 ? MIN(waiter->queue + 1, QUEUE_MAX) : waiter->queue - (waiter->queue > 0);
    }
    if (tid <= 0 && waiter->may_poll && waiter->last > 0)
        tid = poll_briefly(tracer, status);
    if (tid <= 0)
        tid = waitpid(-1, status, ANY_TASK);
    waiter->repeats = tid == waiter->last ? waiter->repeats + 1 : 0;
    waiter->last = tid;
    return tid;
}
