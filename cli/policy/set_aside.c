#include "cli/policy/set_aside.h"

#include "cli/directories.h"
#include "cli/options/arguments.h"
#include "policy/util/alloc.h"
#include "policy/util/path.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#include <strings.h>

/* Whether the file has a rule that denies or asks, under a name that no rule of the policy has. */
static bool has_lost_denial(const char *path, const struct policy *policy)
{
    AUTO_YAML struct yaml_file *file = NULL;
    const struct yaml_value *root = NULL;
    struct error ignored;
    if (yaml_read(path, &file, &ignored) < 0 || yaml_root(file, &root, &ignored) < 0)
        return false;
    AUTO_STRV struct strv kept = {0};
    for (size_t i = 0; i < policy_rule_count(policy); i++) {
        struct rule_info rule = rule_describe(policy_rule_at(policy, i));
        if (!decision_grants(rule.decision))
            strv_add(&kept, rule.name);
    }
    for (size_t i = 0; i < root->count; i++) {
        for (size_t j = 0; strcasestr(root->items[i]->key, "_rules") && j < yaml_length(root->items[i]);
             j++) {
            const struct yaml_value *rule = yaml_item(root->items[i], j);
            const struct yaml_value *decision = yaml_get(rule, "decision"), *name = yaml_get(rule, "name");
            if (decision &&
                (strcasecmp(decision->text, "deny") == 0 || strcasecmp(decision->text, "approve") == 0) &&
                !(name && strv_contains(&kept, name->text)))
                return true;
        }
    }
    return false;
}

static void find_lost(const struct arguments *arguments, const char *option, const struct policy *policy,
                      struct strv *lost)
{
    const struct setting *setting = arguments_setting(arguments, option);
    for (size_t i = 0; setting && i < setting->replaced.count; i++) {
        const char *value = setting->replaced.items[i];
        if (strv_contains(&setting->values, value))
            continue;
        if (text_equal(option, "deny"))
            strv_add_owned(lost, xasprintf("--deny replaces your configured `deny: %s`", value));
        else if (has_lost_denial(value, policy))
            strv_add_owned(lost, xasprintf("--%s replaces %s", option, value));
    }
}

void set_aside_warn(const struct arguments *arguments, struct policy *policy)
{
    AUTO_STRV struct strv lost = {0};
    AUTO_FREE char *own = path_child(directories_config(), "policy.yaml");
    if (arguments_flag(arguments, "policy") && has_lost_denial(own, policy))
        strv_add_owned(&lost, xasprintf("--policy leaves out %s (--overlay would keep it)", own));
    find_lost(arguments, "policy", policy, &lost);
    find_lost(arguments, "overlay", policy, &lost);
    find_lost(arguments, "deny", policy, &lost);
    if (!lost.count)
        return;
    AUTO_FREE char *list = strv_join(&lost, "; ");
    AUTO_FREE char *warning = xasprintf("some of your own denials are set aside: %s", list);
    policy_add_warning(policy, warning);
}
