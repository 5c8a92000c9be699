/* What the tracer's hook does for connections that do not go through the gate: it gives addresses their
 * names when no gate runs, and applies connect_redirects. Names are resolved once, before the command starts.
 */
#pragma once

#include "policy/policy.h"
#include "tracer/gate/lookup.h"

struct pinned_name {
    char host[HOST_SIZE];
    struct address_list addresses;
};

/* Zeroed but for `policy`, it knows no name. */
struct direct {
    const struct policy *policy;
    struct pinned_name *names;
    size_t name_count;
    bool names_addresses; /* no gate runs */
};

/* Resolves a normalised host name and remembers the result. May block. */
MUST_USE int direct_pin(struct direct *direct, const char *host, struct error *err);

/* Pins the hosts that connect_redirects lead to. Adds a message for each that cannot be resolved. */
void direct_pin_redirects(struct direct *direct, struct strv *failures);

/* Sets the request's host name, if a pinned name has its address. */
void direct_describe(const struct direct *direct, struct request *request);

/* Points `address` at `to`, if its family can get there. */
bool direct_point(struct sockaddr_storage *address, const struct ip_address *to, uint16_t port);

/* Points `address` where connect_redirects lead. If its family cannot get there, it leads nowhere. */
void direct_redirect(const struct direct *direct, const struct request *request,
                     struct sockaddr_storage *address);

void direct_free(struct direct *direct);
