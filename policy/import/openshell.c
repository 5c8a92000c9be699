/* OpenShell is an allow-list of trees, and of endpoints for given binaries. */
#include "policy/import/writer.h"

#include "policy/util/alloc.h"

#include <string.h>

static int convert_files(const struct yaml_value *document, struct import *import, struct error *err)
{
    static const char *const keys[] = {"include_workdir", "read_only", "read_write", NULL};
    const struct yaml_value *files = import_get(document, "filesystem_policy");
    AUTO_STRV struct strv read_only = {0};
    AUTO_STRV struct strv read_write = {0};
    AUTO_BUF struct buf rules = {0};
    bool workspace = !files;
    if (import_lose_others(import, files, keys, err) < 0 ||
        yaml_bool(import_get(files, "include_workdir"), &workspace, err) < 0 ||
        import_paths(import_get(files, "read_only"), "/**", &read_only, err) < 0 ||
        import_paths(import_get(files, "read_write"), "/**", &read_write, err) < 0)
        return -1;
    if (!files) {
        import_lose(import, document,
                    "there is no filesystem_policy: the system directories were made "
                    "readable, and the workspace and /tmp writable");
        strv_add(&read_only, "/{usr,bin,sbin,lib,lib64,etc,proc,dev/urandom}/**");
        strv_add(&read_write, "/{tmp,dev/null}/**");
    }
    if (workspace)
        strv_add(&read_write, "${PROJECT_ROOT}/**");
    import_path_rule(&rules, "read-write", &read_write, NULL, "allow");
    import_path_rule(&rules, "read-only", &read_only, IMPORT_READING, "allow");
    import_section(import, "file_rules", &rules);
    return 0;
}

static int read_binaries(const struct yaml_value *list, struct import *import, struct strv *out,
                         struct error *err)
{
    for (size_t i = 0; i < yaml_length(list); i++) {
        const struct yaml_value *item = yaml_item(list, i), *path = item;
        if (item->type == YAML_MAP) {
            path = yaml_get(item, "path");
            if (import_lose_others(import, item, YAML_WORDS("path"), err) < 0)
                return -1;
        }
        if (!path)
            return yaml_fail(item, err, "a binary has no path");
        if (import_paths(path, "", out, err) < 0)
            return -1;
    }
    return 0;
}

static int read_ports(const struct yaml_value *endpoint, struct strv *out, struct error *err)
{
    /* Where both are given, `ports` is the one that counts. */
    const struct yaml_value *ports = import_get(endpoint, "ports");
    if (yaml_length(ports) == 0)
        ports = import_get(endpoint, "port");
    for (size_t i = 0; i < yaml_length(ports); i++) {
        uint64_t port = 0;
        if (yaml_number(yaml_item(ports, i), UINT16_MAX, &port, err) < 0)
            return -1;
        if (port > 0)
            strv_add_owned(out, xasprintf("%u", (unsigned)port));
    }
    return 0;
}

static int convert_endpoint(const struct yaml_value *endpoint, const char *name, const struct strv *binaries,
                            struct import *import, struct buf *rules, struct error *err)
{
    static const char *const keys[] = {"host", "port",   "ports", "allowed_ips", "protocol", "enforcement",
                                       "tls",  "access", "rules", "deny_rules",  NULL};
    static const char *const http_limits[] = {"access", "rules", "deny_rules"};
    AUTO_STRV struct strv hosts = {0};
    AUTO_STRV struct strv addresses = {0};
    AUTO_STRV struct strv ports = {0};
    if (import_lose_others(import, endpoint, keys, err) < 0 ||
        yaml_texts(import_get(endpoint, "host"), &hosts, err) < 0 ||
        yaml_texts(import_get(endpoint, "allowed_ips"), &addresses, err) < 0 ||
        read_ports(endpoint, &ports, err) < 0)
        return -1;
    if (hosts.count + addresses.count == 0 || ports.count == 0) {
        import_lose(import, endpoint, "%s lacks a host or a port, and stays closed", name);
        return 0;
    }
    for (size_t i = 0; i < COUNT_OF(http_limits); i++) {
        const struct yaml_value *limit = import_get(endpoint, http_limits[i]);
        if (limit && strcmp(limit->text, "full") != 0)
            import_lose(import, limit,
                        "%s%s%s is lost: HTTP method and path limits need TLS decryption, so every "
                        "request to %s is allowed",
                        limit->key, limit->text[0] ? ": " : "", limit->text,
                        hosts.count ? hosts.items[0] : addresses.items[0]);
    }
    import_start_rule(rules, name);
    import_add_list(rules, "domains", &hosts);
    import_add_list(rules, "cidrs", &addresses);
    AUTO_FREE char *port_list = strv_join(&ports, ", ");
    buf_printf(rules, "    ports: [%s]\n", port_list);
    import_add_list(rules, "programs", binaries);
    import_end_rule(rules, "allow");
    return 0;
}

static int convert_entry(const struct yaml_value *entry, struct import *import, struct buf *rules,
                         struct error *err)
{
    static const char *const keys[] = {"name", "description", "endpoints", "binaries", NULL};
    const struct yaml_value *endpoints = import_get(entry, "endpoints"),
                            *listed = import_get(entry, "binaries");
    AUTO_STRV struct strv binaries = {0};
    const char *name = entry->key;
    if (import_lose_others(import, entry, keys, err) < 0 ||
        yaml_text(import_get(entry, "name"), &name, err) < 0 ||
        read_binaries(listed, import, &binaries, err) < 0)
        return -1;
    if (binaries.count == 0) {
        import_lose(import, entry, "%s names no binaries, so its endpoints stay closed", name);
        return 0;
    }
    import_lose(import, listed,
                "the binaries of %s reach its endpoints, but their descendants do not; for a "
                "script, add its interpreter to `programs`",
                name);
    for (size_t i = 0; i < yaml_length(endpoints); i++) {
        AUTO_FREE char *numbered = i ? xasprintf("%s-%zu", name, i + 1) : xstrdup(name);
        if (convert_endpoint(yaml_item(endpoints, i), numbered, &binaries, import, rules, err) < 0)
            return -1;
    }
    return 0;
}

int import_openshell(const struct yaml_value *document, struct import *out, struct error *err)
{
    static const char *const keys[] = {
        "version",          "kind",     "apiVersion", "metadata", "name", "filesystem_policy",
        "network_policies", "landlock", "process",    NULL};
    const struct yaml_value *entries = import_get(document, "network_policies");
    const struct yaml_value *process = import_get(document, "process"),
                            *landlock = import_get(document, "landlock");
    AUTO_BUF struct buf rules = {0};
    buf_add_str(&out->yaml, "\ndefaults:\n  read: deny\n  command: allow\n");
    if (import_lose_others(out, document, keys, err) < 0 || convert_files(document, out, err) < 0)
        return -1;
    if (landlock)
        import_lose(out, landlock,
                    "landlock: it is used where the kernel has it; to insist, run with --require landlock");
    if (process)
        import_lose(out, process, "process: choose the user with --user");
    if (entries && entries->type == YAML_TEXT)
        return yaml_check_keys(entries, keys, err);
    for (size_t i = 0; entries && i < entries->count; i++) {
        if (convert_entry(entries->items[i], out, &rules, err) < 0)
            return -1;
    }
    import_section(out, "network_rules", &rules);
    return 0;
}
