#include "tracer/gate/lookup.h"

#include "policy/policy.h"
#include "tracer/gate/proto/host_set.h"

#include <netdb.h>

bool address_list_has(const struct address_list *list, const struct ip_address *address)
{
    for (size_t i = 0; i < list->count; i++)
        if (ip_equal(&list->items[i], address))
            return true;
    return false;
}

int lookup_system(const char *host, struct address_list *out)
{
    struct addrinfo *found;
    int code = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code)
        return code;
    out->count = 0;
    uint16_t port;
    for (const struct addrinfo *each = found; each && out->count < ADDRESS_LIST_MAX; each = each->ai_next)
        out->count += ip_from_sockaddr(each->ai_addr, &out->items[out->count], &port);
    freeaddrinfo(found);
    return out->count ? 0 : EAI_NONAME;
}

bool lookup_known(const struct policy *policy, const struct endpoint *endpoint, struct address_list *out)
{
    const struct dns_redirect *redirect =
        endpoint->host[0] ? policy_dns_redirect(policy, endpoint->host) : NULL;
    out->count = 0;
    if (redirect || !endpoint->host[0])
        out->items[out->count++] = redirect ? redirect->address : endpoint->address;
    else if (host_is_localhost(endpoint->host))
        *out = (struct address_list){{{AF_INET, {127, 0, 0, 1}}, {AF_INET6, {[15] = 1}}}, 2};
    return out->count > 0;
}
