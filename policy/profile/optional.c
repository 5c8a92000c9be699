/* Under a tight policy, an agent's telemetry and probing would bury the denials that matter.
 * They stay denied, by rules whose names tell them apart. */
#include "policy/policy.h"
#include "policy/profile/rule_text.h"
#include "policy/util/alloc.h"

#include <string.h>

static void begin_rule(struct buf *out, const char *kind, const char *subject)
{
    buf_printf(out,
               "%s%s_rules:\n- name: " PROFILE_OPTIONAL_RULE "-%s\n"
               "  description: The agent tries this as it starts, and works without it.\n  decision: deny\n",
               out->length ? "" : "merge: append\n", kind, subject);
}

static void add_parents(const char *path, struct strv *out)
{
    for (const char *slash = path; slash && (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *parent = xstrndup(path, (size_t)(slash - path));
        rule_text_pattern(out, parent, "");
    }
}

int profile_mark_optional(const struct profile *profile, struct policy *policy, struct error *err)
{
    const struct profile_optional *optional = &profile->optional;
    bool network_closed = policy_default(policy, KIND_NETWORK, OP_CONNECT) == DECISION_DENY;
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv programs = {0}, parents = {0};
    rule_text_own_programs(profile, &programs);
    if (optional->lists_parents && policy_default(policy, KIND_FILE, OP_LIST) == DECISION_DENY) {
        add_parents(policy_variable(policy, "PROJECT_ROOT"), &parents);
        add_parents(profile->installation, &parents);
    }

    if (network_closed && optional->hosts.count && programs.count) {
        begin_rule(&text, "network", "hosts");
        rule_text_list(&text, "domains", &optional->hosts);
        rule_text_list(&text, "programs", &programs);
    }
    if (network_closed && optional->git_args.count && programs.count) {
        begin_rule(&text, "command", "git");
        buf_add_str(&text, "  commands: [git]\n");
        rule_text_list(&text, "args_patterns", &optional->git_args);
        rule_text_list(&text, "programs", &programs);
    }
    if (parents.count && programs.count) {
        begin_rule(&text, "file", "listings");
        buf_add_str(&text, "  operations: [list]\n");
        rule_text_list(&text, "paths", &parents);
        rule_text_list(&text, "programs", &programs);
    }
    return rule_text_apply(profile, &text, policy, err);
}
