#include "policy/decide/judge.h"
#include "policy/decide/spelling.h"
#include "policy/util/text.h"

struct verdict verdict_of_rule(const struct rule *rule)
{
    return (struct verdict){.decision = rule->decision,
                            .rule_name = rule->name,
                            .rule = rule,
                            .timeout_ms = rule->timeout_ms,
                            .arms = rule->is_awaited ? rule->name : NULL};
}

struct verdict verdict_of_default(const struct policy *policy, enum default_slot slot)
{
    bool asks = policy->settings.ask && policy->defaults[slot] == DECISION_DENY;
    return verdict_of_reason(slot, asks ? DECISION_APPROVE : policy->defaults[slot]);
}

struct verdict verdict_stricter(struct verdict first, struct verdict second)
{
    static const int strictness[DECISION_COUNT] = {
        [DECISION_ALLOW] = 0,    [DECISION_AUDIT] = 1,  [DECISION_SOFT_DELETE] = 2, [DECISION_APPROVE] = 3,
        [DECISION_REDIRECT] = 4, [DECISION_ABSORB] = 5, [DECISION_DENY] = 6,
    };
    struct verdict stricter = strictness[second.decision] > strictness[first.decision] ? second : first;
    stricter.arms = first.arms ?: second.arms;
    return stricter;
}

static struct verdict refuse(unsigned reason, bool fixed)
{
    struct verdict verdict = verdict_of_reason(reason, DECISION_DENY);
    verdict.fixed = fixed;
    return verdict;
}

static struct verdict judge_refusal(enum refusal refusal)
{
    bool only_when_enforcing = refusal == REFUSAL_FOREIGN_PROCESS || refusal == REFUSAL_FILE_CAPABILITY;
    return refuse(REASON_REFUSAL + (refusal < REFUSAL_COUNT ? refusal : REFUSAL_UNREADABLE),
                  !only_when_enforcing);
}

static struct verdict judge_syscall(const struct policy *policy, const struct request *request)
{
    if (request->facts & FACT_ATTACHES)
        return verdict_of_reason(REASON_DEBUGGERS,
                                 policy->settings.no_debuggers ? DECISION_DENY : DECISION_ALLOW);
    if (!(request->facts & FACT_SANDBOX))
        return verdict_of_reason(REASON_SYSCALL, DECISION_ALLOW);
    return verdict_of_reason(REASON_NESTED_SANDBOX,
                             policy->settings.nested_sandboxes ? DECISION_ALLOW : DECISION_DENY);
}

static struct verdict judge_request(const struct policy *policy, const struct request *request)
{
    if (request->refusal != REFUSAL_NONE)
        return judge_refusal(request->refusal);
    if (request->kind >= KIND_COUNT || request->operation >= OP_COUNT)
        return judge_refusal(REFUSAL_UNREADABLE);
    if (request->kind == KIND_POLICY)
        return (struct verdict){.decision = DECISION_AUDIT, .rule_name = POLICY_LIVE_GRANT};
    if (request->facts & FACT_FUTILE)
        return verdict_of_reason(REASON_NO_EFFECT, DECISION_ALLOW);
    /* A program is judged by the command rules wherever it lies. */
    if ((request->facts & FACT_SCRATCH) && request->kind != KIND_COMMAND)
        return verdict_of_reason(REASON_SCRATCH, DECISION_ALLOW);
    if (violates_self_protection(policy, request))
        return refuse(REASON_SELF_PROTECTION, true);
    switch (request->kind) {
    case KIND_FILE:
        return judge_file(policy, request);
    case KIND_COMMAND:
        return judge_command(policy, request);
    case KIND_NETWORK:
        return judge_network(policy, request);
    case KIND_HTTP:
        return judge_http(policy, request);
    case KIND_UNIX:
        return judge_socket(policy, request);
    case KIND_SIGNAL:
        return judge_signal(policy, request);
    default:
        return judge_syscall(policy, request);
    }
}

/* The kernel would refuse the call whatever the answer, or it only tests whether a process exists. */
static bool is_no_question(const struct request *request)
{
    return (request->facts & FACT_UNPERMITTED) || (request->kind == KIND_SIGNAL && request->signal == 0);
}

static struct verdict judge_any_spelling(const struct policy *policy, const struct request *request)
{
    return request->facts & FACT_FOLDS_CASE ? judge_spellings(policy, request, judge_request)
                                            : judge_request(policy, request);
}

/* Under --audit-only a call that another rule denies still runs. So the mandatory rules are asked on their
 * own: among the others, one of those could hide them. */
static void apply_mandatory(const struct policy *mandatory, const struct request *request,
                            struct verdict *verdict)
{
    const struct verdict own = judge_any_spelling(mandatory, request);
    if (own.decision == DECISION_DENY && own.rule) {
        *verdict = own;
        verdict->fixed = true;
    } else if (own.inquiry == INQUIRY_WALK) {
        verdict->inquiry = INQUIRY_WALK;
    }
}

struct verdict policy_decide(const struct policy *policy, const struct request *request)
{
    struct verdict verdict = judge_any_spelling(policy, request);
    if (policy->mandatory && !verdict.fixed)
        apply_mandatory(policy->mandatory, request, &verdict);
    if (policy->settings.ask && verdict.decision == DECISION_APPROVE && !verdict.rule &&
        is_no_question(request))
        verdict.decision = DECISION_DENY;
    verdict.policy = policy->number;
    return verdict;
}
