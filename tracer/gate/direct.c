#include "tracer/gate/direct.h"

#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <netdb.h>

static const struct pinned_name *find_name(const struct direct *direct, const char *host)
{
    for (size_t i = 0; i < direct->name_count; i++)
        if (text_equal(direct->names[i].host, host))
            return &direct->names[i];
    return NULL;
}

int direct_pin(struct direct *direct, const char *host, struct error *err)
{
    struct pinned_name name = {0};
    struct endpoint endpoint = {0};
    if (find_name(direct, host))
        return 0;
    if (!endpoint_set_host(&endpoint, host, strlen(host)))
        return error_set(err, 0, "%s is not a host name", host);
    int code =
        lookup_known(direct->policy, &endpoint, &name.addresses) ? 0 : lookup_system(host, &name.addresses);
    if (code)
        return error_set(err, 0, "cannot resolve %s: %s", host, gai_strerror(code));
    memcpy(name.host, endpoint.host, sizeof name.host);
    if (name.host[0])
        *ARRAY_PUSH(direct->names, direct->name_count) = name;
    return 0;
}

static bool redirect_end(const struct connect_redirect *redirect, uint16_t port, struct endpoint *out)
{
    struct error ignored;
    return redirect->to && endpoint_parse(redirect->to, strlen(redirect->to), port, out, &ignored) == 0;
}

void direct_pin_redirects(struct direct *direct, struct strv *failures)
{
    const struct connect_redirect *redirect;
    for (size_t i = 0; (redirect = policy_connect_redirect_at(direct->policy, i)); i++) {
        struct endpoint end;
        struct error err;
        if (redirect_end(redirect, 0, &end) && end.host[0] && direct_pin(direct, end.host, &err) < 0)
            strv_add(failures, err.message);
    }
}

void direct_describe(const struct direct *direct, struct request *request)
{
    if (!direct->names_addresses || request->operation == OP_BIND)
        return;
    /* Several names may share this address, and a direct connection does not say which it means. It is
     * allowed if any of them is. */
    for (size_t i = 0; i < direct->name_count; i++) {
        if (!address_list_has(&direct->names[i].addresses, &request->address))
            continue;
        request->second = direct->names[i].host;
        if (policy_decide(policy_current(direct->policy), request).decision != DECISION_DENY)
            return;
    }
}

static const struct connect_redirect *find_redirect(const struct direct *direct,
                                                    const struct request *request)
{
    char target[ENDPOINT_SIZE];
    struct endpoint endpoint = {.address = request->address, .port = request->port};
    const struct connect_redirect *redirect =
        policy_connect_redirect(direct->policy, endpoint_format(&endpoint, target));
    if (redirect || !request->second ||
        !endpoint_set_host(&endpoint, request->second, strlen(request->second)))
        return redirect;
    return policy_connect_redirect(direct->policy, endpoint_format(&endpoint, target));
}

bool direct_point(struct sockaddr_storage *address, const struct ip_address *to, uint16_t port)
{
    struct ip_address chosen = *to;
    /* An IPv6 socket reaches an IPv4 address in its mapped form. */
    if (address->ss_family == AF_INET6 && to->family == AF_INET) {
        chosen = (struct ip_address){AF_INET6, {[10] = 0xff, 0xff}};
        memcpy(chosen.bytes + 12, to->bytes, 4);
    }
    if (chosen.family != address->ss_family)
        return false;
    ip_to_sockaddr(&chosen, port, address);
    return true;
}

void direct_redirect(const struct direct *direct, const struct request *request,
                     struct sockaddr_storage *address)
{
    if (!request->address.family || request->operation == OP_BIND || request->facts & FACT_DATAGRAM)
        return;
    const struct connect_redirect *redirect = find_redirect(direct, request);
    if (!redirect)
        return;
    struct endpoint end = {0};
    struct address_list choices = {0};
    if (redirect_end(redirect, request->port, &end) && !lookup_known(direct->policy, &end, &choices)) {
        const struct pinned_name *name = find_name(direct, end.host);
        if (name)
            choices = name->addresses;
    }
    for (size_t i = 0; i < choices.count; i++)
        if (direct_point(address, &choices.items[i], end.port))
            return;
    /* Nothing can listen on port 0, so the client sees ECONNREFUSED. */
    if (!redirect->retry_original)
        ip_to_sockaddr(&(struct ip_address){.family = address->ss_family}, 0, address);
}

void direct_free(struct direct *direct)
{
    free(TAKE(direct->names));
    direct->name_count = 0;
}
