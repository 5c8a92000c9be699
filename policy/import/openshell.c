/* OpenShell is an allow-list of trees, and of endpoints for given binaries and their descendants. */
#include "policy/import/openshell.h"

#include "policy/import/format.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

struct network {
    struct buf rules, stages[STAGE_COUNT];
    struct strv inspected_hosts;
};

static void network_free(struct network *network)
{
    buf_free(&network->rules);
    for (size_t i = 0; i < STAGE_COUNT; i++)
        buf_free(&network->stages[i]);
    strv_free(&network->inspected_hosts);
}

static int read_trees(const struct yaml_value *list, struct strv *out, struct error *err)
{
    for (size_t i = 0; i < yaml_length(list); i++) {
        AUTO_BUF struct buf glob = {0};
        const char *path = "";
        if (yaml_text(yaml_item(list, i), &path, err) < 0)
            return -1;
        if (*path != '/')
            return yaml_fail(yaml_item(list, i), err, "OpenShell takes only absolute paths, not \"%s\"",
                             path);
        import_escape(path, "", &glob);
        import_add_tree(out, glob.data);
    }
    return 0;
}

static int convert_files(const struct yaml_value *files, struct import *import, struct error *err)
{
    /* OpenShell adds these to every policy, and /tmp for writing. */
    static const char *const baseline[] = {"/usr",     "/lib",  "/etc",        "/app",
                                           "/var/log", "/proc", "/dev/urandom"};
    AUTO_STRV struct strv read_only = {0}, read_write = {0};
    AUTO_BUF struct buf rules = {0};
    bool workspace = !files;
    if (import_lose_others(import, files, YAML_WORDS("include_workdir", "read_only", "read_write"), err) <
            0 ||
        yaml_bool(import_get(files, "include_workdir"), &workspace, err) < 0 ||
        read_trees(import_get(files, "read_only"), &read_only, err) < 0 ||
        read_trees(import_get(files, "read_write"), &read_write, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(baseline); i++)
        import_add_tree(&read_only, baseline[i]);
    if (!strv_contains(&read_only, "/tmp/**"))
        import_add_tree(&read_write, "/tmp");
    if (!files)
        import_add_tree(&read_write, "/dev/null");
    if (workspace)
        import_add_tree(&read_write, "${PROJECT_ROOT}");
    import_add_rule(&rules, &(struct import_rule){"read-write", .paths = &read_write, .decision = "allow"});
    import_add_rule(&rules, &(struct import_rule){"read-only", .paths = &read_only,
                                                  .operations = IMPORT_READING, .decision = "allow"});
    import_section(import, "file_rules", &rules);
    return 0;
}

static int read_binaries(const struct yaml_value *list, struct import *import, struct strv *out,
                         struct error *err)
{
    for (size_t i = 0; i < yaml_length(list); i++) {
        const struct yaml_value *item = yaml_item(list, i), *path = item;
        const char *text = "";
        if (item->type == YAML_MAP) {
            path = yaml_get(item, "path");
            if (import_lose_others(import, item, YAML_WORDS("path"), err) < 0)
                return -1;
        }
        if (!path)
            return yaml_fail(item, err, "a binary has no path");
        if (yaml_text(path, &text, err) < 0)
            return -1;
        if (*text != '/' && !text_after(text, "**")) {
            import_lose(import, item, "the binary %s is no absolute path, so it matches no program", text);
            continue;
        }
        struct buf glob = {0};
        buf_add_str(&glob, *text == '/' ? "" : "/");
        import_escape(text, strchr(text, '*') ? "*?[]{}" : "", &glob);
        strv_add_owned(out, buf_take(&glob));
    }
    return 0;
}

static int read_ports(const struct yaml_value *endpoint, struct strv *out, struct import *import,
                      struct error *err)
{
    /* Where both are given, `ports` is the one that counts. */
    const struct yaml_value *ports = import_get(endpoint, "ports");
    if (yaml_length(ports) == 0)
        ports = import_get(endpoint, "port");
    for (size_t i = 0; i < yaml_length(ports); i++) {
        uint64_t port = 0;
        if (yaml_number(yaml_item(ports, i), UINT16_MAX, &port, err) < 0)
            return -1;
        if (port == 2379 || port == 2380 || port == 6443 || port == 10250 || port == 10255)
            import_lose(import, ports, "port %u stays closed: OpenShell keeps it for Kubernetes",
                        (unsigned)port);
        else if (port > 0)
            strv_add_owned(out, xasprintf("%u", (unsigned)port));
    }
    return 0;
}

/* OpenShell never connects to loopback, link-local or unspecified addresses, even if they are listed. */
static bool is_always_blocked(const char *host)
{
    static const char *const starts[] = {"127.", "169.254.", "0.0.0.0", "::", "fe80:"};
    bool is_address = strchr(host, ':') || !host[strspn(host, "0123456789./")];
    for (size_t i = 0; is_address && i < COUNT_OF(starts); i++)
        if (text_after(host, starts[i]))
            return true;
    return strcasecmp(host, "localhost") == 0;
}

static void endpoint_free(struct openshell_endpoint *endpoint)
{
    strv_free(&endpoint->hosts);
    strv_free(&endpoint->ports);
}

static void add_network_rules(const struct openshell_endpoint *endpoint, const struct strv *addresses,
                              struct buf *out)
{
    static const char *const private[] = {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10",
                                          "fc00::/7"};
    struct import_rule rule = {endpoint->name,
                               .domains = &endpoint->hosts,
                               .cidrs = addresses,
                               .ports = &endpoint->ports,
                               .programs = endpoint->binaries,
                               .flag = "descendants",
                               .decision = "allow"};
    /* A host that is spelled out may have a private address, which here a rule has to name. */
    AUTO_FREE char *name = xasprintf("%s-private", endpoint->name);
    AUTO_STRV struct strv networks = {0};
    for (size_t i = 0; i < COUNT_OF(private); i++)
        strv_add(&networks, private[i]);
    struct import_rule inside = rule;
    inside.name = name;
    inside.cidrs = &networks;
    if (!addresses->count && !strchr(endpoint->hosts.items[0], '*'))
        import_add_rule(out, &inside);
    import_add_rule(out, &rule);
}

static int convert_endpoint(struct openshell_endpoint *endpoint, struct network *network,
                            struct import *import, struct error *err)
{
    static const char *const keys[] = {"host", "port",   "ports", "allowed_ips", "protocol", "enforcement",
                                       "tls",  "access", "rules", "deny_rules",  "path",     NULL};
    const struct yaml_value *map = endpoint->map;
    AUTO_STRV struct strv addresses = {0};
    if (import_lose_others(import, map, keys, err) < 0 ||
        yaml_texts(import_get(map, "host"), &endpoint->hosts, err) < 0 ||
        yaml_texts(import_get(map, "allowed_ips"), &addresses, err) < 0 ||
        read_ports(map, &endpoint->ports, import, err) < 0)
        return -1;
    const char *host = endpoint->hosts.count ? endpoint->hosts.items[0] : "";
    bool open = (*host || addresses.count) && endpoint->ports.count;
    if (!open) {
        import_lose(import, map, "%s lacks a host or a port, and stays closed", endpoint->name);
        return 0;
    }
    open = !is_always_blocked(host);
    for (size_t i = 0; i < addresses.count; i++)
        open &= !is_always_blocked(addresses.items[i]);
    if (!open) {
        import_lose(import, map, "%s stays closed: OpenShell refuses loopback and link-local addresses",
                    endpoint->name);
        return 0;
    }
    if ((openshell_limits_requests(map) || strv_contains(&network->inspected_hosts, host)) &&
        openshell_convert_requests(endpoint, network->stages, &open, import, err) < 0)
        return -1;
    if (open)
        add_network_rules(endpoint, &addresses, &network->rules);
    return 0;
}

static int convert_entry(const struct yaml_value *entry, struct network *network, struct import *import,
                         struct error *err)
{
    const struct yaml_value *endpoints = import_get(entry, "endpoints");
    AUTO_STRV struct strv binaries = {0};
    const char *name = entry->key;
    if (import_lose_others(import, entry, YAML_WORDS("name", "description", "endpoints", "binaries"), err) <
            0 ||
        yaml_text(import_get(entry, "name"), &name, err) < 0 ||
        read_binaries(import_get(entry, "binaries"), import, &binaries, err) < 0)
        return -1;
    if (binaries.count == 0) {
        import_lose(import, entry, "%s names no binaries, so its endpoints stay closed", name);
        return 0;
    }
    for (size_t i = 0; i < yaml_length(endpoints); i++) {
        AUTO_FREE char *numbered = i ? xasprintf("%s-%zu", name, i + 1) : xstrdup(name);
        CLEANUP(endpoint_free)
        struct openshell_endpoint endpoint = {yaml_item(endpoints, i), numbered, .binaries = &binaries};
        if (convert_endpoint(&endpoint, network, import, err) < 0)
            return -1;
    }
    return 0;
}

/* Once http_rules name a host, every program that may reach it needs one. */
static void list_inspected_hosts(const struct yaml_value *entries, struct strv *out)
{
    for (size_t i = 0; i < entries->count; i++) {
        const struct yaml_value *endpoints = import_get(entries->items[i], "endpoints");
        for (size_t j = 0; j < yaml_length(endpoints); j++) {
            const struct yaml_value *endpoint = yaml_item(endpoints, j), *host = import_get(endpoint, "host");
            if (host && openshell_limits_requests(endpoint))
                strv_add_unique(out, host->text);
        }
    }
}

static int convert_network(const struct yaml_value *entries, struct import *import, struct error *err)
{
    CLEANUP(network_free) struct network network = {0};
    AUTO_BUF struct buf requests = {0};
    if (entries->type != YAML_MAP)
        return entries->type == YAML_LIST && !entries->count ? 0
                                                             : yaml_check_keys(entries, YAML_WORDS(""), err);
    list_inspected_hosts(entries, &network.inspected_hosts);
    for (size_t i = 0; i < entries->count; i++)
        if (convert_entry(entries->items[i], &network, import, err) < 0)
            return -1;
    for (size_t i = 0; i < STAGE_COUNT; i++)
        buf_add_str(&requests, buf_str(&network.stages[i]));
    import_section(import, "network_rules", &network.rules);
    import_section(import, "http_rules", &requests);
    return 0;
}

int import_openshell(const struct yaml_value *document, struct import *out, struct error *err)
{
#define WRAPPER_KEYS "version", "kind", "apiVersion", "metadata", "name"
    const struct yaml_value *body = format_openshell_body(document);
    const struct yaml_value *entries = import_get(body, "network_policies"),
                            *process = import_get(body, "process"), *landlock = import_get(body, "landlock");
    buf_add_str(&out->yaml, "exec_needs_read: true\n\ndefaults:\n  read: deny\n  command: allow\n");
    if ((body != document &&
         import_lose_others(out, document, YAML_WORDS(WRAPPER_KEYS, "spec", "policy"), err) < 0) ||
        import_lose_others(
            out, body,
            YAML_WORDS(WRAPPER_KEYS, "filesystem_policy", "network_policies", "landlock", "process"),
            err) < 0 ||
        convert_files(import_get(body, "filesystem_policy"), out, err) < 0)
        return -1;
    if (landlock)
        import_lose(out, landlock,
                    "landlock: it is used where the kernel has it; to insist, run with --require landlock");
    if (process)
        import_lose(out, process, "process: choose the user with --user");
    return entries ? convert_network(entries, out, err) : 0;
}
