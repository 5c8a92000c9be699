/* dns_redirects and connect_redirects. A later layer's entries are tried first. */
#include "policy/load/load.h"
#include "policy/util/address.h"
#include "policy/util/alloc.h"

#include <string.h>
#include <strings.h>

static int read_match(struct policy *policy, struct reroute *reroute, const struct yaml_value *map,
                      struct error *err)
{
    const struct yaml_value *value = yaml_get(map, "match");
    const char *match = "", *name = NULL;
    if (!value)
        return yaml_fail(map, err, "the redirect has no match");
    if (yaml_text(value, &match, err) < 0 || yaml_text(yaml_get(map, "name"), &name, err) < 0)
        return -1;
    reroute->match = xstrdup(match);
    reroute->name = xstrdup(name ?: match);
    reroute->dns.name = reroute->connect.name = reroute->name;
    if (regex_compile(match, true, &reroute->regex, err) < 0 ||
        policy_count_pattern(policy, regex_size(reroute->regex), err) < 0)
        return yaml_locate(value, err);
    return 0;
}

static int read_dns(struct policy *policy, struct reroute *reroute, const struct yaml_value *map,
                    struct error *err)
{
    static const char *const keys[] = {"name",       "description", "match", "resolve_to",
                                       "visibility", "on_failure",  NULL};
    const char *address = "";
    if (yaml_check_keys(map, keys, err) < 0 || read_match(policy, reroute, map, err) < 0 ||
        yaml_text(yaml_get(map, "resolve_to"), &address, err) < 0)
        return -1;
    if (!ip_parse(address, &reroute->dns.address))
        return yaml_fail(yaml_get(map, "resolve_to") ?: map, err, "resolve_to needs an IP address");
    note_unenforced(policy, map, "dns_redirects", YAML_WORDS("visibility", "on_failure"));
    return 0;
}

static int read_connect(struct policy *policy, struct reroute *reroute, const struct yaml_value *map,
                        struct error *err)
{
    static const char *const keys[] = {"name", "description", "match",   "redirect_to", "redirect_to_unix",
                                       "tls",  "visibility",  "message", "on_failure",  NULL};
    static const char *const tls_keys[] = {"mode", "sni", NULL};
    static const char *const failures[] = {"fail_closed", "fail_open", "retry_original", NULL};
    const struct yaml_value *tls = yaml_get(map, "tls"), *mode = yaml_get(tls, "mode");
    const char *to = NULL, *to_unix = NULL;
    AUTO_FREE char *message = NULL;
    int failure = 0;
    if (yaml_check_keys(map, keys, err) < 0 || yaml_check_keys(tls, tls_keys, err) < 0 ||
        read_match(policy, reroute, map, err) < 0 || yaml_text(yaml_get(map, "redirect_to"), &to, err) < 0 ||
        yaml_text(yaml_get(map, "redirect_to_unix"), &to_unix, err) < 0 ||
        prose_read(yaml_get(map, "message"), &message, err) < 0 ||
        yaml_choice(yaml_get(map, "on_failure"), failures, &failure, err) < 0)
        return -1;
    if (!to == !to_unix)
        return yaml_fail(map, err, "the redirect needs either redirect_to or redirect_to_unix");
    struct endpoint endpoint;
    if (to && endpoint_parse(to, strlen(to), 1, &endpoint, err) < 0)
        return yaml_locate(yaml_get(map, "redirect_to"), err);
    reroute->connect.to = to ? xstrdup(to) : NULL;
    reroute->connect.to_unix = to_unix ? xstrdup(to_unix) : NULL;
    reroute->connect.message = TAKE(message);
    reroute->connect.retry_original = failure != 0;
    bool rewrites = mode && strcasecmp(mode->text, "passthrough") != 0;
    note_unenforced(policy, map, "connect_redirects", YAML_WORDS("visibility", rewrites ? "tls" : NULL));
    return 0;
}

typedef int reroute_reader(struct policy *policy, struct reroute *reroute, const struct yaml_value *map,
                           struct error *err);

static int read_list(struct policy *policy, struct reroute_list *list, const struct yaml_value *entries,
                     reroute_reader *read_entry, struct error *err)
{
    struct reroute_list merged = {0};
    int result = 0;
    for (size_t i = 0; i < yaml_length(entries) && result == 0; i++)
        result = read_entry(policy, ARRAY_PUSH(merged.items, merged.count), yaml_item(entries, i), err);
    size_t added = result == 0 ? merged.count : 0;
    for (size_t i = 0; i < list->count; i++) {
        bool replaced = false;
        for (size_t j = 0; j < added; j++)
            replaced |= strcmp(merged.items[j].name, list->items[i].name) == 0;
        if (replaced)
            reroute_free(&list->items[i]);
        else
            *ARRAY_PUSH(merged.items, merged.count) = list->items[i];
    }
    free(list->items);
    *list = merged;
    return result;
}

int reroutes_read(struct policy *policy, const struct yaml_value *document, struct error *err)
{
    if (read_list(policy, &policy->dns_redirects, yaml_get(document, "dns_redirects"), read_dns, err) < 0)
        return -1;
    return read_list(policy, &policy->connect_redirects, yaml_get(document, "connect_redirects"),
                     read_connect, err);
}
