/* What a policy tells about itself. */
#include "policy/decide/judge.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define MAX_WARNINGS 100

const char *policy_name(const struct policy *policy)
{
    return policy->name ?: policy->layers.count ? path_basename(policy->layers.items[0]) : "unnamed";
}

const struct strv *policy_warnings(const struct policy *policy)
{
    return &policy->warnings;
}

void policy_add_warning(struct policy *policy, const char *text)
{
    if (policy->warnings.count < MAX_WARNINGS)
        strv_add_unique(&policy->warnings, text);
}

const struct policy_settings *policy_settings(const struct policy *policy)
{
    return &policy->settings;
}

enum decision policy_default(const struct policy *policy, enum request_kind kind, enum operation operation)
{
    static const enum default_slot slots[RULE_KIND_COUNT] = {
        [KIND_FILE] = DEFAULT_WRITE, [KIND_COMMAND] = DEFAULT_COMMAND, [KIND_NETWORK] = DEFAULT_NETWORK,
        [KIND_UNIX] = DEFAULT_UNIX,  [KIND_SIGNAL] = DEFAULT_SIGNAL,
    };
    if (kind > KIND_SIGNAL)
        return DECISION_ALLOW;
    return policy
        ->defaults[kind == KIND_FILE && (READ_OPERATIONS & BIT(operation)) ? DEFAULT_READ : slots[kind]];
}

bool policy_has_network_grants(const struct policy *policy)
{
    for (size_t i = 0; i < policy->rules[KIND_NETWORK].count; i++) {
        if (rule_lets_out(policy->rules[KIND_NETWORK].items[i]))
            return true;
    }
    return false;
}

void policy_list_allowed_domains(const struct policy *policy, struct strv *out)
{
    for (size_t i = 0; i < policy->rules[KIND_NETWORK].count; i++) {
        const struct rule *rule = policy->rules[KIND_NETWORK].items[i];
        for (size_t j = 0; rule_lets_out(rule) && j < rule->subjects.count; j++) {
            AUTO_BUF struct buf name = {0};
            pattern_describe(&rule->subjects.items[j].pattern, &name);
            strv_add_unique(out, buf_str(&name));
        }
    }
}

size_t policy_rule_count(const struct policy *policy)
{
    size_t count = 0;
    for (size_t kind = 0; kind < RULE_KIND_COUNT; kind++)
        count += policy->rules[kind].count;
    return count;
}

const struct rule *policy_rule_at(const struct policy *policy, size_t index)
{
    for (size_t kind = 0; kind < RULE_KIND_COUNT; index -= policy->rules[kind++].count) {
        if (index < policy->rules[kind].count)
            return policy->rules[kind].items[index];
    }
    return NULL;
}

const struct rule *policy_find_rule(const struct policy *policy, enum request_kind kind, const char *name)
{
    for (size_t i = 0; kind < RULE_KIND_COUNT && i < policy->rules[kind].count; i++) {
        if (text_equal(policy->rules[kind].items[i]->name, name))
            return policy->rules[kind].items[i];
    }
    return NULL;
}

size_t policy_file_pattern_count(const struct policy *policy)
{
    return policy->files.count;
}

struct file_pattern policy_file_pattern_at(const struct policy *policy, size_t index)
{
    const struct index_entry *entry = &policy->files.entries[index];
    const struct pattern *pattern = entry->pattern;
    const struct rule *rule = entry->rule;
    bool everything =
        pattern->prefix_length == 0 && pattern->token_count == 1 && pattern->tokens[0].type == TOKEN_GLOBSTAR;
    return (struct file_pattern){
        .rule = rule,
        .prefix = entry->base,
        .shape = pattern->token_count == 0        ? SHAPE_EXACT
                 : pattern->is_tree || everything ? SHAPE_TREE
                                                  : SHAPE_PATTERN,
        .operations = rule->operations,
        .decision = rule->decision,
        .conditional = rule->written[FIELD_PROGRAMS].count > 0 || rule->exceptions.count > 0 ||
                       (rule->unless & ~FACT_SETTINGS_COPY) || rule->after,
        .yields = rule->is_grant,
    };
}

size_t policy_protection_count(const struct policy *policy)
{
    return policy->protection_count;
}

struct protection policy_protection_at(const struct policy *policy, size_t index)
{
    return policy->protections[index];
}

/* A rule that is neither an allow nor a denial, such as a question, can be a gain for either side. */
static bool rule_favours(const struct rule *rule, const struct request *caller, const struct request *other)
{
    bool names_caller = rule_names_caller(rule, caller);
    return names_caller != rule_names_caller(rule, other) &&
           rule->decision != (names_caller ? DECISION_DENY : DECISION_ALLOW);
}

bool policy_favours(const struct policy *policy, const struct request *caller, const struct request *other)
{
    for (size_t kind = 0; kind < RULE_KIND_COUNT; kind++)
        for (size_t i = 0; i < policy->rules[kind].count; i++)
            if (rule_favours(policy->rules[kind].items[i], caller, other))
                return true;
    for (size_t i = 0; i < policy->secret_count; i++)
        if (secret_entry_lists_program(&policy->secrets[i], caller->program) &&
            !secret_entry_lists_program(&policy->secrets[i], other->program))
            return true;
    return false;
}
