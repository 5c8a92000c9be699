#include "cli/run/network/layer.h"

#include "cli/options/arguments.h"
#include "policy/policy.h"
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "policy/util/url.h"
#include "tracer/gate/proto/host_set.h"

#include <fcntl.h>

#define DNS_PORT 53
#define RESOLV_CONF_MAX 65536

static const uint16_t web_ports[] = {80, 443};

static int grant_one(struct policy *policy, struct grant grant, enum grant_kind kind, const char *pattern,
                     struct error *err)
{
    grant.kind = kind;
    grant.pattern = pattern;
    return policy_grant(policy, &grant, err);
}

/* `grant` brings the rule's name and source. */
static int grant_destination(struct policy *policy, struct grant grant, const struct host_set *destination,
                             struct error *err)
{
    const struct endpoint *base = &destination->base;
    grant.ports = base->port ? &base->port : web_ports;
    grant.port_count = base->port ? 1 : COUNT_OF(web_ports);

    char address[INET6_ADDRSTRLEN], pattern[ENDPOINT_SIZE];
    if (!base->host[0]) {
        snprintf(pattern, sizeof pattern, "%s/%u", ip_format(&base->address, address), destination->prefix);
        return grant_one(policy, grant, GRANT_ADDRESS, pattern, err);
    }
    if (destination->subdomains_only) {
        snprintf(pattern, sizeof pattern, "**.%s", base->host);
        return grant_one(policy, grant, GRANT_HOST, pattern, err);
    }
    /* NO_PROXY makes clients connect to localhost directly, where only the address shows. */
    if (host_is_localhost(base->host) && (grant_one(policy, grant, GRANT_ADDRESS, "127.0.0.1/32", err) < 0 ||
                                          grant_one(policy, grant, GRANT_ADDRESS, "::1/128", err) < 0))
        return -1;
    return grant_one(policy, grant, GRANT_DOMAIN, base->host, err);
}

/* Names a value that may be a pasted URL, without its credentials or its query. */
static int blame_value(int status, const char *text, struct error *err)
{
    struct url url = url_split(span_of(text));
    struct span shown = url.scheme.length || url.userinfo.length ? url.authority : span_of(text);
    error_add_context(err, "--allow '%.*s'", (int)shown.length, shown.data);
    return status;
}

int network_grant(struct policy *policy, const char *value, const char *name, struct error *err)
{
    struct host_set destination;
    if (text_equal(value, "*"))
        return run_fail(EXIT_USAGE, err, 0, "--allow '*': to allow every host, use --net open");
    if (host_set_parse(span_of(value), &destination, err) < 0)
        return blame_value(EXIT_USAGE, value, err);
    if (grant_destination(policy, (struct grant){.name = name, .source = "--allow"}, &destination, err) < 0)
        return blame_value(EXIT_BAD_POLICY, value, err);
    return 0;
}

static int grant_allowed(struct run *run, const struct setting *allow, struct error *err)
{
    for (size_t i = 0; i < allow->values.count; i++) {
        int status = network_grant(run->draft, allow->values.items[i], "allow-flag", err);
        if (status != 0)
            return allow->origin ? EXIT_BAD_POLICY : status;
    }
    return 0;
}

static int grant_agent_api(struct run *run, struct error *err)
{
    if (!run->profile)
        return 0;
    AUTO_STRV struct strv hosts = {0};
    AUTO_FREE char *source = xasprintf("profile %s", run->profile->name);
    profile_api_hosts(run->profile, &hosts);
    for (size_t i = 0; i < hosts.count; i++) {
        struct host_set destination;
        struct grant grant = {.name = "agent-api", .source = source};
        /* A cloud has a host for each region, which only a domain glob can name. */
        if (hosts.items[i][0] && (strchr(hosts.items[i], '{') || strchr(hosts.items[i] + 1, '*'))) {
            grant.ports = web_ports;
            grant.port_count = COUNT_OF(web_ports);
            if (grant_one(run->draft, grant, GRANT_HOST, hosts.items[i], err) < 0)
                return EXIT_BAD_POLICY;
        } else if (host_set_parse(span_of(hosts.items[i]), &destination, err) < 0)
            run_say(run, "warning: %s: the API host '%s' is left out: %s", source, hosts.items[i],
                    err->message);
        else if (grant_destination(run->draft, grant, &destination, err) < 0)
            return EXIT_BAD_POLICY;
    }
    return 0;
}

/* Without a gate the command resolves names itself, so a list of names is of no use unless it can. */
static int grant_name_servers(struct run *run, struct network_choice *choice, struct error *err)
{
    AUTO_STRV struct strv domains = {0};
    AUTO_BUF struct buf text = {0};
    policy_list_allowed_domains(run->draft, &domains);
    for (size_t i = 0; i < domains.count; i++)
        choice->direct_dns |= !text_ends_with(domains.items[i], "localhost");
    if (!choice->direct_dns || file_read_at(AT_FDCWD, "/etc/resolv.conf", RESOLV_CONF_MAX, &text) < 0)
        return 0;
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *value = text_after(line, "nameserver");
        if (!value)
            continue;
        value += strspn(value, " \t");
        struct host_set server;
        if (host_set_parse((struct span){value, strcspn(value, " \t\r#;%")}, &server, err) < 0)
            continue;
        server.base.port = DNS_PORT;
        struct grant grant = {.name = "no-gate-dns", .source = "--no-gate"};
        if (grant_destination(run->draft, grant, &server, err) < 0)
            return EXIT_BAD_POLICY;
    }
    return 0;
}

/* Where --net and --allow disagree, a flag beats a variable or the configuration file. */
static int choose_mode(const struct run *run, const char **mode, bool *use_list, struct error *err)
{
    *mode = arguments_value(run->arguments, "net");
    *use_list = arguments_flag(run->arguments, "allow");
    if (!*use_list)
        return 0;
    if (!*mode || text_equal(*mode, "allow") || arguments_overruled(run->arguments, "net", "allow"))
        *mode = "allow";
    else if (arguments_overruled(run->arguments, "allow", "net"))
        *use_list = false;
    else
        return run_fail(arguments_setting(run->arguments, "net")->origin ? EXIT_BAD_POLICY : EXIT_USAGE, err,
                        0, "--allow implies --net allow, and cannot be combined with --net %s", *mode);
    return 0;
}

int network_layer_add(struct run *run, struct network_choice *choice, struct error *err)
{
    const char *mode;
    bool use_list;
    int status = choose_mode(run, &mode, &use_list, err);
    if (status != 0)
        return status;
    choice->gate = !arguments_flag(run->arguments, "no-gate");
    choice->offline = mode && text_equal(mode, "none");
    choice->needs_list = mode && text_equal(mode, "allow");
    if (mode)
        policy_set_network(run->draft, choice->offline      ? NETWORK_NONE
                                       : choice->needs_list ? NETWORK_ALLOW
                                                            : NETWORK_OPEN);
    if (choice->offline)
        return 0;

    status = grant_agent_api(run, err);
    if (status == 0 && use_list)
        status = grant_allowed(run, arguments_setting(run->arguments, "allow"), err);
    if (status == 0 && !choice->gate &&
        policy_default(run->draft, KIND_NETWORK, OP_CONNECT) != DECISION_ALLOW)
        status = grant_name_servers(run, choice, err);
    return status;
}
