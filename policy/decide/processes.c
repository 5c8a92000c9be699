/* Command and signal requests. */
#include "policy/decide/judge.h"
#include "policy/subcommand.h"

enum {
    MAX_READINGS = 32 /* of where a subcommand starts */
};

void request_join_arguments(const struct request *request, struct buf *out)
{
    for (size_t i = 1; i < request->argc; i++) {
        if (i > 1)
            buf_add_char(out, ' ');
        buf_add_str(out, request->argv[i]);
    }
}

static bool fits_command(const struct rule *rule, const struct request *request)
{
    if (request->depth < rule->min_depth || request->depth > rule->max_depth ||
        !rule_fits_caller(rule, request))
        return false;
    return rule->written[FIELD_COMMANDS].count == 0 || pattern_list_match(&rule->subjects, request->target) ||
           pattern_list_match(&rule->subjects, request->second) ||
           pattern_list_match(&rule->subjects, request->interpreter);
}

static bool holds_back(const struct rule *rule)
{
    return rule->decision == DECISION_DENY || rule->decision == DECISION_APPROVE;
}

/* Where the arguments can be read in several ways, one reading is enough to hold a command back, and it takes
 * all of them to let it through. */
static bool fits_subcommand(const struct rule *rule, const struct request *request)
{
    const struct strv *wanted = &rule->written[FIELD_SUBCOMMANDS];
    for (size_t i = 0; i < wanted->count; i++)
        if (subcommand_match(request, wanted->items[i]) >=
            (holds_back(rule) ? SUBCOMMAND_PERHAPS : SUBCOMMAND_YES))
            return true;
    return wanted->count == 0;
}

static enum regex_result match_patterns(const struct rule *rule, const struct buf *arguments)
{
    enum regex_result result = REGEX_NO;
    for (size_t i = 0; i < rule->argument_count && result == REGEX_NO; i++)
        result = regex_match(rule->arguments[i], buf_str(arguments), arguments->length);
    return result;
}

/* Whoever denies `^push` means `git -C . push` too. */
static enum regex_result match_from_subcommand(const struct rule *rule, const struct request *request)
{
    AUTO_BUF struct buf rest = {0};
    for (size_t reading = 0; subcommand_join(request, reading, &rest); reading++) {
        enum regex_result result = reading < MAX_READINGS ? match_patterns(rule, &rest) : REGEX_GAVE_UP;
        if (result != REGEX_NO)
            return result;
        buf_truncate(&rest, 0);
    }
    return REGEX_NO;
}

static struct verdict judge_by_rules(const struct policy *policy, const struct request *request)
{
    const struct rule_list *rules = &policy->rules[KIND_COMMAND];
    AUTO_BUF struct buf arguments = {0};
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = rules->items[i];
        if (!fits_command(rule, request) || !fits_subcommand(rule, request))
            continue;
        if (rule->argument_count > 0 && !arguments.data)
            request_join_arguments(request, &arguments);
        enum regex_result result = rule->argument_count > 0 ? match_patterns(rule, &arguments) : REGEX_YES;
        if (result == REGEX_NO && holds_back(rule))
            result = match_from_subcommand(rule, request);
        if (result == REGEX_NO)
            continue;
        struct verdict verdict = verdict_of_rule(rule);
        if (result == REGEX_GAVE_UP)
            verdict.decision = DECISION_DENY;
        return verdict;
    }
    return verdict_of_default(policy, DEFAULT_COMMAND);
}

struct verdict judge_command(const struct policy *policy, const struct request *request)
{
    struct verdict verdict = judge_by_rules(policy, request);
    if (!policy->settings.exec_needs_read || verdict.decision == DECISION_DENY ||
        (request->facts & FACT_SCRATCH) || (verdict.rule && verdict.rule->is_grant))
        return verdict;
    /* The program itself is the reader, as a profile's rule for an agent's own files expects. */
    const struct path_question reading = {
        .path = request->target, .operation = OP_READ, .program = request->target};
    return judge_name(policy, &reading).decision == DECISION_DENY
               ? verdict_of_reason(REASON_HIDDEN_PROGRAM, DECISION_DENY)
               : verdict;
}

bool policy_reads_arguments(const struct policy *policy, const struct request *request)
{
    const struct rule_list *rules = &policy->rules[KIND_COMMAND];
    for (size_t i = 0; request->kind == KIND_COMMAND && i < rules->count; i++) {
        if (fits_command(rules->items[i], request))
            return rules->items[i]->argument_count > 0 ||
                   rules->items[i]->written[FIELD_SUBCOMMANDS].count > 0;
    }
    return false;
}

static bool fits_recipient(const struct rule *rule, const struct request *request)
{
    static const uint32_t relations[TARGET_PID_RANGE + 1] = {
        [TARGET_SELF] = RELATION_SELF,
        [TARGET_CHILDREN] = RELATION_CHILD,
        [TARGET_DESCENDANTS] = RELATION_CHILD | RELATION_DESCENDANT,
        [TARGET_SIBLINGS] = RELATION_SIBLING,
        [TARGET_SESSION] = RELATION_SESSION | RELATION_SELF | RELATION_CHILD | RELATION_DESCENDANT,
        [TARGET_PARENT] = RELATION_PARENT,
        [TARGET_EXTERNAL] = RELATION_EXTERNAL,
        [TARGET_SYSTEM] = RELATION_SYSTEM,
        [TARGET_USER] = RELATION_USER,
    };
    uint64_t pid = (uint64_t)request->recipient;
    return (!relations[rule->target] || (relations[rule->target] & request->relations)) &&
           pid >= rule->min_pid && pid <= rule->max_pid &&
           (!rule->target_pattern || pattern_list_match(&rule->subjects, request->second));
}

struct verdict judge_signal(const struct policy *policy, const struct request *request)
{
    const struct rule_list *rules = &policy->rules[KIND_SIGNAL];
    /* Signal 0 only asks whether the process exists. */
    uint64_t signal = request->signal > 0 && request->signal <= 64 ? UINT64_C(1) << (request->signal - 1) : 0;
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = rules->items[i];
        if ((rule->signals & signal) && fits_recipient(rule, request) && rule_fits_caller(rule, request))
            return verdict_of_rule(rule);
    }
    bool outside = request->relations & (RELATION_EXTERNAL | RELATION_SYSTEM | RELATION_USER);
    if (outside || (policy->signal_default_given && !(request->relations & RELATION_SELF)))
        return verdict_of_default(policy, DEFAULT_SIGNAL);
    return verdict_of_reason(DEFAULT_SIGNAL, DECISION_ALLOW);
}

bool policy_allows_outside_signals(const struct policy *policy)
{
    const struct rule_list *rules = &policy->rules[KIND_SIGNAL];
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = rules->items[i];
        bool delivers = rule->decision != DECISION_DENY && rule->decision != DECISION_ABSORB;
        if (delivers && (rule->target == TARGET_ANY || rule->target >= TARGET_PARENT))
            return true;
    }
    return verdict_of_default(policy, DEFAULT_SIGNAL).decision != DECISION_DENY;
}
