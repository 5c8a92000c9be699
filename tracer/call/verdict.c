#include "tracer/call/verdict.h"

#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"
#include "tracer/loop/wake.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"
#include "tracer/task/stack.h"

#include <string.h>

static uint64_t mix(uint64_t hash, const char *text)
{
    const uint64_t parts[] = {hash, text ? hash_bytes(text, strlen(text)) : 0};
    return hash_bytes(parts, sizeof parts);
}

static uint64_t fingerprint(const struct event *event)
{
    const struct request *request = &event->request;
    const uint64_t numbers[] = {request->kind,
                                request->operation,
                                request->facts,
                                request->refusal,
                                (uint64_t)request->signal,
                                event->process_id,
                                (uintptr_t)event->verdict.rule_name};
    uint64_t hash = mix(mix(hash_bytes(numbers, sizeof numbers), request->target), request->second);
    for (size_t i = 0; i < request->argc; i++)
        hash = mix(hash, request->argv[i]);
    return hash;
}

static struct row *rows_add(struct rows *rows, struct row row)
{
    if (rows->count == rows->capacity) {
        rows->capacity = rows->capacity * 2 + 2;
        rows->items = xreallocarray(rows->items, rows->capacity, sizeof *rows->items);
    }
    rows->items[rows->count] = row;
    return &rows->items[rows->count++];
}

static struct row *latest_row(const struct task *task)
{
    return &task->call.rows.items[task->call.rows.count - 1];
}

static void withdraw(const struct task *task, struct rows *rows)
{
    const struct approval_hook *hook = &task->tracer->options.approval;
    for (size_t i = 0; i < rows->count; i++)
        if (rows->items[i].consent == CONSENT_AWAITED && hook->withdraw)
            hook->withdraw(hook->context, rows->items[i].ticket);
    rows->count = 0;
}

void rows_report(struct task *task, int code)
{
    const struct event_sink *sink = &task->tracer->options.sink;
    for (size_t i = 0; i < task->call.rows.count && code != RESULT_NOT_OBSERVED; i++)
        sink->result(sink->context, task->call.rows.items[i].seq, code);
}

void rows_conclude(struct task *task, int code)
{
    rows_report(task, code);
    task->call.rows.count = 0;
}

void rows_keep(struct task *task)
{
    enum {
        KEPT_MAX = 256
    };
    struct call *call = &task->call;
    if (call->kept.count > KEPT_MAX)
        withdraw(task, &call->kept);
    for (size_t i = 0; i < call->rows.count; i++)
        rows_add(&call->kept, call->rows.items[i]);
    call->rows.count = 0;
}

void rows_keep_for_next(struct task *task)
{
    for (size_t i = 0; i < task->call.rows.count; i++)
        task->call.rows.items[i].next_only = true;
    rows_keep(task);
}

bool rows_needed_consent(const struct task *task)
{
    for (size_t i = 0; i < task->call.rows.count; i++)
        if (task->call.rows.items[i].consent != CONSENT_NOT_ASKED)
            return true;
    return false;
}

void rows_explain(struct task *task, const char *reason)
{
    if (task->call.rows.count)
        judge_note(task, NOTE_REASON, reason);
}

void rows_free(struct task *task)
{
    withdraw(task, &task->call.kept);
    free(task->call.kept.items);
    free(task->call.rows.items);
}

void judge_note(struct task *task, enum note_kind kind, const char *text)
{
    const struct event_sink *sink = &task->tracer->options.sink;
    sink->note(sink->context, latest_row(task)->seq, kind, text);
}

void judge_settle(struct task *task, int code)
{
    const struct event_sink *sink = &task->tracer->options.sink;
    if (!task->call.rows.count)
        return;
    sink->result(sink->context, latest_row(task)->seq, code);
    latest_row(task)->seq = 0;
}

/* Finds the row that an earlier attempt left, or writes one. NULL when the record fails. */
static struct row *record(struct task *task)
{
    struct call *call = &task->call;
    struct row row = {.fingerprint = fingerprint(&call->event), .ordinal = task->tracer->calls};
    for (size_t i = 0; i < call->kept.count; i++) {
        const struct row *kept = &call->kept.items[i];
        if (kept->fingerprint == row.fingerprint && (!kept->next_only || kept->ordinal + 1 == row.ordinal)) {
            row = *kept;
            row.next_only = false;
            call->kept.items[i] = call->kept.items[--call->kept.count];
            return rows_add(&call->rows, row);
        }
    }
    /* The hop to the gate has no effect of its own, and the gate records what is asked of it. */
    const struct request *request = &call->event.request;
    if (request->kind == KIND_NETWORK && request->second && text_equal(request->second, POLICY_GATE_HOST))
        return rows_add(&call->rows, row);
    struct error err;
    const struct event_sink *sink = &task->tracer->options.sink;
    row.seq = sink->event(sink->context, &call->event, &err);
    if (row.seq < 0) {
        lifetime_fail(task->tracer, END_RECORD_FAILED, &err);
        return NULL;
    }
    if (task->tracer->options.stacks && call->event.verdict.decision == DECISION_DENY) {
        AUTO_BUF struct buf stack = {0};
        stack_describe(task->tid, &stack);
        sink->note(sink->context, row.seq, NOTE_STACK, buf_str(&stack));
    }
    return rows_add(&call->rows, row);
}

static enum step refuse(struct task *task)
{
    const struct request *request = &task->call.event.request;
    if (request->refusal == REFUSAL_LIMIT)
        return call_fail(&task->call, EAGAIN);
    return call_fail(&task->call,
                     request->kind == KIND_SIGNAL || request->kind == KIND_SYSCALL ? EPERM : EACCES);
}

static enum step ask(struct task *task, struct row *row)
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
    if (row->consent != CONSENT_AWAITED)
        return row->consent == CONSENT_GIVEN ? STEP_RUN : refuse(task);
    wake_soon();
    return STEP_PARK;
}

struct verdict judge_quietly(const struct task *task, const struct request *request)
{
    struct request whole = *request;
    whole.program = task->process->program->path;
    return policy_decide(task->tracer->options.policy, &whole);
}

bool verdict_interferes(const struct task *task, const struct verdict *verdict)
{
    return (verdict->fixed || !task->tracer->options.audit_only) && verdict->decision != DECISION_ALLOW &&
           verdict->decision != DECISION_AUDIT && verdict->decision != DECISION_SOFT_DELETE;
}

enum decision judge_decision(const struct task *task)
{
    return task->call.event.enforced ? task->call.event.verdict.decision : DECISION_ALLOW;
}

enum step judge(struct task *task, const struct request *request)
{
    struct tracer *tracer = task->tracer;
    struct event *event = &task->call.event;
    *event = (struct event){
        .time_ns = clock_wall_ns(),
        .process_id = task->process->image,
        .pid = task->process->pid,
        .request = *request,
        .result = RESULT_NOT_OBSERVED,
    };
    event->request.program = task->process->program->path;
    event->verdict = policy_decide(tracer->options.policy, &event->request);
    event->enforced = event->verdict.fixed || !tracer->options.audit_only;
    tracer->calls++;

    struct row *row = record(task);
    if (!row)
        return call_fail(&task->call, EIO);
    if (row->consent == CONSENT_REFUSED || judge_decision(task) == DECISION_DENY)
        return refuse(task);
    return judge_decision(task) == DECISION_APPROVE ? ask(task, row) : STEP_RUN;
}

enum step judge_refusal(struct task *task, enum refusal refusal, const char *target)
{
    const struct request request = {.kind = KIND_SYSCALL,
                                    .operation = OP_SYSCALL,
                                    .refusal = refusal,
                                    .target = target,
                                    .second = task->call.spec->name};
    return judge(task, &request);
}

enum step judge_unreadable(struct task *task, int code)
{
    /* The kernel gives the other errors for the same argument, and ESRCH means that the task was killed. */
    if (code != EFAULT && code != EPERM)
        return call_fail(&task->call, code);
    enum step step = judge_refusal(task, REFUSAL_UNREADABLE, "");
    return step == STEP_PARK ? step : call_fail(&task->call, code == EFAULT ? EFAULT : EACCES);
}

enum step judge_change(struct task *task)
{
    struct call *call = &task->call;
    const struct change_hook *hook = &task->tracer->options.change;
    if (!hook->before || (call->event.request.facts & FACT_SCRATCH))
        return STEP_RUN;
    struct error why;
    why.code = 0;
    why.message[0] = '\0';
    uint64_t ticket = ++task->tracer->last_ticket;
    enum hook_answer answer = hook->before(hook->context, &call->event, ticket, &why);
    if (answer == HOOK_PARK) {
        latest_row(task)->ticket = ticket;
        latest_row(task)->change_parked = true;
        return STEP_PARK;
    }
    if (answer == HOOK_ABORT)
        lifetime_fail(task->tracer, END_RECORD_FAILED, &why);
    if (answer != HOOK_PROCEED) {
        judge_note(task, NOTE_REASON, why.message);
        return call_fail(call, why.code ? why.code : EACCES);
    }
    call->changing = true;
    return STEP_RUN;
}

static bool waits_for_answer(const struct task *task)
{
    return task->state == TASK_PARKED && !task->call.claim.queued && !task->call.awaits_room;
}

static void apply_answer(struct tracer *tracer, const struct answer *answer)
{
    FOR_EACH_TASK (task, tracer) {
        for (size_t i = 0; i < task->call.kept.count; i++) {
            struct row *row = &task->call.kept.items[i];
            if (row->ticket != answer->ticket)
                continue;
            if (!answer->proceed || !row->change_parked)
                row->consent = answer->proceed ? CONSENT_GIVEN : CONSENT_REFUSED;
            row->ticket = 0;
            row->change_parked = false;
            if (waits_for_answer(task))
                call_judge(task);
            return;
        }
    }
}

static bool awaits_consent(const struct task *task)
{
    const struct rows *kept = &task->call.kept;
    return waits_for_answer(task) && kept->count && kept->items[kept->count - 1].consent == CONSENT_AWAITED;
}

bool judge_tick(struct tracer *tracer)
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
        if (!awaits_consent(task))
            continue;
        waiting = true;
        if (procfs_status(task->tid, &status) == 0 && (status.pending & ~status.blocked))
            call_step_back(task);
    }
    return waiting;
}
