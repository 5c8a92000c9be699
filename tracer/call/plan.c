#include "tracer/call/plan.h"

#include "policy/util/alloc.h"
#include "tracer/call/permission.h"
#include "tracer/call/request_copy.h"
#include "tracer/call/verdict.h"
#include "tracer/supervisor.h"

static int refusal_error(const struct request *request)
{
    if (request->refusal == REFUSAL_LIMIT)
        return EAGAIN;
    return request->kind == KIND_SIGNAL || request->kind == KIND_SYSCALL ? EPERM : EACCES;
}

struct plan_item *plan_add(struct task *task, const struct request *request)
{
    struct call_plan *plan = &task->call.plan;
    const struct request whole = verdict_complete_request(task, request);
    struct plan_item *item = ARRAY_PUSH(plan->items, plan->count);
    item->request = request_copy(&whole);
    item->verdict = policy_decide(task->tracer->options.policy, item->request);
    /* A call that the kernel would refuse anyway is recorded as such, and does not count as a denial. */
    if ((item->verdict.decision == DECISION_DENY || item->verdict.decision == DECISION_APPROVE) &&
        !item->verdict.fixed && permission_is_lacking(task->tid, item->request)) {
        item->request->facts |= FACT_UNPERMITTED;
        item->verdict = verdict_for(task, item->request);
    }
    item->effect = verdict_effect(task, &item->verdict);
    item->error = refusal_error(request);
    if (item->effect == DECISION_APPROVE)
        plan->premises |= RESTS_ON_CONSENT;
    return item;
}

void plan_take_back(struct task *task)
{
    struct call_plan *plan = &task->call.plan;
    free(plan->items[--plan->count].request);
    plan->premises &= ~(unsigned)RESTS_ON_CONSENT;
    for (size_t i = 0; i < plan->count; i++)
        if (plan->items[i].effect == DECISION_APPROVE)
            plan->premises |= RESTS_ON_CONSENT;
}

void plan_note(struct plan_item *item, enum note_kind kind, const char *text)
{
    free(item->note);
    item->note = xstrdup(text);
    item->note_kind = kind;
}

void plan_answer(struct task *task, long result)
{
    task->call.plan.answered = true;
    task->call.plan.answer = result;
}

/* It was the supervisor that ran out. The task's own call would probably have succeeded. */
static bool is_shortage(int code)
{
    return code == EMFILE || code == ENFILE || code == ENOMEM;
}

void plan_add_futile(struct task *task, const struct request *request, int code)
{
    if (is_shortage(code)) {
        plan_unreadable(task, code);
        return;
    }
    struct request futile = *request;
    futile.facts |= FACT_FUTILE;
    plan_add(task, &futile);
    plan_answer(task, -code);
}

struct plan_item *plan_add_refusal(struct task *task, enum refusal refusal, const char *target)
{
    const struct request request = {.kind = KIND_SYSCALL,
                                    .operation = OP_SYSCALL,
                                    .refusal = refusal,
                                    .target = target,
                                    .second = task->call.spec->name};
    return plan_add(task, &request);
}

void plan_fail(struct task *task, int code, const char *reason)
{
    const struct call_plan *plan = &task->call.plan;
    const char *target = plan->count ? plan->items[plan->count - 1].request->target : "";
    struct plan_item *item = plan_add_refusal(task, REFUSAL_FAILED, target);
    item->error = code;
    plan_note(item, NOTE_REASON, reason);
}

void plan_unreadable(struct task *task, int code)
{
    /* Any other error is the kernel's own for that argument, such as EFAULT for a bad pointer. */
    if (code == EPERM)
        plan_add_refusal(task, REFUSAL_UNREADABLE, "")->error = EACCES;
    else if (is_shortage(code))
        plan_fail(task, code, "the supervisor ran out of descriptors or memory");
    else
        plan_answer(task, -code);
}

void plan_compare(struct task *task, const struct request *otherwise, enum premise premise)
{
    struct call_plan *plan = &task->call.plan;
    if ((plan->premises & premise) || !plan_may_run(plan))
        return;
    const struct verdict verdict = verdict_for(task, otherwise);
    enum decision effect = verdict_effect(task, &verdict);
    bool both_flagged =
        effect == DECISION_AUDIT && plan->count && plan->items[plan->count - 1].effect == effect;
    if (effect != DECISION_ALLOW && !both_flagged)
        plan->premises |= premise;
}

bool plan_may_run(const struct call_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->items[i].effect == DECISION_DENY && !plan->items[i].separable)
            return false;
    return !plan->answered;
}

void plan_clear(struct call_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        free(plan->items[i].request);
        free(plan->items[i].note);
    }
    free(plan->items);
    free(plan->state);
    *plan = (struct call_plan){0};
}
