#include "tracer/call/consent.h"

#include "tracer/loop/wake.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

enum consent consent_ask(struct task *task, struct row *row)
{
    const struct approval_hook *hook = &task->tracer->options.approval;
    if (row->consent == CONSENT_NOT_ASKED) {
        row->ticket = ++task->tracer->last_ticket;
        enum hook_answer answer =
            hook->ask ? hook->ask(hook->context, &task->call.event, row->seq, row->ticket) : HOOK_REFUSE;
        row->consent = answer == HOOK_PARK      ? CONSENT_AWAITED
                       : answer == HOOK_PROCEED ? CONSENT_GIVEN
                                                : CONSENT_REFUSED;
    }
    /* Nothing tells us when a parked task gets a signal, so consent_tick() has to look. */
    if (row->consent == CONSENT_AWAITED)
        wake_soon();
    return row->consent;
}

static void apply_answer(struct tracer *tracer, const struct answer *answer)
{
    FOR_EACH_TASK (task, tracer) {
        struct row *row = rows_find_ticket(&task->call.rows, answer->ticket);
        if (!row)
            continue;
        /* A yes from the change hook only means "ask me again". It is not the user's consent. */
        if (!answer->proceed || !row->awaits_changes)
            row->consent = answer->proceed ? CONSENT_GIVEN : CONSENT_REFUSED;
        row->ticket = 0;
        if (task->call.parked_for == PARK_CONSENT || task->call.parked_for == PARK_CHANGE_HOOK)
            call_attempt(task);
        return;
    }
}

bool consent_tick(struct tracer *tracer)
{
    pthread_mutex_lock(&tracer->lock);
    AUTO_FREE struct answer *answers = TAKE(tracer->answers);
    size_t count = tracer->answer_count;
    tracer->answer_count = 0;
    pthread_mutex_unlock(&tracer->lock);
    for (size_t i = 0; i < count; i++)
        apply_answer(tracer, &answers[i]);

    bool waiting = false;
    FOR_EACH_TASK (task, tracer) {
        struct task_status status;
        if (task->call.parked_for != PARK_CONSENT)
            continue;
        waiting = true;
        if (procfs_status(task->tid, &status) == 0 && (status.pending & ~status.blocked))
            call_step_back(task);
    }
    return waiting;
}
