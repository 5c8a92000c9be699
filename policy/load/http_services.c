/* agentsh's `http_services`. There a service is reached through a gateway, whose URL a variable gives, and
 * whatever network_rules say. Here that becomes a variable with the service's own URL, a network rule that
 * opens its host, and http_rules. */
#include "policy/load/load.h"
#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

#include <ctype.h>

struct service {
    const struct yaml_value *map;
    const char *name;
    const char *upstream;
    struct endpoint endpoint;
    struct span base; /* the path of `upstream`, without a trailing slash */
};

static int read_service(const struct yaml_value *map, struct service *out, struct error *err)
{
    *out = (struct service){.map = map};
    if (yaml_check_keys(map,
                        YAML_WORDS("name", "upstream", "expose_as", "aliases", "allow_direct", "default",
                                   "rules", "secret", "inject", "scrub_response"),
                        err) < 0 ||
        yaml_text(yaml_get(map, "name"), &out->name, err) < 0 ||
        yaml_text(yaml_get(map, "upstream"), &out->upstream, err) < 0)
        return -1;
    if (!out->name || !out->upstream)
        return yaml_fail(map, err, "a service needs a name and an upstream");
    struct url url = url_split(span_of(out->upstream));
    if (!url_is_web(&url))
        return yaml_fail(map, err, "the upstream of %s is not an https:// or http:// URL", out->name);
    out->base = span_split(&url.rest, '?');
    while (out->base.length && out->base.data[out->base.length - 1] == '/')
        out->base.length--;
    int result = endpoint_parse(url.authority.data, url.authority.length, url_scheme_port(url.scheme),
                                &out->endpoint, err);
    return result < 0 ? yaml_locate(map, err) : 0;
}

/* Appends a rule about the service's host. */
static struct rule *add_rule(struct policy *policy, const struct service *service, enum request_kind kind,
                             const struct yaml_value *place, const char *name, struct rule_list *out,
                             struct error *err)
{
    const struct endpoint *endpoint = &service->endpoint;
    char address[INET6_ADDRSTRLEN];
    struct rule *rule = rule_new(kind, place->source, place->line);
    rule_list_insert(out, out->count, rule);
    rule->name = xasprintf("%s-%s", service->name, name);
    const char *host = endpoint->host[0] ? endpoint->host : ip_format(&endpoint->address, address);
    return rule_add_entry(policy, rule, FIELD_DOMAINS, host, err) < 0 ? NULL : rule;
}

/* A service's paths are relative to its upstream's. */
static int add_path(struct policy *policy, const struct service *service, struct rule *rule, const char *path,
                    struct error *err)
{
    AUTO_FREE char *base = xstrndup(service->base.data, service->base.length);
    AUTO_BUF struct buf glob = {0};
    glob_escape(base, &glob);
    buf_printf(&glob, "%s%s", *path == '/' ? "" : "/", path);
    return rule_add_entry(policy, rule, FIELD_PATHS, glob.data, err);
}

static int read_rule(struct policy *policy, const struct service *service, const struct yaml_value *map,
                     struct rule_list *out, struct error *err)
{
    AUTO_STRV struct strv methods = {0}, paths = {0};
    AUTO_FREE char *line = xasprintf("%u", map->line);
    const char *name = line;
    int decision = DECISION_DENY;
    /* In the order of enum decision. */
    if (yaml_check_keys(map, YAML_WORDS("name", "methods", "paths", "decision", "message", "timeout"), err) <
            0 ||
        yaml_text(yaml_get(map, "name"), &name, err) < 0 ||
        yaml_choice(yaml_get(map, "decision"), YAML_WORDS("allow", "deny", "audit", "approve"), &decision,
                    err) < 0 ||
        yaml_texts(yaml_get(map, "methods"), &methods, err) < 0 ||
        yaml_texts(yaml_get(map, "paths"), &paths, err) < 0)
        return -1;
    if (!paths.count || !yaml_get(map, "decision"))
        return yaml_fail(map, err, "a service's rule needs paths and a decision");
    struct rule *rule = add_rule(policy, service, KIND_HTTP, map, name, out, err);
    if (!rule)
        return yaml_locate(map, err);
    rule->decision = (enum decision)decision;
    for (size_t i = 0; i < methods.count; i++)
        if (rule_add_entry(policy, rule, FIELD_METHODS, methods.items[i], err) < 0)
            return yaml_locate(map, err);
    for (size_t i = 0; i < paths.count; i++)
        if (add_path(policy, service, rule, paths.items[i], err) < 0)
            return yaml_locate(map, err);
    if (prose_read(yaml_get(map, "message"), &rule->message, err) < 0)
        return -1;
    return yaml_duration(yaml_get(map, "timeout"), &rule->timeout_ms, err);
}

static int add_http_rules(struct policy *policy, const struct service *service, struct rule_list *out,
                          struct error *err)
{
    const struct yaml_value *map = service->map, *rules = yaml_get(map, "rules");
    int denies = yaml_length(rules) || !yaml_get(map, "secret");
    AUTO_STRV struct strv aliases = {0};
    if (yaml_choice(yaml_get(map, "default"), YAML_WORDS("allow", "deny"), &denies, err) < 0 ||
        yaml_texts(yaml_get(map, "aliases"), &aliases, err) < 0)
        return -1;
    for (size_t i = 0; i < yaml_length(rules); i++)
        if (read_rule(policy, service, yaml_item(rules, i), out, err) < 0)
            return -1;
    struct rule *rule = NULL;
    if (!denies && (!(rule = add_rule(policy, service, KIND_HTTP, map, "default", out, err)) ||
                    add_path(policy, service, rule, "/**", err) < 0))
        return yaml_locate(map, err);
    /* The gateway leads neither outside the upstream's path nor to an alias. */
    if (!(rule = add_rule(policy, service, KIND_HTTP, map, "rest", out, err)))
        return yaml_locate(map, err);
    rule->decision = DECISION_DENY;
    for (size_t i = 0; i < aliases.count; i++)
        if (rule_add_entry(policy, rule, FIELD_DOMAINS, aliases.items[i], err) < 0)
            return yaml_locate(map, err);
    return 0;
}

static int add_network_rule(struct policy *policy, const struct service *service, struct rule_list *out,
                            struct error *err)
{
    AUTO_FREE char *port = xasprintf("%u", service->endpoint.port);
    struct rule *rule = add_rule(policy, service, KIND_NETWORK, service->map, "upstream", out, err);
    return !rule || rule_add_entry(policy, rule, FIELD_PORTS, port, err) < 0 ? yaml_locate(service->map, err)
                                                                             : 0;
}

int http_services_read_rules(struct policy *policy, enum request_kind kind, const struct yaml_value *list,
                             struct rule_list *out, struct error *err)
{
    for (size_t i = 0; (kind == KIND_HTTP || kind == KIND_NETWORK) && i < yaml_length(list); i++) {
        struct service service;
        if (read_service(yaml_item(list, i), &service, err) < 0 ||
            (kind == KIND_HTTP ? add_http_rules : add_network_rule)(policy, &service, out, err) < 0)
            return -1;
    }
    return 0;
}

int http_services_read_settings(struct policy *policy, const struct yaml_value *list, struct error *err)
{
    for (size_t i = 0; i < yaml_length(list); i++) {
        struct service service;
        if (read_service(yaml_item(list, i), &service, err) < 0)
            return -1;
        AUTO_FREE char *usual = xasprintf("%s_API_URL", service.name);
        for (char *c = usual; *c; c++)
            *c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
        const char *variable = usual;
        if (yaml_text(yaml_get(service.map, "expose_as"), &variable, err) < 0)
            return -1;
        env_inject_set(&policy->settings.env_inject, variable, service.upstream);
        note_unenforced(policy, service.map, "http_services", YAML_WORDS("secret", "inject", "allow_direct"));
    }
    return 0;
}
