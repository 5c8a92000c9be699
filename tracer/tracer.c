#include "tracer/tracer.h"

#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "tracer/call/consent.h"
#include "tracer/loop/events.h"
#include "tracer/loop/parked.h"
#include "tracer/loop/sleepers.h"
#include "tracer/loop/wake.h"
#include "tracer/session/jobs.h"
#include "tracer/session/launch.h"
#include "tracer/staging/staging.h"
#include "tracer/supervisor.h"
#include "tracer/task/process.h"
#include "tracer/task/stack.h"

#include <fcntl.h>

static void cleanup_tracer(struct tracer **tracer)
{
    tracer_free(*tracer);
}

int tracer_new(const struct tracer_options *options, struct tracer **out, struct error *err)
{
    CLEANUP(cleanup_tracer) struct tracer *tracer = xcalloc(1, sizeof *tracer);
    tracer->options = *options;
    waiter_init(&tracer->waiter);
    tracer->user = geteuid();
    tracer->staging = staging_new(tracer);
    pthread_mutex_init(&tracer->lock, NULL);
    int code = host_init(&tracer->host);
    if (code)
        return error_set(
            err, code, "cannot resolve paths, which needs openat2 (Linux 5.10 or later) and a mounted /proc");

    /* Each of the gate's tunnels takes descriptors. */
    getrlimit(RLIMIT_NOFILE, &tracer->descriptors);
    const struct rlimit raised = {tracer->descriptors.rlim_max, tracer->descriptors.rlim_max};
    setrlimit(RLIMIT_NOFILE, &raised);
    places_init(&tracer->places, raised.rlim_max);

    if ((options->stacks && stack_load(err) < 0) || wake_init(err) < 0)
        return -1;
    *out = TAKE(tracer);
    return 0;
}

void tracer_free(struct tracer *tracer)
{
    if (!tracer)
        return;
    wake_free();
    staging_free(tracer->staging);
    host_free(&tracer->host);
    places_free(&tracer->places);
    buf_free(&tracer->plain_name.path);
    peers_free(&tracer->peers);
    map_free(&tracer->by_id, NULL);
    buf_free(&tracer->scratch);
    buf_free(&tracer->pinned);
    free(tracer->answers);
    free(tracer);
}

/* Only between stops, so that all the verdicts on one attempt at a call come from one policy. */
static void follow_policy(struct tracer *tracer)
{
    tracer->options.policy = policy_current(tracer->options.policy);
}

static void tick(struct tracer *tracer)
{
    bool slow = consent_tick(tracer);
    slow |= events_tick(tracer);
    slow |= jobs_tick(tracer);
    slow |= lifetime_tick(tracer);
    const int64_t wishes[] = {parked_tick(tracer), restart_tick(tracer), sleepers_tick(tracer)};
    int64_t period_ns = slow ? WAKE_SLOW_NS : WAKE_NEVER;
    for (size_t i = 0; i < COUNT_OF(wishes); i++)
        period_ns = wishes[i] < period_ns ? wishes[i] : period_ns;
    wake_every(period_ns);
}

static void supervise(struct tracer *tracer)
{
    tick(tracer);
    for (;;) {
        follow_policy(tracer);
        if (wake_take())
            tick(tracer);
        parked_serve(tracer);
        int status = 0;
        pid_t tid = waiter_next(tracer, &status);
        follow_policy(tracer);
        if (tid > 0)
            events_handle(tracer, tid, status);
        else if (tid == 0 || errno != EINTR)
            break;
    }
    while (tracer->tasks)
        task_remove(tracer->tasks);
    wake_every(WAKE_NEVER);
}

static void note_stdio(struct tracer *tracer, const struct launch *launch)
{
    tracer->stdio_writable = 0;
    for (int i = 0; i < (int)COUNT_OF(tracer->stdio); i++) {
        int fd = launch->stdio[i] ? launch->stdio[i] : i;
        if (identity_read(fd, "", &tracer->stdio[i]) == 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
            tracer->stdio_writable |= 1U << i;
    }
}

int tracer_run(struct tracer *tracer, const struct launch *launch, struct outcome *outcome, struct error *err)
{
    *outcome = (struct outcome){.cause = END_CANNOT_ENFORCE};
    note_stdio(tracer, launch);
    struct child child = {0};
    if (launch_child(tracer, launch, &child, err) < 0)
        return -1;
    lifetime_begin(tracer, launch, child.pid);
    process_start_first(task_add(tracer, child.pid, TASK_RUNNING), launch->argv);
    supervise(tracer);
    staging_finish(tracer->staging);
    jobs_tick(tracer);

    *outcome = tracer->lifetime.outcome;
    int result = launch_collect(&child, &outcome->cause, err);
    if (tracer->lifetime.outcome.cause != END_RECORD_FAILED)
        return result;
    outcome->cause = END_RECORD_FAILED;
    *err = tracer->lifetime.error;
    return -1;
}

void tracer_answer(struct tracer *tracer, uint64_t ticket, bool proceed)
{
    pthread_mutex_lock(&tracer->lock);
    *ARRAY_PUSH(tracer->answers, tracer->answer_count) = (struct answer){ticket, proceed};
    pthread_mutex_unlock(&tracer->lock);
    wake_now();
}

bool tracer_owns(struct tracer *tracer, int pid)
{
    pthread_mutex_lock(&tracer->lock);
    bool owned = task_find(tracer, pid);
    pthread_mutex_unlock(&tracer->lock);
    return owned;
}

bool tracer_owns_listener(struct tracer *tracer, const struct ip_address *address, uint16_t port)
{
    return peers_own_port(tracer, address, port, false);
}
