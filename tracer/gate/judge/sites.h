/* The sites whose requests the gate reads. A site is a host and a port. It is "ruled" when http_rules name
 * it, and "guarded" when it is ruled or has a secret. Once made, any thread may ask. */
#pragma once

#include "tracer/gate/direct.h"
#include "tracer/gate/gate.h"

struct sites {
    const struct gate_options *options;
    struct strv names; /* the domain globs and addresses of all guarded sites */
    struct pinned_name *pins;
    size_t pin_count;
};

/* Resolves the plain names among them, so that a client that gives only an address is known to go there. */
void sites_init(struct sites *sites, const struct gate_options *options);
void sites_free(struct sites *sites);

bool sites_rule(const struct sites *sites, const struct endpoint *site);
bool sites_guard(const struct sites *sites, const struct endpoint *site);

/* Whether the host is a guarded name that was found to have this address. */
bool sites_pin(const struct sites *sites, const char *host, const struct ip_address *address);

/* The guarded site at a destination that was given as an address; or else the destination. */
struct endpoint sites_find(const struct sites *sites, const struct endpoint *destination);

/* Whether a connection to this address could be for a guarded site, as only its first bytes will tell. */
bool sites_suspect(const struct sites *sites, const struct endpoint *destination);
