#include "tracer/call/verdict.h"

#include "policy/mandatory.h"
#include "policy/memory.h"
#include "policy/policy.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"
#include "tracer/call/consent.h"
#include "tracer/path/folding.h"
#include "tracer/pin/shortcut.h"
#include "tracer/staging/staging.h"
#include "tracer/supervisor.h"
#include "tracer/task/stack.h"

#include <sys/param.h>

struct request verdict_complete_request(const struct task *task, const struct request *request)
{
    struct request whole = *request;
    whole.program = task->process->program->path;
    whole.ancestors = request->kind == KIND_NETWORK ? task->process->ancestors : NULL;
    folding_add_fact(task->tracer->options.policy, &whole, &task->tracer->plain_name);
    return whole;
}

struct verdict verdict_for(const struct task *task, const struct request *request)
{
    const struct request whole = verdict_complete_request(task, request);
    return policy_decide(task->tracer->options.policy, &whole);
}

static bool is_enforced(const struct task *task, const struct verdict *verdict)
{
    return verdict->fixed || !task->tracer->options.audit_only;
}

bool verdict_frees_reads(const struct task *task)
{
    const struct tracer_options *options = &task->tracer->options;
    return options->audit_only && !policy_has_mandatory_rules(options->policy, KIND_FILE);
}

enum decision verdict_effect(const struct task *task, const struct verdict *verdict)
{
    return is_enforced(task, verdict) ? verdict->decision : DECISION_ALLOW;
}

void verdict_note(struct task *task, enum note_kind kind, const char *text)
{
    const struct event_sink *sink = &task->tracer->options.sink;
    const struct row *row = rows_latest(&task->call.rows);
    if (row)
        sink->note(sink->context, row->seq, kind, text);
}

/* A connection to the gate has no effect of its own, and the gate records what is asked of it. */
static bool goes_to_gate(const struct request *request)
{
    return request->kind == KIND_NETWORK && request->second && text_equal(request->second, POLICY_GATE_HOST);
}

static uint64_t latest_change(const struct tracer *tracer, const struct request *request)
{
    uint64_t target = tree_history_latest(&tracer->history, request->target);
    uint64_t second = tree_history_latest(&tracer->history, request->second);
    return MAX(target, second);
}

/* Makes the item the call's latest event, and finds or writes its row. NULL when the record has failed. */
static struct row *record(struct task *task, const struct plan_item *item)
{
    struct tracer *tracer = task->tracer;
    struct call *call = &task->call;
    const struct event_sink *sink = &tracer->options.sink;
    call->event = (struct event){
        .time_ns = clock_wall_ns(),
        .process_id = task->process->image,
        .pid = task->process->pid,
        .request = *item->request,
        .verdict = item->verdict,
        .enforced = is_enforced(task, &item->verdict),
        .result = RESULT_NOT_OBSERVED,
    };
    uint64_t ordinal = ++tracer->calls;
    uint64_t changed = rows_depend_on_changes(&call->rows) ? latest_change(tracer, item->request) : 0;
    struct row *row = rows_continue(&call->rows, &call->event, changed);
    if (row)
        return row;

    struct error err;
    int64_t seq = goes_to_gate(item->request) ? 0 : sink->event(sink->context, &call->event, &err);
    if (seq < 0) {
        lifetime_fail(tracer, END_RECORD_FAILED, &err);
        return NULL;
    }
    if (item->note)
        sink->note(sink->context, seq, item->note_kind, item->note);
    if (tracer->options.stacks && item->verdict.decision == DECISION_DENY) {
        AUTO_BUF struct buf stack = {0};
        stack_describe(task->tid, &stack);
        sink->note(sink->context, seq, NOTE_STACK, buf_str(&stack));
    }
    return rows_add(&call->rows, &call->event, seq, ordinal);
}

void verdict_fail(struct task *task, int code, const char *reason)
{
    const struct call_plan *plan = &task->call.plan;
    plan_fail(task, code, reason);
    plan_answer(task, record(task, &plan->items[plan->count - 1]) ? -code : -EIO);
}

static enum park_reason tell_change_hook(struct task *task, struct row *row)
{
    struct call *call = &task->call;
    const struct change_hook *hook = &task->tracer->options.change;
    shortcut_note_change(task);
    tree_history_note(&task->tracer->history, call->event.request.target, task->tracer->calls);
    tree_history_note(&task->tracer->history, call->event.request.second, task->tracer->calls);
    const char *obstacle = staging_before_change(task, &call->event.request);
    if (obstacle)
        verdict_fail(task, EACCES, obstacle);
    if (obstacle || !hook->before || (call->event.request.facts & FACT_SCRATCH))
        return PARK_NONE;
    struct error why;
    why.code = 0;
    why.message[0] = '\0';
    uint64_t ticket = ++task->tracer->last_ticket;
    enum hook_answer answer = hook->before(hook->context, &call->event, ticket, &why);
    if (answer == HOOK_PARK) {
        row->ticket = ticket;
        row->awaits_changes = true;
        return PARK_CHANGE_HOOK;
    }
    if (answer == HOOK_ABORT)
        lifetime_fail(task->tracer, END_RECORD_FAILED, &why);
    call->changing = answer == HOOK_PROCEED;
    if (!call->changing) {
        /* Readers know a change that undo refused by this note on its own row, and then suggest --no-undo. */
        verdict_note(task, NOTE_REASON, why.message);
        plan_answer(task, why.code ? -why.code : -EACCES);
    }
    return PARK_NONE;
}

/* The other recipients still get their signal, so this row does not share the call's result. */
static void refuse_separately(struct task *task, const struct plan_item *item, struct row *row)
{
    const struct event_sink *sink = &task->tracer->options.sink;
    sink->result(sink->context, row->seq, item->error);
    row->seq = 0;
}

static void wake_rules(const struct tracer *tracer, const char *after)
{
    const struct network_hook *hook = &tracer->options.network;
    if (policy_remember(tracer->options.policy, after) && hook->awaken)
        hook->awaken(hook->context);
}

enum park_reason verdicts_carry_out(struct task *task, size_t first)
{
    struct call_plan *plan = &task->call.plan;
    for (size_t i = first; i < plan->count; i++) {
        struct plan_item *item = &plan->items[i];
        struct row *row = record(task, item);
        if (!row) {
            plan_answer(task, -EIO);
            break;
        }
        if (item->effect == DECISION_APPROVE && consent_ask(task, row) == CONSENT_AWAITED)
            return PARK_CONSENT;
        if (row->awaits_changes && row->consent == CONSENT_REFUSED) {
            verdict_note(task, NOTE_REASON, "what it would change could not be kept for undo");
            plan_answer(task, -EACCES);
            break;
        }
        item->granted = item->effect != DECISION_DENY && row->consent != CONSENT_REFUSED;
        if (!item->granted && !item->separable) {
            if (staging_after_denial(task, item->request))
                verdict_note(task, NOTE_REASON, "the file that was deleted to make room has been put back");
            plan_answer(task, -item->error);
            break;
        }
        if (item->granted && item->verdict.arms)
            wake_rules(task->tracer, item->verdict.arms);
        if (!item->granted)
            refuse_separately(task, item, row);
        else if (item->changes && i + 1 == plan->count && !plan->answered)
            return tell_change_hook(task, row);
    }
    return PARK_NONE;
}
