/* An agent's telemetry and probing would bury the denials that matter.
 * They stay denied, by rules whose names tell them apart. */
#include "policy/policy.h"
#include "policy/profile/rule_text.h"

struct optional_rule {
    const char *name;
    const char *section;
    const char *condition; /* a line of YAML, or "" */
    const char *key;
    const struct strv *values;
    /* The default that would deny the request, or what it leads to. */
    enum request_kind kind;
    enum operation operation;
};

int profile_mark_optional(const struct profile *profile, struct policy *policy, struct error *err)
{
    const struct profile_optional *optional = &profile->optional;
    AUTO_STRV struct strv programs = {0}, parents = {0};
    rule_text_own_programs(profile, &programs);
    if (optional->lists_parents) {
        rule_text_parents(&parents, policy_variable(policy, "PROJECT_ROOT"));
        rule_text_parents(&parents, profile->installation);
    }
    const struct optional_rule rules[] = {
        {"hosts", "network_rules", "", "domains", &optional->hosts, KIND_NETWORK, OP_CONNECT},
        {"git", "command_rules", "commands: git", "args_patterns", &optional->git_args, KIND_NETWORK,
         OP_CONNECT},
        {"tmux", "command_rules", "commands: tmux", "args_patterns", &optional->tmux_args, KIND_UNIX,
         OP_CONNECT},
        {"writes", "file_rules", "operations: [write, create, mkdir]", "paths", &optional->writes, KIND_FILE,
         OP_WRITE},
        {"listings", "file_rules", "operations: list", "paths", &parents, KIND_FILE, OP_LIST},
    };
    for (const struct optional_rule *rule = rules; programs.count && rule < rules + COUNT_OF(rules); rule++) {
        if (!rule->values->count || policy_default(policy, rule->kind, rule->operation) != DECISION_DENY)
            continue;
        AUTO_BUF struct buf text = {0};
        buf_printf(&text,
                   "merge: append\n%s:\n- name: " PROFILE_OPTIONAL_RULE "-%s\n  decision: deny\n  %s\n"
                   "  description: The agent tries this as it starts, and works without it.\n",
                   rule->section, rule->name, rule->condition);
        rule_text_list(&text, rule->key, rule->values);
        rule_text_list(&text, "programs", &programs);
        if (rule_text_apply(profile, &text, policy, err) < 0)
            return -1;
    }
    return 0;
}
