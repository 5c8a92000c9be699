#include "policy/memory.h"

#include "policy/model.h"
#include "policy/util/text.h"

int memory_link_rules(struct policy *policy, struct error *err)
{
    size_t count = policy_rule_count(policy);
    for (size_t i = 0; i < count; i++) {
        const struct rule *rule = policy_rule_at(policy, i);
        bool found = false;
        for (size_t j = 0; rule->after && j < count; j++) {
            struct rule *other = (struct rule *)policy_rule_at(policy, j);
            if (other != rule && other->decision != DECISION_DENY && text_equal(other->name, rule->after))
                found = other->is_awaited = true;
        }
        /* A repository's policy that is not trusted has lost all but its denials. */
        if (rule->after && !found && !rule->is_untrusted)
            return error_set(err, 0,
                             "%s:%u: rule \"%s\" comes after \"%s\", but no other rule of that name lets a "
                             "call through",
                             rule->source, rule->line, rule->name, rule->after);
        policy->has_memory |= found;
    }
    return 0;
}

/* A NULL name stands for every rule that has `after`. Returns whether any changed. */
static bool set_dormant(const struct policy *policy, const char *after, bool dormant)
{
    bool changed = false;
    for (size_t kind = 0; policy->has_memory && kind < RULE_KIND_COUNT; kind++) {
        for (size_t i = 0; i < policy->rules[kind].count; i++) {
            struct rule *rule = policy->rules[kind].items[i];
            if (rule->after && (!after || text_equal(rule->after, after)))
                changed |= atomic_exchange(&rule->dormant, dormant) != dormant;
        }
    }
    return changed;
}

bool policy_remember(const struct policy *policy, const char *rule_name)
{
    bool woke = false;
    for (; policy; policy = policy->successor)
        woke |= set_dormant(policy, rule_name, false);
    return woke;
}

void policy_forget(const struct policy *policy)
{
    set_dormant(policy, NULL, true);
}

void policy_inherit_memory(const struct policy *policy, const struct policy *former)
{
    const struct rule *rule;
    for (size_t i = 0; former->has_memory && (rule = policy_rule_at(former, i)); i++)
        if (rule->after && !rule->dormant)
            policy_remember(policy, rule->after);
}

bool policy_has_dormant_rules(const struct policy *policy, enum request_kind kind)
{
    for (size_t i = 0; policy->has_memory && i < policy->rules[kind].count; i++)
        if (policy->rules[kind].items[i]->dormant)
            return true;
    return false;
}

const char *policy_memory_needs_reads(const struct policy *policy)
{
    for (size_t i = 0; policy->has_memory && i < policy->rules[KIND_FILE].count; i++) {
        const struct rule *rule = policy->rules[KIND_FILE].items[i];
        if ((rule->after || rule->is_awaited) && (rule->operations & READ_OPERATIONS))
            return rule->name;
    }
    return NULL;
}
