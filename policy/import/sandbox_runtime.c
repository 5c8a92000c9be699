/* sandbox-runtime: reads are open and allowRead beats denyRead; writes and the network are closed, and
 * there the deny lists win. */
#include "policy/import/writer.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

static int convert_list(const struct yaml_value *section, const char *key, const char *operations,
                        const char *decision, struct buf *rules, struct error *err)
{
    AUTO_STRV struct strv paths = {0};
    if (import_paths(import_get(section, key), "/**", &paths, err) < 0)
        return -1;
    import_path_rule(rules, key, &paths, operations, decision);
    return 0;
}

static int convert_files(const struct yaml_value *files, struct import *import, struct error *err)
{
    static const char *const keys[] = {"denyRead",  "allowRead",      "allowWrite",
                                       "denyWrite", "allowGitConfig", NULL};
    AUTO_STRV struct strv always_denied = {0};
    AUTO_STRV struct strv devices = {0};
    AUTO_BUF struct buf rules = {0};
    bool git_config = false;
    if (import_lose_others(import, files, keys, err) < 0 ||
        yaml_bool(import_get(files, "allowGitConfig"), &git_config, err) < 0 ||
        convert_list(files, "allowRead", IMPORT_READING, "allow", &rules, err) < 0 ||
        convert_list(files, "denyRead", IMPORT_READING, "deny", &rules, err) < 0)
        return -1;
    strv_add(&always_denied,
             "**/.{bashrc,bash_profile,zshrc,zprofile,profile,gitconfig,gitmodules,ripgreprc,mcp.json}");
    strv_add(&always_denied, "**/.{vscode,idea,claude/commands,claude/agents,git/hooks}/**");
    if (!git_config)
        strv_add(&always_denied, "**/.git/config");
    import_path_rule(&rules, "always-denied", &always_denied, IMPORT_CHANGING, "deny");
    if (convert_list(files, "denyWrite", IMPORT_CHANGING, "deny", &rules, err) < 0 ||
        convert_list(files, "allowWrite", IMPORT_CHANGING, "allow", &rules, err) < 0)
        return -1;
    strv_add(&devices, "/dev/{null,zero,full,tty,ptmx,pts/*}");
    import_path_rule(&rules, "devices", &devices, "write", "allow");
    import_section(import, "file_rules", &rules);
    return 0;
}

/* "*.x.com" is any depth of subdomain there, and one label here. */
static char *domain_glob(const char *host, size_t length)
{
    bool bracketed = length > 2 && host[0] == '[' && host[length - 1] == ']';
    return xasprintf("%s%.*s", text_after(host, "*.") ? "*" : "", (int)length - 2 * bracketed,
                     host + bracketed);
}

/* The ":" before an entry's port, or NULL. */
static const char *port_colon(const char *entry)
{
    const char *colon = strrchr(entry, ':');
    return colon && colon > entry && (colon == strchr(entry, ':') || colon[-1] == ']') ? colon : NULL;
}

static int convert_domains(const struct yaml_value *network, const char *key, const char *decision,
                           struct buf *rules, struct error *err)
{
    AUTO_STRV struct strv entries = {0};
    AUTO_STRV struct strv any_port = {0};
    if (yaml_texts(import_get(network, key), &entries, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i], *colon = port_colon(entry);
        if (!colon) {
            strv_add_owned(&any_port, domain_glob(entry, strlen(entry)));
            continue;
        }
        AUTO_FREE char *name = xasprintf("%s-%zu", key, i + 1);
        AUTO_STRV struct strv host = {0};
        AUTO_STRV struct strv port = {0};
        strv_add_owned(&host, domain_glob(entry, (size_t)(colon - entry)));
        strv_add(&port, colon + 1);
        import_start_rule(rules, name);
        import_add_list(rules, "domains", &host);
        import_add_list(rules, "ports", &port);
        import_end_rule(rules, decision);
    }
    if (any_port.count > 0) {
        import_start_rule(rules, key);
        import_add_list(rules, "domains", &any_port);
        import_end_rule(rules, decision);
    }
    return 0;
}

static int convert_network(const struct yaml_value *network, struct import *import, struct error *err)
{
    static const char *const keys[] = {"allowedDomains",      "deniedDomains",     "allowUnixSockets",
                                       "allowAllUnixSockets", "allowLocalBinding", NULL};
    AUTO_BUF struct buf rules = {0};
    AUTO_BUF struct buf sockets = {0};
    bool binding = true;
    if (import_lose_others(import, network, keys, err) < 0 ||
        yaml_bool(import_get(network, "allowLocalBinding"), &binding, err) < 0 ||
        convert_domains(network, "deniedDomains", "deny", &rules, err) < 0 ||
        convert_domains(network, "allowedDomains", "allow", &rules, err) < 0 ||
        convert_list(network, "allowUnixSockets", NULL, "allow", &sockets, err) < 0)
        return -1;
    if (!binding) {
        import_start_rule(&rules, "no-local-binding");
        buf_add_str(&rules, "    operations: [bind]\n");
        import_end_rule(&rules, "deny");
    }
    import_section(import, "network_rules", &rules);
    import_section(import, "unix_socket_rules", &sockets);
    return 0;
}

int import_sandbox_runtime(const struct yaml_value *settings, struct import *out, struct error *err)
{
    static const char *const keys[] = {"filesystem", "network", "$schema", NULL};
    const struct yaml_value *network = import_get(settings, "network");
    bool all_sockets = false;
    if (import_lose_others(out, settings, keys, err) < 0 ||
        yaml_bool(import_get(network, "allowAllUnixSockets"), &all_sockets, err) < 0)
        return -1;
    buf_printf(&out->yaml, "\ndefaults:\n  command: allow\n%s", all_sockets ? "  unix: allow\n" : "");
    if (convert_files(import_get(settings, "filesystem"), out, err) < 0)
        return -1;
    return convert_network(network, out, err);
}
