/* Writes the policy for a sandbox. In srt the narrowest of denyRead, allowRead and allowWrite decides, which
 * is how our grants work, and denyWrite beats them all. */
#include "policy/import/sandbox.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define STARTUP_FILES ".{bashrc,bash_profile,zshrc,zprofile,profile,gitconfig,gitmodules,ripgreprc,mcp.json}"
#define STARTUP_DIRECTORIES ".{vscode,idea,claude/commands,claude/agents}/**"

/* srt protects these in the working directory, and those that exist a few levels below it. */
static void add_always_denied(const struct sandbox *sandbox, struct buf *rules)
{
    const char *in_git = sandbox->git_config_open ? "hooks/**" : "{hooks/**,config}";
    AUTO_STRV struct strv whole = {0}, existing = {0}, spared = {0};
    AUTO_BUF struct buf below = {0};
    strv_add(&whole, "./" STARTUP_FILES);
    strv_add(&whole, "./" STARTUP_DIRECTORIES);
    strv_add_owned(&whole, xasprintf("${DOT_GIT[@]}/%s", in_git));
    strv_add(&existing, "./.git"); /* a file, in a linked worktree */
    strv_add(&spared, "./**/node_modules/**");
    for (uint64_t depth = 2; depth <= sandbox->search_depth; depth++) {
        buf_add_str(&below, "*/");
        strv_add_owned(&existing, xasprintf("./%s" STARTUP_FILES, below.data));
        if (depth == sandbox->search_depth)
            break;
        strv_add_owned(&whole, xasprintf("./%s" STARTUP_DIRECTORIES, below.data));
        strv_add_owned(&whole, xasprintf("./%s.git/%s", below.data, in_git));
    }
    import_add_rule(rules, &(struct import_rule){"always-denied", .paths = &whole, .except = &spared,
                                                 .operations = IMPORT_CHANGING, .decision = "deny"});
    import_add_rule(rules, &(struct import_rule){"always-kept", .paths = &existing, .except = &spared,
                                                 .operations = "write, delete", .decision = "deny"});
}

static void write_files(const struct sandbox *sandbox, struct import *import)
{
    AUTO_BUF struct buf rules = {0};
    buf_add_str(&rules, buf_str(&sandbox->file_rules));
    if (!sandbox->writes_open)
        add_always_denied(sandbox, &rules);
    const struct import_rule listed[] = {
        {"hidden", .paths = &sandbox->hidden, .decision = "deny"},
        {"denyWrite", .paths = &sandbox->deny_write, .operations = IMPORT_CHANGING, .decision = "deny"},
        {"ask-to-read", .paths = &sandbox->ask_read, .operations = IMPORT_READING, .decision = "approve"},
        {"ask-to-edit", .paths = &sandbox->ask_write, .operations = IMPORT_CHANGING, .decision = "approve"},
        {"allowWrite", .paths = &sandbox->allow_write, .flag = "grant", .decision = "allow"},
        {"allowRead", .paths = &sandbox->allow_read, .operations = IMPORT_READING, .flag = "grant",
         .decision = "allow"},
    };
    /* Whatever the lists say, srt mounts a /dev with only these. */
    buf_add_str(
        &rules,
        "  - name: devices\n"
        "    paths: [\"/dev/{null,zero,full,random,urandom,tty,ptmx,pts/*}\"]\n"
        "    operations: [read, write]\n    decision: allow\n"
        "  - {name: shared-memory, paths: [\"/dev/shm/**\"], decision: allow}\n"
        "  - {name: other-devices, paths: [\"/dev/*/**\"], except: [/dev, /dev/pts], decision: deny}\n");
    buf_add_str(&rules, sandbox->late_file_rules ?: "");
    for (size_t i = 0; i < COUNT_OF(listed); i++)
        import_add_rule(&rules, &listed[i]);
    buf_add_str(&rules, "  - {name: temporary, paths: [\"/tmp/claude/**\"], grant: true, decision: allow}\n");
    if (strv_contains(&sandbox->deny_read, "/**"))
        buf_add_str(&rules, "  - {name: kernel, paths: [\"/{proc,sys}/**\"], operations: [" IMPORT_READING
                            "], grant: true, decision: allow}\n");
    import_add_rule(&rules,
                    &(struct import_rule){"denyRead", .paths = &sandbox->deny_read, .decision = "deny"});
    buf_add_str(&rules, "  - {name: logs, paths: [\"~/.{npm/_logs,claude/debug}/**\"], decision: allow}\n");
    import_section(import, "file_rules", &rules);
}

/* The ":" before an entry's port, or NULL. */
static const char *port_colon(const char *entry)
{
    const char *colon = strrchr(entry, ':');
    return colon && colon > entry && (colon == strchr(entry, ':') || colon[-1] == ']') ? colon : NULL;
}

/* A leading "*." is any depth of subdomain there, and one label here. */
static char *domain_glob(const char *host, size_t length)
{
    bool bracketed = length > 2 && host[0] == '[' && host[length - 1] == ']';
    return xasprintf("%s%.*s", host[0] == '*' && length > 1 && host[1] != '*' ? "*" : "",
                     (int)length - 2 * bracketed, host + bracketed);
}

static void add_hosts(const struct strv *entries, const char *key, const char *decision, struct buf *rules)
{
    /* The lists are about the world outside the sandbox, and not about its own servers. */
    const char *unless = text_equal(decision, "allow") ? NULL : "own_peer";
    AUTO_STRV struct strv any_port = {0};
    for (size_t i = 0; i < entries->count; i++) {
        const char *entry = entries->items[i], *colon = port_colon(entry);
        if (!colon) {
            strv_add_owned(&any_port, domain_glob(entry, strlen(entry)));
            continue;
        }
        AUTO_FREE char *name = xasprintf("%s-%zu", key, i + 1);
        AUTO_STRV struct strv host = {0}, port = {0};
        strv_add_owned(&host, domain_glob(entry, (size_t)(colon - entry)));
        strv_add(&port, colon + 1);
        import_add_rule(rules, &(struct import_rule){name, .domains = &host, .ports = &port, .unless = unless,
                                                     .decision = decision});
    }
    import_add_rule(rules,
                    &(struct import_rule){key, .domains = &any_port, .unless = unless, .decision = decision});
}

static void write_network(const struct sandbox *sandbox, struct import *import)
{
    AUTO_BUF struct buf rules = {0};
    import_add_rule(&rules,
                    &(struct import_rule){"deniedResolvedAddresses", .cidrs = &sandbox->denied_addresses,
                                          .unless = "own_peer", .decision = "deny"});
    /* The other addresses that srt refuses are internal ones, which a listed name cannot lead to here. */
    if (sandbox->allowed_hosts.count)
        buf_add_str(&rules,
                    "  - {name: cloud-metadata, cidrs: [168.63.129.16, 192.0.0.192], decision: deny}\n");
    add_hosts(&sandbox->denied_hosts, "deniedDomains", "deny", &rules);
    add_hosts(&sandbox->asked_hosts, "ask-to-fetch", "approve", &rules);
    add_hosts(&sandbox->allowed_hosts, "allowedDomains", "allow", &rules);
    if (!sandbox->binding_open)
        buf_add_str(
            &rules,
            "  - {name: loopback-servers, cidrs: [127.0.0.0/8, \"::1\"], operations: [bind], decision: "
            "allow}\n"
            "  - name: other-servers\n    operations: [bind]\n    decision: deny\n"
            "    message: other machines could reach this server; bind it to 127.0.0.1\n");
    import_section(import, "network_rules", &rules);
    /* Abstract sockets belong to a network namespace, and srt makes a new one. */
    if (sandbox->sockets_open)
        buf_add_str(&import->yaml,
                    "\nunix_socket_rules:\n  - name: abstract-sockets\n    paths: [\"@**\"]\n"
                    "    operations: [connect, sendto]\n    unless: own_peer\n    decision: deny\n");
}

static void list_differences(const struct sandbox *sandbox, const struct yaml_value *where,
                             struct import *import)
{
    import_lose(import, where, "/dev/shm and loopback are this machine's, not private ones%s",
                sandbox->binding_open ? "" : "; a server may bind only to loopback");
    if (!sandbox->writes_open && sandbox->search_depth > 2)
        import_lose(import, where,
                    "repositories and editor settings just below the workspace are protected even when new, "
                    "so clone into a deeper directory");
    if (sandbox->allowed_hosts.count)
        import_lose(import, where,
                    "an allowed name that leads to a private address is refused, until a rule lists that "
                    "address under cidrs");
}

void sandbox_write(const struct sandbox *sandbox, const struct yaml_value *where, struct import *import)
{
    buf_printf(
        &import->yaml, "private_tmp: true\nexec_needs_read: true\n%s\ndefaults:\n  command: allow\n%s%s",
        sandbox->nested ? "nested_sandboxes: allow\n" : "", sandbox->writes_open ? "  write: allow\n" : "",
        sandbox->sockets_open ? "  unix: allow\n" : "");
    write_files(sandbox, import);
    import_section(import, "command_rules", &sandbox->command_rules);
    write_network(sandbox, import);
    if (sandbox->denied_variables.count)
        buf_add_str(&import->yaml, "\nenv_policy:\n");
    import_add_list(&import->yaml, 2, "deny", &sandbox->denied_variables);
    list_differences(sandbox, where, import);
}

void sandbox_free(struct sandbox *sandbox)
{
    struct strv *lists[] = {&sandbox->hidden,        &sandbox->deny_read,        &sandbox->allow_read,
                            &sandbox->deny_write,    &sandbox->allow_write,      &sandbox->ask_read,
                            &sandbox->ask_write,     &sandbox->denied_hosts,     &sandbox->asked_hosts,
                            &sandbox->allowed_hosts, &sandbox->denied_addresses, &sandbox->denied_variables};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strv_free(lists[i]);
    buf_free(&sandbox->file_rules);
    buf_free(&sandbox->command_rules);
}
