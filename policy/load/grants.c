/* Changes that come from options rather than from a file. Each becomes ordinary rules. */
#include "policy/load/load.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

static char *free_name(const struct policy *policy, enum request_kind kind, const char *stem,
                       const char *suffix)
{
    char *name = xasprintf("%s%s", stem, suffix);
    for (unsigned number = 2; policy_find_rule(policy, kind, name); number++) {
        free(name);
        name = xasprintf("%s%s-%u", stem, suffix, number);
    }
    return name;
}

static struct rule *start_rule(const struct policy *policy, const struct grant *grant, enum request_kind kind,
                               enum decision decision, const char *suffix)
{
    struct rule *rule = rule_new(kind, grant->source ?: "a grant", 0);
    rule->decision = decision;
    rule->is_grant = decision == DECISION_ALLOW;
    rule->name = free_name(policy, kind, grant->name ?: "grant", suffix);
    return rule;
}

/* Takes the rule. */
static void put_first(struct policy *policy, struct rule *rule)
{
    rule_list_insert(&policy->rules[rule->kind], 0, rule);
}

/* The grant's glob; for files, with all that is below it. */
static char *grant_glob(const struct grant *grant, bool tree)
{
    struct buf glob = {0};
    if (grant->literal)
        glob_escape(grant->pattern, &glob);
    else
        buf_add_str(&glob, grant->pattern);
    while (tree && text_ends_with(buf_str(&glob), "/"))
        buf_truncate(&glob, glob.length - 1);
    if (tree && !text_ends_with(buf_str(&glob), "/**"))
        buf_add_str(&glob, "/**");
    return buf_take(&glob);
}

static int add_path_rule(struct policy *policy, const struct grant *grant, enum request_kind kind,
                         enum decision decision, const char *const *operations, struct error *err)
{
    AUTO_FREE char *glob = grant_glob(grant, grant->kind != GRANT_SOCKET);
    AUTO_RULE struct rule *rule = start_rule(policy, grant, kind, decision, "");
    if (rule_add_entry(policy, rule, FIELD_PATHS, glob, err) < 0)
        return -1;
    for (; operations && *operations; operations++) {
        if (rule_add_entry(policy, rule, FIELD_OPERATIONS, *operations, err) < 0)
            return -1;
    }
    put_first(policy, TAKE(rule));
    return 0;
}

static bool covers_one(const struct pattern_list *outer, const struct pattern_list *inner)
{
    for (size_t i = 0; i < inner->count; i++) {
        if (pattern_list_covers(outer, &inner->items[i].pattern))
            return true;
    }
    return false;
}

static bool grants_writes(const struct rule *rule)
{
    return decision_grants(rule->decision) && (rule->operations & BIT(OP_WRITE));
}

/* Whether a glob, such as one for a file name at any depth, picks out some names in one of the trees. */
static bool reaches_into(const struct pattern_list *globs, const struct pattern_list *trees)
{
    for (size_t i = 0; i < trees->count; i++) {
        const struct pattern *tree = &trees->items[i].pattern;
        AUTO_FREE char *directory = outlook_directory(tree->prefix);
        for (size_t j = 0; tree->is_tree && j < globs->count; j++) {
            struct outlook outlook;
            pattern_outlook(&globs->items[j].pattern, directory, &outlook);
            if (outlook.reach == REACH_SOME)
                return true;
        }
    }
    return false;
}

/* The more specific path wins: a writable tree further down, such as the workspace, stays writable. */
static int spare_inner_trees(struct policy *policy, struct rule *guard, const struct rule *other,
                             struct error *err)
{
    for (size_t i = 0; i < other->subjects.count; i++) {
        const struct pattern *pattern = &other->subjects.items[i].pattern;
        struct pattern_list inner = {&other->subjects.items[i], 1};
        if (!pattern->is_tree || !pattern_list_covers(&guard->subjects, pattern) ||
            covers_one(&inner, &guard->subjects))
            continue;
        AUTO_FREE char *glob = grant_glob(&(struct grant){.pattern = pattern->prefix, .literal = true}, true);
        if (rule_add_entry(policy, guard, FIELD_EXCEPT, glob, err) < 0)
            return -1;
    }
    return 0;
}

static int add_write_guard(struct policy *policy, const struct grant *grant, struct error *err)
{
    AUTO_FREE char *glob = grant_glob(grant, true);
    AUTO_RULE struct rule *guard = start_rule(policy, grant, KIND_FILE, DECISION_DENY, "-no-write");
    guard->message = xstrdup("{{.Path}} was granted read-only");
    if (rule_add_entry(policy, guard, FIELD_PATHS, glob, err) < 0)
        return -1;
    bool writable = policy->defaults[DEFAULT_WRITE] != DECISION_DENY;
    for (size_t i = 0; i < policy->rules[KIND_FILE].count; i++) {
        const struct rule *other = policy->rules[KIND_FILE].items[i];
        if (!grants_writes(other))
            continue;
        writable |= covers_one(&other->subjects, &guard->subjects) ||
                    reaches_into(&guard->subjects, &other->subjects);
        if (spare_inner_trees(policy, guard, other, err) < 0)
            return -1;
    }
    if (!writable)
        return 0;
    for (enum operation operation = OP_WRITE; operation <= OP_MKNOD; operation++) {
        if (rule_add_entry(policy, guard, FIELD_OPERATIONS, operation_name(operation), err) < 0)
            return -1;
    }
    put_first(policy, TAKE(guard));
    return 0;
}

static int add_network_rule(struct policy *policy, const struct grant *grant, struct error *err)
{
    AUTO_RULE struct rule *rule = start_rule(policy, grant, KIND_NETWORK, DECISION_ALLOW, "");
    AUTO_FREE char *subdomains = xasprintf("**.%s", grant->pattern);
    if (rule_add_entry(policy, rule, grant->kind == GRANT_ADDRESS ? FIELD_CIDRS : FIELD_DOMAINS,
                       grant->pattern, err) < 0 ||
        (grant->kind == GRANT_DOMAIN && rule_add_entry(policy, rule, FIELD_DOMAINS, subdomains, err) < 0))
        return -1;
    for (size_t i = 0; i < grant->port_count; i++) {
        AUTO_FREE char *port = xasprintf("%u", grant->ports[i]);
        if (rule_add_entry(policy, rule, FIELD_PORTS, port, err) < 0)
            return -1;
    }
    put_first(policy, TAKE(rule));
    return 0;
}

static int add_grant(struct policy *policy, const struct grant *grant, struct error *err)
{
    static const char *const reading[] = {"read", "list", NULL};
    static const char *const reaching[] = {"connect", "sendto", NULL};
    if (!grant->pattern[0])
        return error_set(err, 0, "the value is empty");
    switch (grant->kind) {
    case GRANT_READ:
    case GRANT_READ_ONLY:
        if (add_path_rule(policy, grant, KIND_FILE, DECISION_ALLOW, reading, err) < 0)
            return -1;
        return grant->kind == GRANT_READ_ONLY ? add_write_guard(policy, grant, err) : 0;
    case GRANT_WRITE:
        return add_path_rule(policy, grant, KIND_FILE, DECISION_ALLOW, NULL, err);
    case GRANT_DENY:
        if (add_path_rule(policy, grant, KIND_FILE, DECISION_DENY, NULL, err) < 0)
            return -1;
        return add_path_rule(policy, grant, KIND_UNIX, DECISION_DENY, NULL, err);
    case GRANT_SOCKET:
        return add_path_rule(policy, grant, KIND_UNIX, DECISION_ALLOW, reaching, err);
    default:
        return add_network_rule(policy, grant, err);
    }
}

int policy_grant(struct policy *policy, const struct grant *grant, struct error *err)
{
    return add_grant(policy, grant, err) < 0 ? error_prefix(err, "%s", grant->source ?: "a grant") : 0;
}

int policy_add_granting(struct policy *policy, const char *source, const char *text, struct error *err)
{
    AUTO_YAML struct yaml_file *file = NULL;
    const struct yaml_value *document = NULL;
    if (yaml_parse(source, text, strlen(text), &file, err) < 0 || yaml_root(file, &document, err) < 0 ||
        yaml_check_keys(document, rule_section_keys, err) < 0)
        return -1;
    for (enum request_kind kind = 0; kind < RULE_KIND_COUNT; kind++) {
        const struct yaml_value *section = yaml_get(document, rule_section_keys[kind]);
        for (size_t i = 0; i < yaml_length(section); i++) {
            AUTO_RULE struct rule *rule = NULL;
            if (rule_read(policy, kind, yaml_item(section, i), &rule, err) < 0)
                return -1;
            if (!rule->is_grant)
                return yaml_fail(section, err, "the rule %s is no grant", rule->name);
            AUTO_FREE char *written = rule->name;
            rule->name = free_name(policy, kind, written, "");
            put_first(policy, TAKE(rule));
        }
    }
    return 0;
}

/* Leaves the rule only what it says about binding. Returns whether that is anything. */
static bool strip_outgoing(struct rule *rule)
{
    rule->operations &= ~OUTGOING_OPERATIONS;
    strv_free(&rule->written[FIELD_OPERATIONS]);
    strv_add(&rule->written[FIELD_OPERATIONS], "bind");
    return rule->operations != 0;
}

void policy_set_network(struct policy *policy, enum network_mode mode)
{
    struct rule_list *list = &policy->rules[KIND_NETWORK];
    size_t kept = 0;
    policy->defaults[DEFAULT_NETWORK] = mode == NETWORK_OPEN ? DECISION_ALLOW : DECISION_DENY;
    for (size_t i = 0; i < list->count; i++) {
        struct rule *rule = list->items[i];
        /* An allow-list means nothing beside a rule that allows every host. */
        bool opens_all = decision_grants(rule->decision) && rule_fits_any_host(rule);
        bool closed = mode == NETWORK_NONE || (mode == NETWORK_ALLOW && opens_all);
        if (closed && rule_lets_out(rule) && !strip_outgoing(rule))
            rule_free(rule);
        else
            list->items[kept++] = rule;
    }
    list->count = kept;
    if (mode == NETWORK_NONE) {
        variables_set(policy, POLICY_OFFLINE_VARIABLE, "1");
        strv_add_unique(&policy->used_variables, POLICY_OFFLINE_VARIABLE);
    }
}

void policy_allow_nested_sandboxes(struct policy *policy)
{
    policy->settings.nested_sandboxes = true;
}

void policy_ask_by_default(struct policy *policy)
{
    policy->settings.ask = true;
}
