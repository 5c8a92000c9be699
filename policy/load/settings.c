/* The parts of a policy document that are not rules. A later layer's value replaces an earlier one's,
 * and lists of names add up. */
#include "policy/import/agentsh.h"
#include "policy/import/format.h"
#include "policy/load/load.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define FOREIGN_SECTIONS                                                                                   \
    "metadata", "registry_rules", "mcp_rules", "package_rules", "process_contexts", "process_identities",  \
        "transparent_commands", "providers", "db_services", "database_rules", "database_connection_rules", \
        "policies"
#define FOREIGN_LIMITS \
    "memory_swap_max_mb", "cpu_quota_percent", "disk_read_bps_max", "disk_write_bps_max", "net_bandwidth_mbps"
#define FOREIGN_AUDIT "include_stdout", "include_stderr", "include_file_content"

void note_unenforced(struct policy *policy, const struct yaml_value *map, const char *section,
                     const char *const *keys)
{
    for (; *keys; keys++) {
        const struct yaml_value *value = yaml_get(map, *keys);
        if (!value)
            continue;
        *ARRAY_PUSH(policy->unenforced, policy->unenforced_count) = (struct unenforced_key){
            .key = xasprintf("%s%s%s", section ?: "", section ? "." : "", *keys),
            .source = xstrdup(value->source),
            .line = value->line,
        };
    }
}

static int read_defaults(struct policy *policy, const struct yaml_value *map, struct error *err)
{
    if (yaml_check_keys(map, default_keys, err) < 0)
        return -1;
    for (size_t slot = 0; slot < DEFAULT_COUNT; slot++) {
        int decision = (int)policy->defaults[slot];
        /* In the order of enum decision. */
        if (yaml_choice(yaml_get(map, default_keys[slot]), YAML_WORDS("allow", "deny", "audit", "approve"),
                        &decision, err) < 0)
            return -1;
        policy->defaults[slot] = (enum decision)decision;
    }
    policy->signal_default_given |= yaml_get(map, "signal") != NULL;
    return 0;
}

static int read_name_globs(const struct yaml_value *list, struct strv *out, struct error *err)
{
    for (size_t i = 0; i < yaml_length(list); i++) {
        const char *text = "";
        AUTO_GLOB struct glob *glob = NULL;
        if (yaml_text(yaml_item(list, i), &text, err) < 0)
            return -1;
        if (glob_compile(text, GLOB_TEXT, &glob, err) < 0)
            return yaml_locate(yaml_item(list, i), err);
        strv_add(out, text);
    }
    return 0;
}

static int read_env_policy(struct policy *policy, const struct yaml_value *map, struct error *err)
{
    struct policy_settings *settings = &policy->settings;
    if (yaml_check_keys(
            map,
            YAML_WORDS("allow", "deny", "pass", "remove_secrets", "max_bytes", "max_keys", "block_iteration"),
            err) < 0 ||
        read_name_globs(yaml_get(map, "allow"), &settings->env_allow, err) < 0 ||
        read_name_globs(yaml_get(map, "deny"), &settings->env_deny, err) < 0 ||
        read_name_globs(yaml_get(map, "pass"), &settings->env_pass, err) < 0 ||
        yaml_bool(yaml_get(map, "remove_secrets"), &settings->env_remove_secrets, err) < 0 ||
        yaml_number(yaml_get(map, "max_bytes"), INT64_MAX, &settings->env_max_bytes, err) < 0 ||
        yaml_number(yaml_get(map, "max_keys"), INT64_MAX, &settings->env_max_keys, err) < 0)
        return -1;
    note_unenforced(policy, map, "env_policy", YAML_WORDS("block_iteration"));
    return 0;
}

void env_inject_set(struct strv *inject, const char *name, const char *value)
{
    char *entry = xasprintf("%s=%s", name, value);
    for (size_t i = 0; i < inject->count; i++) {
        if (strncmp(inject->items[i], entry, strlen(name) + 1) == 0) {
            free(inject->items[i]);
            inject->items[i] = entry;
            return;
        }
    }
    strv_add_owned(inject, entry);
}

static int read_env_inject(struct strv *inject, const struct yaml_value *map, struct error *err)
{
    if (map && map->type != YAML_MAP)
        return yaml_check_keys(map, YAML_WORDS(""), err);
    for (size_t i = 0; map && i < map->count; i++) {
        const struct yaml_value *item = map->items[i];
        AUTO_FREE char *value = NULL;
        if (!item->key[0] || strchr(item->key, '='))
            return yaml_fail(item, err, "\"%s\" cannot be the name of a variable", item->key);
        if (prose_read(item, &value, err) < 0)
            return -1;
        env_inject_set(inject, item->key, value ?: "");
    }
    return 0;
}

static int read_limits(struct policy *policy, const struct yaml_value *map, struct error *err)
{
    struct policy_settings *settings = &policy->settings;
    if (yaml_check_keys(map,
                        YAML_WORDS("max_memory_mb", "pids_max", "command_timeout", "session_timeout",
                                   "idle_timeout", FOREIGN_LIMITS),
                        err) < 0 ||
        yaml_number(yaml_get(map, "max_memory_mb"), INT32_MAX, &settings->max_memory_mb, err) < 0 ||
        yaml_number(yaml_get(map, "pids_max"), INT32_MAX, &settings->pids_max, err) < 0 ||
        yaml_duration(yaml_get(map, "command_timeout"), &settings->command_timeout_ms, err) < 0 ||
        yaml_duration(yaml_get(map, "session_timeout"), &settings->session_timeout_ms, err) < 0 ||
        yaml_duration(yaml_get(map, "idle_timeout"), &settings->idle_timeout_ms, err) < 0)
        return -1;
    note_unenforced(policy, map, "resource_limits", YAML_WORDS(FOREIGN_LIMITS));
    return 0;
}

static int read_audit(struct policy *policy, const struct yaml_value *map, struct error *err)
{
    if (yaml_check_keys(
            map, YAML_WORDS("log_allowed", "retention_days", "log_denied", "log_approved", FOREIGN_AUDIT),
            err) < 0 ||
        yaml_bool(yaml_get(map, "log_allowed"), &policy->settings.log_allowed, err) < 0 ||
        yaml_number(yaml_get(map, "retention_days"), INT32_MAX, &policy->settings.retention_days, err) < 0)
        return -1;
    note_unenforced(policy, map, "audit", YAML_WORDS("log_denied", "log_approved", FOREIGN_AUDIT));
    return 0;
}

static int read_header(struct policy *policy, const struct yaml_value *document, struct error *err)
{
    const struct yaml_value *version = yaml_get(document, "version");
    const char *number = "1";
    if (yaml_text(version, &number, err) < 0)
        return -1;
    if (version && !text_equal(number, "1") && !text_equal(number, "1.0"))
        return yaml_fail(version, err, "unknown version %s: this agenttrace reads version 1", number);
    if (prose_read(yaml_get(document, "name"), &policy->name, err) < 0)
        return -1;
    return prose_read(yaml_get(document, "description"), &policy->description, err);
}

static int check_keys(const struct yaml_value *document, struct error *err)
{
    static const char *const keys[] = {
        "version",           "name",           "description",
        "extends",           "merge",          "defaults",
        "nested_sandboxes",  "debuggers",      "ask",
        "private_home",      "private_tmp",    "exec_needs_read",
        "keep_package_caps", "warning",        "file_rules",
        "command_rules",     "network_rules",  "unix_socket_rules",
        "signal_rules",      "http_rules",     "http_services",
        "secrets",           "env_policy",     "env_inject",
        "resource_limits",   "audit",          "dns_redirects",
        "connect_redirects", FOREIGN_SECTIONS, NULL,
    };
    if (yaml_check_keys(document, keys, err) == 0)
        return 0;
    const struct format *other = format_has_rules(document) ? NULL : format_detect(document);
    if (other)
        return yaml_fail(document, err, "this looks like %s%s", other->name,
                         other->import ? "; convert it with `agenttrace policy import`"
                                       : ", which agenttrace cannot read");
    return -1;
}

#define MAX_DIFFERENCES_SHOWN 3

/* Only for the base of a policy: what is laid over a policy of ours was written for agenttrace. */
static void warn_about_agentsh(struct policy *policy, const struct yaml_value *document)
{
    AUTO_STRV struct strv differences = {0};
    if (policy->layers.count == 0 && !text_after(document->source, "built-in "))
        agentsh_list_differences(document, &differences);
    for (size_t i = 0; i < differences.count && i < MAX_DIFFERENCES_SHOWN; i++)
        policy_add_warning(policy, differences.items[i]);
    if (differences.count == 0)
        return;
    AUTO_FREE char *advice = xasprintf(
        "%s" AGENTSH_ADVICE, differences.count > MAX_DIFFERENCES_SHOWN ? "`policy lint` lists more; " : "");
    policy_add_warning(policy, advice);
}

int settings_read(struct policy *policy, const struct yaml_value *document, struct error *err)
{
    struct policy_settings *settings = &policy->settings;
    int nested = settings->nested_sandboxes, no_debuggers = settings->no_debuggers;
    const char *warning = NULL;
    if (check_keys(document, err) < 0 || read_header(policy, document, err) < 0 ||
        read_defaults(policy, yaml_get(document, "defaults"), err) < 0 ||
        yaml_choice(yaml_get(document, "nested_sandboxes"), YAML_WORDS("deny", "allow"), &nested, err) < 0 ||
        yaml_choice(yaml_get(document, "debuggers"), YAML_WORDS("allow", "deny"), &no_debuggers, err) < 0 ||
        yaml_bool(yaml_get(document, "ask"), &settings->ask, err) < 0 ||
        yaml_bool(yaml_get(document, "private_home"), &settings->private_home, err) < 0 ||
        yaml_bool(yaml_get(document, "private_tmp"), &settings->private_tmp, err) < 0 ||
        yaml_bool(yaml_get(document, "exec_needs_read"), &settings->exec_needs_read, err) < 0 ||
        yaml_bool(yaml_get(document, "keep_package_caps"), &settings->keep_package_caps, err) < 0 ||
        yaml_text(yaml_get(document, "warning"), &warning, err) < 0 ||
        read_env_policy(policy, yaml_get(document, "env_policy"), err) < 0 ||
        http_services_read_settings(policy, yaml_get(document, "http_services"), err) < 0 ||
        secrets_read(policy, yaml_get(document, "secrets"), err) < 0 ||
        read_env_inject(&settings->env_inject, yaml_get(document, "env_inject"), err) < 0 ||
        read_limits(policy, yaml_get(document, "resource_limits"), err) < 0 ||
        read_audit(policy, yaml_get(document, "audit"), err) < 0 || reroutes_read(policy, document, err) < 0)
        return -1;
    settings->nested_sandboxes = nested;
    settings->no_debuggers = no_debuggers;
    warn_about_agentsh(policy, document);
    if (warning)
        policy_add_warning(policy, warning);
    note_unenforced(policy, document, NULL, YAML_WORDS(FOREIGN_SECTIONS));
    return 0;
}
