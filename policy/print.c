/* Writes a merged policy as YAML. Entries appear as they were written, variables included. */
#include "policy/model.h"
#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/yaml.h"

#include <inttypes.h>
#include <string.h>

enum {
    LINE_WIDTH = 100
};

static void print_text(struct buf *out, int indent, const char *key, const char *text)
{
    if (!text)
        return;
    buf_printf(out, "%*s%s: ", indent, "", key);
    yaml_quote(text, out);
    buf_add_char(out, '\n');
}

static void print_number(struct buf *out, int indent, const char *key, uint64_t number)
{
    if (number)
        buf_printf(out, "%*s%s: %" PRIu64 "\n", indent, "", key, number);
}

static void print_flag(struct buf *out, int indent, const char *key, bool set)
{
    if (set)
        buf_printf(out, "%*s%s: true\n", indent, "", key);
}

static void print_duration(struct buf *out, int indent, const char *key, int64_t milliseconds)
{
    static const struct {
        const char *name;
        int64_t size;
    } units[] = {{"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};
    size_t unit = 0;
    while (milliseconds % units[unit].size != 0)
        unit++;
    if (milliseconds)
        buf_printf(out, "%*s%s: %" PRId64 "%s\n", indent, "", key, milliseconds / units[unit].size,
                   units[unit].name);
}

static void print_item(struct buf *out, const char *text)
{
    if (text[0] > '0' && !text[strspn(text, "0123456789")])
        buf_add_str(out, text);
    else
        yaml_quote(text, out);
}

/* On one line if it fits. */
static void print_list(struct buf *out, int indent, const char *key, const struct strv *list)
{
    if (list->count == 0)
        return;
    size_t start = out->length;
    buf_printf(out, "%*s%s: [", indent, "", key);
    for (size_t i = 0; i < list->count; i++) {
        print_item(out, list->items[i]);
        buf_add_str(out, i + 1 < list->count ? ", " : "]\n");
    }
    if (out->length - start <= LINE_WIDTH)
        return;
    buf_truncate(out, start);
    buf_printf(out, "%*s%s:\n", indent, "", key);
    for (size_t i = 0; i < list->count; i++) {
        buf_printf(out, "%*s- ", indent + 2, "");
        print_item(out, list->items[i]);
        buf_add_char(out, '\n');
    }
}

static void print_target(struct buf *out, const struct rule *rule)
{
    bool ranged = rule->target == TARGET_PID_RANGE || rule->min_pid > 0 || rule->max_pid < INT32_MAX;
    if (rule->target == TARGET_ANY && !rule->target_pattern && !ranged)
        return;
    buf_printf(out, "    target:\n      type: %s\n", signal_target_names[rule->target]);
    print_text(out, 6, "pattern", rule->target_pattern);
    if (ranged)
        buf_printf(out, "      min: %" PRIu64 "\n      max: %" PRIu64 "\n", rule->min_pid, rule->max_pid);
}

static void print_redirect(struct buf *out, const struct rule *rule)
{
    const struct redirect *redirect = &rule->redirect;
    if (rule->kind != KIND_COMMAND) {
        print_text(out, 4, "redirect_to", redirect->written);
        print_flag(out, 4, "preserve_tree", redirect->preserve_tree);
    } else if (redirect->written) {
        buf_add_str(out, "    redirect_to:\n");
        print_text(out, 6, "command", redirect->written);
        print_list(out, 6, "args", &redirect->args);
        print_list(out, 6, "args_append", &redirect->args_append);
    }
}

static void print_rule(struct buf *out, const struct rule *rule)
{
    AUTO_BUF struct buf source = {0};
    escape_terminal(&source, rule->source);
    buf_add_str(out, "  - name: ");
    yaml_quote(rule->name, out);
    buf_printf(out, "  # from %s", buf_str(&source));
    if (rule->line)
        buf_printf(out, ":%u", rule->line);
    buf_add_char(out, '\n');
    print_text(out, 4, "description", rule->description);
    for (size_t field = 0; field < FIELD_COUNT; field++)
        print_list(out, 4, rule_field_keys[field], &rule->written[field]);
    if (rule->max_depth != NO_DEPTH_LIMIT)
        buf_printf(out, "    context: {min_depth: %" PRIu64 ", max_depth: %" PRIu64 "}\n", rule->min_depth,
                   rule->max_depth);
    else if (rule->min_depth)
        buf_printf(out, "    context: {min_depth: %" PRIu64 "}\n", rule->min_depth);
    print_flag(out, 4, "descendants", rule->covers_descendants);
    print_target(out, rule);
    print_text(out, 4, "after", rule->after);
    print_text(out, 4, "decision", decision_name(rule->decision));
    print_flag(out, 4, "grant", rule->is_grant);
    print_redirect(out, rule);
    print_text(out, 4, "message", rule->message);
    print_duration(out, 4, "timeout", rule->timeout_ms);
}

static void print_reroutes(struct buf *out, const char *key, const struct reroute_list *list)
{
    if (list->count > 0)
        buf_printf(out, "\n%s:\n", key);
    for (size_t i = 0; i < list->count; i++) {
        const struct reroute *reroute = &list->items[i];
        char address[INET6_ADDRSTRLEN];
        print_text(out, 2, "- name", reroute->name);
        print_text(out, 4, "match", reroute->match);
        if (reroute->dns.address.family)
            print_text(out, 4, "resolve_to", ip_format(&reroute->dns.address, address));
        print_text(out, 4, "redirect_to", reroute->connect.to);
        print_text(out, 4, "redirect_to_unix", reroute->connect.to_unix);
        print_text(out, 4, "message", reroute->connect.message);
        print_text(out, 4, "on_failure", reroute->connect.retry_original ? "retry_original" : NULL);
    }
}

static void print_secrets(struct buf *out, const struct policy *policy)
{
    if (policy->secret_count > 0)
        buf_add_str(out, "\nsecrets:\n");
    for (size_t i = 0; i < policy->secret_count; i++) {
        const struct secret_entry *entry = &policy->secrets[i];
        print_text(out, 2, "- name", entry->name);
        print_list(out, 4, "hosts", &entry->hosts);
        print_text(out, 4, "variable", entry->variable);
        print_text(out, 4, "file", entry->file);
        print_list(out, 4, "command", &entry->command);
        print_text(out, 4, "header", entry->header);
        print_text(out, 4, "user", entry->user);
        print_list(out, 4, "programs", &entry->rule->written[FIELD_PROGRAMS]);
    }
}

/* Prints the body under its key, unless it is empty, and empties it. */
static void flush_section(struct buf *out, const char *key, struct buf *body)
{
    if (body->length > 0)
        buf_printf(out, "\n%s:\n%s", key, body->data);
    buf_truncate(body, 0);
}

static void print_settings(struct buf *out, const struct policy_settings *settings)
{
    AUTO_BUF struct buf body = {0};
    print_flag(&body, 2, "remove_secrets", settings->env_remove_secrets);
    print_list(&body, 2, "allow", &settings->env_allow);
    print_list(&body, 2, "deny", &settings->env_deny);
    print_list(&body, 2, "pass", &settings->env_pass);
    print_number(&body, 2, "max_bytes", settings->env_max_bytes);
    print_number(&body, 2, "max_keys", settings->env_max_keys);
    flush_section(out, "env_policy", &body);

    for (size_t i = 0; i < settings->env_inject.count; i++) {
        const char *entry = settings->env_inject.items[i];
        AUTO_FREE char *name = xstrndup(entry, strcspn(entry, "="));
        AUTO_BUF struct buf key = {0};
        yaml_quote(name, &key);
        print_text(&body, 2, key.data, entry + strlen(name) + 1);
    }
    flush_section(out, "env_inject", &body);

    print_number(&body, 2, "max_memory_mb", settings->max_memory_mb);
    print_number(&body, 2, "pids_max", settings->pids_max);
    print_duration(&body, 2, "command_timeout", settings->command_timeout_ms);
    print_duration(&body, 2, "session_timeout", settings->session_timeout_ms);
    print_duration(&body, 2, "idle_timeout", settings->idle_timeout_ms);
    flush_section(out, "resource_limits", &body);

    buf_add_str(&body, settings->log_allowed ? "" : "  log_allowed: false\n");
    print_number(&body, 2, "retention_days", settings->retention_days);
    flush_section(out, "audit", &body);
}

void policy_print(const struct policy *policy, struct buf *out)
{
    buf_add_str(out, "version: 1\n");
    print_text(out, 0, "name", policy_name(policy));
    print_text(out, 0, "description", policy->description);
    print_text(out, 0, "nested_sandboxes", policy->settings.nested_sandboxes ? "allow" : "deny");
    print_text(out, 0, "debuggers", policy->settings.no_debuggers ? "deny" : NULL);
    print_flag(out, 0, "ask", policy->settings.ask);
    print_flag(out, 0, "private_home", policy->settings.private_home);
    print_flag(out, 0, "private_tmp", policy->settings.private_tmp);
    print_flag(out, 0, "exec_needs_read", policy->settings.exec_needs_read);
    print_flag(out, 0, "keep_package_caps", policy->settings.keep_package_caps);
    buf_add_str(out, "\ndefaults:\n");
    for (size_t slot = 0; slot < DEFAULT_COUNT; slot++) {
        if (slot != DEFAULT_SIGNAL || policy->signal_default_given)
            print_text(out, 2, default_keys[slot], decision_name(policy->defaults[slot]));
    }
    for (size_t kind = 0; kind < RULE_KIND_COUNT; kind++) {
        if (policy->rules[kind].count > 0)
            buf_printf(out, "\n%s:\n", rule_section_keys[kind]);
        for (size_t i = 0; i < policy->rules[kind].count; i++)
            print_rule(out, policy->rules[kind].items[i]);
    }
    print_reroutes(out, "dns_redirects", &policy->dns_redirects);
    print_reroutes(out, "connect_redirects", &policy->connect_redirects);
    print_secrets(out, policy);
    print_settings(out, &policy->settings);
}
