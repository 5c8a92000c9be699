#include "tracer/gate/judge/sites.h"

#include "policy/http.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <string.h>

static void pin(struct sites *sites, const char *name, bool may_ask_dns)
{
    const struct gate_options *options = sites->options;
    struct endpoint endpoint = {0};
    struct pinned_name pinned = {0};
    if (!endpoint_set_host(&endpoint, name, strlen(name)) || !endpoint.host[0])
        return;
    /* Behind a proxy, DNS may give no answer at all, which would delay the start. */
    may_ask_dns &= !options->offline && !upstream_choose(&options->upstream, &endpoint, false);
    if (!lookup_known(options->policy, &endpoint, &pinned.addresses) &&
        (!may_ask_dns || options->resolver(endpoint.host, &pinned.addresses) != 0))
        return;
    memcpy(pinned.host, endpoint.host, sizeof pinned.host);
    *ARRAY_PUSH(sites->pins, sites->pin_count) = pinned;
}

void sites_init(struct sites *sites, const struct gate_options *options)
{
    *sites = (struct sites){.options = options};
    policy_http_list_domains(options->policy, &sites->names);
    size_t ruled = sites->names.count;
    for (size_t i = 0; i < options->secrets.count; i++)
        for (size_t j = 0; j < options->secrets.items[i].host_count; j++)
            strv_add_unique(&sites->names, options->secrets.items[i].hosts[j].glob);
    /* Only hosts with http_rules are looked up. A client that reaches a secret's host by its address merely
     * sends the useless stand-in, so those need no look-up. */
    for (size_t i = 0; i < sites->names.count; i++)
        pin(sites, sites->names.items[i], i < ruled);
}

void sites_free(struct sites *sites)
{
    strv_free(&sites->names);
    free(TAKE(sites->pins));
}

bool sites_rule(const struct sites *sites, const struct endpoint *site)
{
    return policy_http_names(sites->options->policy, site);
}

bool sites_guard(const struct sites *sites, const struct endpoint *site)
{
    return sites_rule(sites, site) || secrets_bound_to(&sites->options->secrets, site);
}

bool sites_pin(const struct sites *sites, const char *host, const struct ip_address *address)
{
    for (size_t i = 0; i < sites->pin_count; i++)
        if (text_equal(sites->pins[i].host, host) && address_list_has(&sites->pins[i].addresses, address))
            return true;
    return false;
}

static bool find_such(const struct sites *sites,
                      bool (*is_such)(const struct sites *, const struct endpoint *),
                      const struct endpoint *destination, struct endpoint *out)
{
    *out = *destination;
    for (size_t i = 0; !is_such(sites, out); i++) {
        while (i < sites->pin_count && !address_list_has(&sites->pins[i].addresses, &destination->address))
            i++;
        if (i == sites->pin_count)
            return false;
        *out = (struct endpoint){.port = destination->port};
        memcpy(out->host, sites->pins[i].host, sizeof out->host);
    }
    return true;
}

struct endpoint sites_find(const struct sites *sites, const struct endpoint *destination)
{
    struct endpoint site;
    return find_such(sites, sites_rule, destination, &site) ||
                   find_such(sites, sites_guard, destination, &site)
               ? site
               : *destination;
}

bool sites_suspect(const struct sites *sites, const struct endpoint *destination)
{
    const struct secrets *secrets = &sites->options->secrets;
    struct endpoint site = sites_find(sites, destination);
    if (sites_guard(sites, &site) || policy_http_covers_port(sites->options->policy, destination->port))
        return true;
    for (size_t i = 0; i < secrets->count && !ip_is_loopback(&destination->address); i++)
        for (size_t j = 0; j < secrets->items[i].host_count; j++)
            if (secrets->items[i].hosts[j].port == destination->port)
                return true;
    return false;
}
