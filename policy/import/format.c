#include "policy/import/format.h"

#include "policy/import/writer.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <strings.h>

static bool has_any(const struct yaml_value *map, const char *const *keys)
{
    while (*keys && !yaml_get(map, *keys))
        keys++;
    return *keys;
}
#define HAS_ANY(map, ...) has_any(map, YAML_WORDS(__VA_ARGS__))

static bool mentions(const struct yaml_value *map, const char *key, const char *word)
{
    const struct yaml_value *value = yaml_get(map, key);
    return value && strstr(value->text, word);
}

static bool has_entry(const struct yaml_value *map, const char *key, const char *prefix)
{
    const struct yaml_value *list = yaml_get(map, key);
    for (size_t i = 0; i < yaml_length(list); i++)
        if (text_after(yaml_item(list, i)->text, prefix))
            return true;
    return false;
}

bool format_has_rules(const struct yaml_value *document)
{
    return HAS_ANY(document, "file_rules", "command_rules", "network_rules", "unix_socket_rules",
                   "signal_rules", "http_rules", "http_services", "env_policy");
}

bool format_is_agentsh(const struct yaml_value *document)
{
    return yaml_get(document, "version") && yaml_get(document, "name") && format_has_rules(document) &&
           !HAS_ANY(document, "extends", "merge", "defaults", "nested_sandboxes", "debuggers", "ask",
                    "private_home", "private_tmp", "exec_needs_read", "keep_package_caps", "warning",
                    "http_rules", "secrets") &&
           !HAS_ANY(yaml_get(document, "env_policy"), "remove_secrets", "pass");
}

static bool has_openshell_keys(const struct yaml_value *map)
{
    return HAS_ANY(map, "filesystem_policy", "network_policies", "landlock");
}

const struct yaml_value *format_openshell_body(const struct yaml_value *document)
{
    const struct yaml_value *kind = yaml_get(document, "kind");
    if (kind && strcasecmp(kind->text, "policy") != 0)
        return NULL;
    const struct yaml_value *inner = kind ? yaml_get(document, "spec") ?: yaml_get(document, "policy") : NULL;
    return has_openshell_keys(inner) ? inner : has_openshell_keys(document) ? document : NULL;
}

static bool is_openshell(const struct yaml_value *document)
{
    return format_openshell_body(document);
}

static bool is_nono(const struct yaml_value *document)
{
    return mentions(document, "$schema", "nono") || yaml_get(yaml_get(document, "workdir"), "access") ||
           (yaml_get(yaml_get(document, "meta"), "name") &&
            HAS_ANY(document, "filesystem", "network", "security", "extends")) ||
           HAS_ANY(yaml_get(document, "filesystem"), "allow", "read", "read_file", "allow_file") ||
           yaml_get(yaml_get(document, "network"), "allow_domain");
}

/* Fence took over sandbox-runtime's keys, and added limits on commands, and templates. */
static bool is_fence(const struct yaml_value *document)
{
    return mentions(document, "$schema", "fence") ||
           (HAS_ANY(document, "command", "ssh", "extends") && HAS_ANY(document, "filesystem", "network"));
}

static bool is_cursor(const struct yaml_value *document)
{
    const struct yaml_value *permissions = yaml_get(document, "permissions");
    return HAS_ANY(document, "additionalReadwritePaths", "additionalReadonlyPaths", "networkPolicy") ||
           has_entry(permissions, "allow", "Shell(") || has_entry(permissions, "deny", "Shell(");
}

static bool is_opencode(const struct yaml_value *document)
{
    return mentions(document, "$schema", "opencode") || yaml_get(document, "permission");
}

static bool is_docker_kit(const struct yaml_value *document)
{
    return yaml_get(document, "schemaVersion") && yaml_get(document, "kind");
}

static bool is_seccomp(const struct yaml_value *document)
{
    return mentions(document, "defaultAction", "SCMP_ACT_");
}

static bool is_kubernetes(const struct yaml_value *document)
{
    return yaml_get(document, "apiVersion") && yaml_get(document, "kind");
}

static bool is_claude_code(const struct yaml_value *document)
{
    const struct yaml_value *sandbox = yaml_get(document, "sandbox");
    return mentions(document, "$schema", "claude-code-settings") ||
           HAS_ANY(yaml_get(document, "permissions"), "allow", "deny", "ask", "defaultMode",
                   "additionalDirectories") ||
           HAS_ANY(sandbox, "enabled", "filesystem", "network", "credentials", "excludedCommands");
}

static bool is_sandbox_runtime(const struct yaml_value *document)
{
    const struct yaml_value *files = yaml_get(document, "filesystem");
    return HAS_ANY(files, "denyRead", "allowRead", "allowWrite", "denyWrite", "allowGitConfig", "disabled") ||
           HAS_ANY(yaml_get(document, "network"), "allowedDomains", "deniedDomains", "allowUnixSockets",
                   "allowAllUnixSockets", "allowLocalBinding") ||
           HAS_ANY(yaml_get(document, "credentials"), "files", "envVars");
}

/* A look-alike comes before the format that it could be taken for. */
static const struct format formats[] = {
    {"an agentsh policy", format_is_agentsh, import_agentsh},
    {"an OpenShell policy", is_openshell, import_openshell},
    {"a nono profile", is_nono, NULL},
    {"Fence settings", is_fence, NULL},
    {"Cursor settings", is_cursor, NULL},
    {"opencode settings", is_opencode, NULL},
    {"a Docker Sandboxes kit", is_docker_kit, NULL},
    {"a seccomp profile", is_seccomp, NULL},
    {"a Kubernetes object", is_kubernetes, NULL},
    {"Claude Code settings", is_claude_code, import_claude_code},
    {"sandbox-runtime settings", is_sandbox_runtime, import_sandbox_runtime},
};

const struct format *format_detect(const struct yaml_value *document)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].fits(document))
            return &formats[i];
    return NULL;
}
