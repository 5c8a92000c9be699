/* Reads one rule from its YAML map. */
#include "policy/load/load.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <sys/stat.h>

#define COMMON_KEYS "name", "description", "decision", "message", "timeout", "programs", "grant", "after"
#define COMMAND_ENV_KEYS "env_allow", "env_deny", "env_max_bytes", "env_max_keys", "env_block_iteration"
#define COMMON_DECISIONS \
    (BIT(DECISION_ALLOW) | BIT(DECISION_DENY) | BIT(DECISION_AUDIT) | BIT(DECISION_APPROVE))

static const struct {
    const char *keys[20];
    const char *unenforced[8];
    uint32_t decisions;
} kinds[RULE_KIND_COUNT] = {
    [KIND_FILE] = {.keys = {COMMON_KEYS, "paths", "except", "operations", "unless", "redirect_to",
                            "preserve_tree"},
                   .decisions = COMMON_DECISIONS | BIT(DECISION_SOFT_DELETE) | BIT(DECISION_REDIRECT)},
    [KIND_COMMAND] = {.keys = {COMMON_KEYS, "commands", "subcommands", "args_patterns", "context",
                               "redirect_to", COMMAND_ENV_KEYS},
                      .unenforced = {COMMAND_ENV_KEYS},
                      .decisions = COMMON_DECISIONS | BIT(DECISION_REDIRECT)},
    [KIND_NETWORK] = {.keys = {COMMON_KEYS, "domains", "cidrs", "ports", "operations", "unless",
                               "descendants"},
                      .decisions = COMMON_DECISIONS},
    [KIND_HTTP] = {.keys = {COMMON_KEYS, "domains", "ports", "methods", "paths", "descendants"},
                   .decisions = COMMON_DECISIONS},
    [KIND_UNIX] = {.keys = {COMMON_KEYS, "paths", "except", "operations", "unless"},
                   .decisions = COMMON_DECISIONS},
    [KIND_SIGNAL] = {.keys = {COMMON_KEYS, "signals", "target", "redirect_to", "fallback"},
                     .unenforced = {"fallback"},
                     .decisions = COMMON_DECISIONS | BIT(DECISION_REDIRECT) | BIT(DECISION_ABSORB)},
};

int prose_read(const struct yaml_value *value, char **out, struct error *err)
{
    const char *text = "";
    if (!value)
        return 0;
    if (value->type != YAML_TEXT && yaml_text(value, &text, err) < 0)
        return -1;
    free(*out);
    *out = value->text[0] ? xstrdup(value->text) : NULL;
    return 0;
}

static int read_lists(struct policy *policy, struct rule *rule, const struct yaml_value *map,
                      struct error *err)
{
    const uint32_t never_empty = BIT(FIELD_PATHS) | BIT(FIELD_COMMANDS) | BIT(FIELD_SUBCOMMANDS) |
                                 BIT(FIELD_SIGNALS) | BIT(FIELD_PROGRAMS) | BIT(FIELD_METHODS);
    const struct yaml_value *empty = NULL;
    for (enum field field = 0; field < FIELD_COUNT; field++) {
        const struct yaml_value *list = yaml_get(map, rule_field_keys[field]);
        if (list && yaml_length(list) == 0 && (never_empty & BIT(field)))
            return yaml_fail(list, err, "%s has an empty value", list->key);
        if (list && yaml_length(list) == 0 && (field == FIELD_DOMAINS || field == FIELD_CIDRS))
            empty = list;
        for (size_t i = 0; i < yaml_length(list); i++) {
            const struct yaml_value *item = yaml_item(list, i);
            const char *text = "";
            if (yaml_text(item, &text, err) < 0)
                return -1;
            if (rule_add_entry(policy, rule, field, text, err) < 0)
                return yaml_locate(item, err);
        }
    }
    /* Generated files hold empty lists, but one that was to say "no host" must not come to mean "any". */
    if (empty && !rule->written[FIELD_DOMAINS].count && !rule->subnet_count && !rule->port_count)
        return yaml_fail(empty, err, "%s has an empty value", empty->key);
    if ((rule->kind == KIND_FILE || rule->kind == KIND_UNIX) && rule->written[FIELD_PATHS].count == 0)
        return yaml_fail(map, err, "rule \"%s\" has no paths", rule->name);
    if (rule->kind == KIND_HTTP && rule->written[FIELD_DOMAINS].count == 0)
        return yaml_fail(map, err, "rule \"%s\" has no domains", rule->name);
    return 0;
}

static int read_depths(struct rule *rule, const struct yaml_value *context, struct error *err)
{
    static const char *const keys[] = {"min_depth", "max_depth", NULL};
    const struct yaml_value *max = yaml_get(context, "max_depth");
    bool unlimited = max && text_equal(max->text, "-1");
    if (yaml_check_keys(context, keys, err) < 0 ||
        yaml_number(yaml_get(context, "min_depth"), NO_DEPTH_LIMIT, &rule->min_depth, err) < 0 ||
        yaml_number(unlimited ? NULL : max, NO_DEPTH_LIMIT, &rule->max_depth, err) < 0)
        return -1;
    return rule->min_depth > rule->max_depth ? yaml_fail(context, err, "min_depth is above max_depth") : 0;
}

static int read_context(struct rule *rule, const struct yaml_value *context, struct error *err)
{
    static const char *const words[] = {"direct", "nested", NULL};
    if (context && context->type == YAML_MAP)
        return read_depths(rule, context, err);
    bool given[2] = {false, false};
    for (size_t i = 0; i < yaml_length(context); i++) {
        int word = 0;
        if (yaml_choice(yaml_item(context, i), words, &word, err) < 0)
            return -1;
        given[word] = true;
    }
    rule->min_depth = given[1] && !given[0];
    rule->max_depth = given[0] && !given[1] ? 0 : NO_DEPTH_LIMIT;
    return 0;
}

static int read_target(struct policy *policy, struct rule *rule, const struct yaml_value *target,
                       struct error *err)
{
    static const char *const keys[] = {"type", "pattern", "min", "max", NULL};
    if (!target)
        return 0;
    const struct yaml_value *type = target->type == YAML_MAP ? yaml_get(target, "type") : target;
    const char *pattern = NULL;
    int index = TARGET_ANY;
    if ((target->type == YAML_MAP && yaml_check_keys(target, keys, err) < 0) ||
        yaml_choice(type, signal_target_names, &index, err) < 0 ||
        yaml_text(yaml_get(target, "pattern"), &pattern, err) < 0 ||
        yaml_number(yaml_get(target, "min"), INT32_MAX, &rule->min_pid, err) < 0 ||
        yaml_number(yaml_get(target, "max"), INT32_MAX, &rule->max_pid, err) < 0)
        return -1;
    rule->target = (enum signal_target)index;
    if (!type)
        return yaml_fail(target, err, "the target has no type");
    if (rule->target == TARGET_PROCESS && !pattern)
        return yaml_fail(target, err, "a target of type process needs a pattern");
    if (rule->target == TARGET_PID_RANGE && !yaml_get(target, "min") && !yaml_get(target, "max"))
        return yaml_fail(target, err, "a target of type pid_range needs min and max");
    if (rule->min_pid > rule->max_pid)
        return yaml_fail(target, err, "min is above max");
    return pattern && rule_set_target_pattern(policy, rule, pattern, err) < 0 ? yaml_locate(target, err) : 0;
}

/* Unlike other lists, these may hold "". */
static int read_words(const struct yaml_value *list, struct strv *out, struct error *err)
{
    for (size_t i = 0; i < yaml_length(list); i++) {
        AUTO_FREE char *word = NULL;
        if (prose_read(yaml_item(list, i), &word, err) < 0)
            return -1;
        strv_add(out, word ?: "");
    }
    return 0;
}

static int compile_redirect(struct policy *policy, struct rule *rule, struct error *err)
{
    struct redirect *redirect = &rule->redirect;
    if (rule->kind == KIND_SIGNAL) {
        uint64_t set = 0;
        if (signals_parse(redirect->written, &set, err) < 0)
            return -1;
        redirect->signal = __builtin_ffsll((long long)set);
        return set & (set - 1) ? error_set(err, 0, "redirect_to needs one signal, not a group") : 0;
    }
    AUTO_FREE char *text = NULL;
    if (variables_expand_one(policy, redirect->written, &text, err) < 0)
        return -1;
    if (rule->kind == KIND_COMMAND && !strchr(text, '/')) {
        redirect->expanded = TAKE(text);
        return 0;
    }
    if (path_complete(policy, text, false, &redirect->expanded, err) < 0)
        return -1;
    struct stat info;
    redirect->is_file = !policy->recorded && stat(redirect->expanded, &info) == 0 && !S_ISDIR(info.st_mode);
    return 0;
}

static int read_redirect(struct policy *policy, struct rule *rule, const struct yaml_value *map,
                         struct error *err)
{
    static const char *const keys[] = {"command", "args", "args_append", "environment", NULL};
    const struct yaml_value *value = yaml_get(map, "redirect_to"), *destination = value;
    if (yaml_bool(yaml_get(map, "preserve_tree"), &rule->redirect.preserve_tree, err) < 0)
        return -1;
    if (rule->decision != DECISION_REDIRECT) {
        note_unenforced(policy, map, decision_name(rule->decision), YAML_WORDS("redirect_to"));
        return 0;
    }
    if (value && value->type == YAML_MAP && rule->kind == KIND_COMMAND) {
        if (yaml_check_keys(value, keys, err) < 0 ||
            read_words(yaml_get(value, "args"), &rule->redirect.args, err) < 0 ||
            read_words(yaml_get(value, "args_append"), &rule->redirect.args_append, err) < 0)
            return -1;
        note_unenforced(policy, value, "redirect_to", YAML_WORDS("environment"));
        destination = yaml_get(value, "command");
    }
    const char *text = "";
    if (!destination)
        return yaml_fail(value ?: map, err, "rule \"%s\" redirects, but has no redirect_to%s", rule->name,
                         value ? ".command" : "");
    if (yaml_text(destination, &text, err) < 0)
        return -1;
    rule->redirect.written = xstrdup(text);
    return compile_redirect(policy, rule, err) < 0 ? yaml_locate(destination, err) : 0;
}

static int read_decision(struct rule *rule, const struct yaml_value *map, struct error *err)
{
    const struct yaml_value *value = yaml_get(map, "decision");
    int decision = DECISION_DENY;
    if (!value)
        return yaml_fail(map, err, "rule \"%s\" has no decision", rule->name);
    if (yaml_choice(value, decision_names, &decision, err) < 0 ||
        yaml_bool(yaml_get(map, "grant"), &rule->is_grant, err) < 0)
        return -1;
    rule->decision = (enum decision)decision;
    if (!(kinds[rule->kind].decisions & BIT(decision)))
        return yaml_fail(value, err, "the decision %s cannot be used in %s", decision_name(rule->decision),
                         rule_section_keys[rule->kind]);
    if (rule->is_grant && !decision_grants(rule->decision))
        return yaml_fail(value, err, "a grant's decision must be allow, audit or soft_delete");
    return 0;
}

int rule_read(struct policy *policy, enum request_kind kind, const struct yaml_value *map, struct rule **out,
              struct error *err)
{
    const char *name = NULL, *after = NULL;
    if (yaml_check_keys(map, kinds[kind].keys, err) < 0 || yaml_text(yaml_get(map, "name"), &name, err) < 0)
        return -1;
    AUTO_RULE struct rule *rule = rule_new(kind, map->source, map->line);
    rule->name = name ? xstrdup(name) : xasprintf("%s:%u", path_basename(map->source), map->line);
    if (read_decision(rule, map, err) < 0 || read_lists(policy, rule, map, err) < 0 ||
        prose_read(yaml_get(map, "description"), &rule->description, err) < 0 ||
        prose_read(yaml_get(map, "message"), &rule->message, err) < 0 ||
        yaml_text(yaml_get(map, "after"), &after, err) < 0 ||
        yaml_bool(yaml_get(map, "descendants"), &rule->covers_descendants, err) < 0 ||
        yaml_duration(yaml_get(map, "timeout"), &rule->timeout_ms, err) < 0 ||
        read_context(rule, yaml_get(map, "context"), err) < 0 ||
        read_target(policy, rule, yaml_get(map, "target"), err) < 0 ||
        read_redirect(policy, rule, map, err) < 0)
        return -1;
    rule->after = after ? xstrdup(after) : NULL;
    rule->dormant = after != NULL;
    note_unenforced(policy, map, rule_section_keys[kind], kinds[kind].unenforced);
    *out = TAKE(rule);
    return 0;
}
