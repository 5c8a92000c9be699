#include "policy/rule.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <assert.h>

const char *const rule_section_keys[] = {
    "file_rules", "command_rules", "network_rules", "unix_socket_rules", "signal_rules", "", "", "http_rules",
    NULL};
static_assert(COUNT_OF(rule_section_keys) == RULE_KIND_COUNT + 1, "every kind has a section");

const char *const rule_field_keys[] = {"paths",      "except",   "commands", "subcommands", "args_patterns",
                                       "domains",    "cidrs",    "ports",    "methods",     "signals",
                                       "operations", "programs", "unless",   NULL};
static_assert(COUNT_OF(rule_field_keys) == FIELD_COUNT + 1, "every field has a key");

const char *const signal_target_names[] = {"any",     "self",      "children", "descendants", "siblings",
                                           "session", "parent",    "external", "system",      "user",
                                           "process", "pid_range", NULL};
static_assert(COUNT_OF(signal_target_names) == TARGET_PID_RANGE + 2, "every target has a name");

const char *const decision_names[] = {"allow",       "deny",     "audit",  "approve",
                                      "soft_delete", "redirect", "absorb", NULL};
static_assert(COUNT_OF(decision_names) == DECISION_COUNT + 1, "every decision has a name");

const char *decision_name(enum decision decision)
{
    return decision < DECISION_COUNT ? decision_names[decision] : "unknown";
}

struct rule *rule_new(enum request_kind kind, const char *source, unsigned line)
{
    static const uint32_t operations[RULE_KIND_COUNT] = {
        [KIND_FILE] = FILE_OPERATIONS,        [KIND_COMMAND] = UINT32_MAX,
        [KIND_NETWORK] = OUTGOING_OPERATIONS, [KIND_UNIX] = OUTGOING_OPERATIONS | SERVING_OPERATIONS,
        [KIND_SIGNAL] = UINT32_MAX,           [KIND_HTTP] = UINT32_MAX,
    };
    struct rule *rule = xmalloc(sizeof *rule);
    *rule = (struct rule){
        .kind = kind,
        .source = xstrdup(source),
        .line = line,
        .operations = operations[kind],
        .max_depth = NO_DEPTH_LIMIT,
        .signals = UINT64_MAX,
        .max_pid = INT32_MAX,
    };
    return rule;
}

static void pattern_list_free(struct pattern_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        pattern_free(&list->items[i].pattern);
    free(list->items);
}

void rule_free(struct rule *rule)
{
    if (!rule)
        return;
    for (size_t field = 0; field < FIELD_COUNT; field++)
        strv_free(&rule->written[field]);
    for (size_t i = 0; i < rule->argument_count; i++)
        regex_free(rule->arguments[i]);
    pattern_list_free(&rule->subjects);
    pattern_list_free(&rule->exceptions);
    pattern_list_free(&rule->programs);
    pattern_list_free(&rule->url_paths);
    strv_free(&rule->redirect.args);
    strv_free(&rule->redirect.args_append);
    void *owned[] = {rule->name,           rule->description,      rule->message,           rule->after,
                     rule->source,         rule->arguments,        rule->subnets,           rule->ports,
                     rule->target_pattern, rule->redirect.written, rule->redirect.expanded, rule};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
}

struct rule_info rule_describe(const struct rule *rule)
{
    return (struct rule_info){rule->name,
                              rule->kind,
                              rule->decision,
                              rule->description,
                              rule->source,
                              rule->line,
                              rule->written[FIELD_PROGRAMS].count > 0,
                              rule->after,
                              rule->is_grant};
}

bool pattern_list_match(const struct pattern_list *list, const char *text)
{
    if (!text || list->count == 0)
        return false;
    const char *name = path_basename(text);
    for (size_t i = 0; i < list->count; i++) {
        const struct pattern *pattern = &list->items[i].pattern;
        const char *subject = pattern->separator ? text : name;
        if ((!pattern->prefix[0] || pattern->prefix[0] == subject[0]) && pattern_match(pattern, subject))
            return true;
    }
    return false;
}

bool pattern_list_covers(const struct pattern_list *outer, const struct pattern *inner)
{
    for (size_t i = 0; i < outer->count; i++) {
        const struct pattern *pattern = &outer->items[i].pattern;
        bool covers =
            pattern->separator == inner->separator
                ? pattern_covers(pattern, inner)
                : !pattern->separator &&
                      (pattern_match(pattern, "") ||
                       (!inner->token_count && pattern_match(pattern, path_basename(inner->prefix))));
        if (covers)
            return true;
    }
    return false;
}

bool rule_fits_program(const struct rule *rule, const char *program)
{
    return rule->written[FIELD_PROGRAMS].count == 0 || pattern_list_match(&rule->programs, program);
}

bool rule_fits_port(const struct rule *rule, uint16_t port)
{
    for (size_t i = 0; i < rule->port_count; i++) {
        if (port >= rule->ports[i].low && port <= rule->ports[i].high)
            return true;
    }
    return rule->port_count == 0;
}

static bool fits_ancestor(const struct rule *rule, const char *ancestors)
{
    for (const char *line = ancestors; line && *line; line = strchr(line, '\n') + 1) {
        AUTO_FREE char *program = xstrndup(line, strcspn(line, "\n"));
        if (pattern_list_match(&rule->programs, program))
            return true;
    }
    return false;
}

bool rule_names_caller(const struct rule *rule, const struct request *request)
{
    return rule_fits_program(rule, request->program) ||
           (rule->covers_descendants && fits_ancestor(rule, request->ancestors));
}

bool rule_fits_caller(const struct rule *rule, const struct request *request)
{
    return !rule->dormant && (rule->operations & BIT(request->operation)) &&
           !(rule->unless & request->facts) && rule_names_caller(rule, request);
}

bool rule_lets_out(const struct rule *rule)
{
    return rule->kind == KIND_NETWORK && rule->decision != DECISION_DENY &&
           (rule->operations & OUTGOING_OPERATIONS);
}

bool rule_fits_any_host(const struct rule *rule)
{
    bool any_name = rule->written[FIELD_DOMAINS].count == 0, any_address = rule->subnet_count == 0;
    for (size_t i = 0; i < rule->subjects.count; i++)
        any_name |= pattern_match(&rule->subjects.items[i].pattern, "");
    for (size_t i = 0; i < rule->subnet_count; i++)
        any_address |= rule->subnets[i].bits == 0;
    return any_name && any_address;
}
