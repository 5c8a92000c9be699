/* A set of destinations as a user writes it, in --allow or in NO_PROXY. */
#pragma once

#include "policy/util/address.h"
#include "policy/util/span.h"

struct host_set {
    struct endpoint base; /* a domain or a network; port 0 when none was given */
    unsigned prefix;      /* of a network */
    bool subdomains_only; /* written "*.DOMAIN" */
};

/* Reads a domain, an address or a CIDR, each with an optional port; a URL; "USER@HOST:PATH" as git takes
 * it; or a port alone, which stands for localhost's. The error does not quote the text. */
MUST_USE int host_set_parse(struct span text, struct host_set *out, struct error *err);

/* A domain covers its subdomains, and a destination without a port covers every port. */
bool host_set_covers(const struct host_set *set, const struct endpoint *endpoint);

/* "localhost" and the names below it, which mean loopback whatever DNS says (RFC 6761). */
bool host_is_localhost(const char *host);
