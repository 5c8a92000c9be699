/* The proxies that the gate chains to, and the destinations that go around them. */
#pragma once

#include "policy/util/address.h"
#include "policy/util/buf.h"
#include "policy/util/url.h"

enum proxy_protocol {
    PROXY_NONE,
    PROXY_HTTP,
    PROXY_SOCKS,
    PROXY_SOCKS4,
};

struct proxy {
    enum proxy_protocol protocol;
    bool secure; /* https:// */
    char *url;   /* as it was given */
    struct endpoint endpoint;
    struct buf user; /* decoded; both are empty without credentials */
    struct buf password;
};

/* Zeroed, it sends everything directly. */
struct upstream {
    struct proxy tunnels;
    struct proxy plain; /* for plain HTTP */
    char *bypass;       /* in NO_PROXY's syntax, or NULL */
};

/* The parts of a proxy's URL, as proxy_parse() sees them. */
struct url proxy_split(const char *text);

/* Reads "[SCHEME://][USER[:PASSWORD]@]HOST[:PORT][/PATH]". The error never quotes the URL. */
MUST_USE int proxy_parse(const char *url, struct proxy *out, struct error *err);

/* Appends the credentials as Basic authentication encodes them. */
void proxy_add_token(const struct proxy *proxy, struct buf *out);

/* Appends the Proxy-Authorization line, if the proxy has credentials. */
void proxy_add_authorization(const struct proxy *proxy, struct buf *out);

/* The proxy to use for a destination, or NULL. This machine's loopback never goes through one. */
const struct proxy *upstream_choose(const struct upstream *upstream, const struct endpoint *to, bool plain);

void upstream_free(struct upstream *upstream);
