#include "policy/mandatory.h"

#include "policy/load/load.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

/* What follows the home at the start of an entry, or NULL. */
static const char *after_home(const char *entry)
{
    return text_after(entry, "~") ?: text_after(entry, "${HOME}");
}

/* Why the user could change what the entry means, or NULL. */
static const char *find_leeway(enum field field, const char *entry)
{
    bool is_path = field == FIELD_PATHS || field == FIELD_EXCEPT ||
                   ((field == FIELD_COMMANDS || field == FIELD_PROGRAMS) && strchr(entry, '/'));
    const char *rest = after_home(entry);
    if (field == FIELD_ARGS_PATTERNS)
        return NULL;
    if (rest && field != FIELD_PATHS)
        return "the user can move ~, so only `paths` may use it";
    if (strchr(rest ?: entry, '$'))
        return "the user can set any variable, so write the path in full";
    if (is_path && !rest && entry[0] != '/' && entry[0] != '@' && !text_after(entry, "**"))
        return "the user chooses the workspace, so start with /, ~ or **/";
    return NULL;
}

static int check_rule(const struct rule *rule, const struct yaml_value *map, struct error *err)
{
    if (rule->decision != DECISION_DENY)
        return yaml_fail(map, err, "rule \"%s\": this file can only deny", rule->name);
    if (rule->after)
        return yaml_fail(map, err, "rule \"%s\": `after` would depend on a rule of the user's", rule->name);
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        for (size_t i = 0; i < rule->written[field].count; i++) {
            const char *entry = rule->written[field].items[i], *leeway = find_leeway(field, entry);
            if (leeway)
                return yaml_fail(map, err, "rule \"%s\": %s: %s", rule->name, entry, leeway);
        }
    }
    return 0;
}

static int cover_account_home(struct policy *policy, struct rule *rule, const char *home, struct error *err)
{
    if (!home || text_equal(home, policy_variable(policy, "HOME") ?: ""))
        return 0;
    for (size_t i = 0, count = rule->written[FIELD_PATHS].count; i < count; i++) {
        const char *rest = after_home(rule->written[FIELD_PATHS].items[i]);
        AUTO_BUF struct buf glob = {0};
        glob_escape(home, &glob);
        buf_add_str(&glob, rest ?: "");
        if (rest && rule_add_entry(policy, rule, FIELD_PATHS, glob.data, err) < 0)
            return -1;
    }
    return 0;
}

int policy_add_mandatory(struct policy *policy, const struct yaml_value *document, const char *account_home,
                         struct error *err)
{
    for (enum request_kind kind = 0; kind < RULE_KIND_COUNT; kind++) {
        const struct yaml_value *section = yaml_get(document, rule_section_keys[kind]);
        for (size_t i = 0; i < yaml_length(section); i++) {
            const struct yaml_value *map = yaml_item(section, i);
            AUTO_RULE struct rule *rule = NULL;
            if (rule_read(policy, kind, map, &rule, err) < 0 || check_rule(rule, map, err) < 0)
                return -1;
            if (cover_account_home(policy, rule, account_home, err) < 0)
                return yaml_locate(map, err);
            AUTO_FREE char *name = rule->name;
            rule->name = xasprintf(MANDATORY_PREFIX "%s", name);
            rule_list_insert(&policy->rules[kind], i, TAKE(rule));
        }
    }
    return 0;
}

bool policy_has_mandatory_rules(const struct policy *policy, enum request_kind kind)
{
    return policy->mandatory && policy->mandatory->rules[kind].count > 0;
}

bool rule_is_mandatory(const struct rule *rule)
{
    return rule->decision == DECISION_DENY && text_after(rule->name, MANDATORY_PREFIX);
}

/* Returns how many there are. */
static size_t put_mandatory_first(struct rule_list *list)
{
    size_t top = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct rule *rule = list->items[i];
        if (!rule_is_mandatory(rule))
            continue;
        memmove(list->items + top + 1, list->items + top, (i - top) * sizeof *list->items);
        list->items[top++] = rule;
    }
    return top;
}

/* A redirect's target is not judged again, so it could be the very thing that the administrator denies. */
static int refuse_redirects(const struct policy *policy, enum request_kind kind, struct error *err)
{
    const char *name = NULL;
    for (size_t i = 0; i < policy->rules[kind].count; i++)
        if (policy->rules[kind].items[i]->decision == DECISION_REDIRECT)
            name = policy->rules[kind].items[i]->name;
    if (kind == KIND_NETWORK || kind == KIND_HTTP || kind == KIND_UNIX) {
        name = policy->connect_redirects.count ? policy->connect_redirects.items[0].name : name;
        name = policy->dns_redirects.count ? policy->dns_redirects.items[0].name : name;
    }
    return name ? error_set(err, 0,
                            "the redirect \"%s\" could lead around the %s in the "
                            "administrator's " ADMINISTRATOR_FILE,
                            name, rule_section_keys[kind])
                : 0;
}

int mandatory_gather(struct policy *policy, struct error *err)
{
    for (enum request_kind kind = 0; kind < RULE_KIND_COUNT; kind++) {
        size_t count = put_mandatory_first(&policy->rules[kind]);
        if (count == 0)
            continue;
        if (refuse_redirects(policy, kind, err) < 0)
            return -1;
        if (!policy->mandatory)
            policy->mandatory = policy_new_bare();
        policy->mandatory->rules[kind] = (struct rule_list){policy->rules[kind].items, count};
    }
    for (size_t slot = 0; policy->mandatory && slot < DEFAULT_COUNT; slot++)
        policy->mandatory->defaults[slot] = DECISION_ALLOW;
    return 0;
}

void mandatory_free(struct policy *mandatory)
{
    if (mandatory)
        memset(mandatory->rules, 0, sizeof mandatory->rules);
    policy_free(mandatory);
}
