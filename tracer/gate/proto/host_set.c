#include "tracer/gate/proto/host_set.h"

#include "policy/util/text.h"
#include "policy/util/url.h"

#define SSH_PORT 22
#define MAPPED_PREFIX 96

static bool is_below(const char *host, const char *domain)
{
    size_t length = strlen(host), tail = strlen(domain);
    return length > tail && host[length - tail - 1] == '.' && text_ends_with(host, domain);
}

bool host_is_localhost(const char *host)
{
    return text_equal(host, "localhost") || is_below(host, "localhost");
}

bool host_set_covers(const struct host_set *set, const struct endpoint *endpoint)
{
    const struct endpoint *base = &set->base;
    if (base->port && base->port != endpoint->port)
        return false;
    if (!base->host[0])
        return ip_in_network(&endpoint->address, &base->address, set->prefix);
    return is_below(endpoint->host, base->host) ||
           (!set->subdomains_only && text_equal(endpoint->host, base->host));
}

static bool is_made_of(struct span text, const char *characters)
{
    for (size_t i = 0; i < text.length; i++)
        if (!is_one_of(text.data[i], characters))
            return false;
    return text.length > 0;
}

static int read_port(struct span text, struct host_set *out, struct error *err)
{
    if (!port_parse(text.data, text.length, &out->base.port))
        return error_set(err, 0, "the port must be a number from 1 to 65535");
    return 0;
}

/* Takes an address only in its standard form: a typing error such as 10.0.1 must not grant 10.0.0.1. */
static bool read_address(struct span text, struct ip_address *out)
{
    char copy[INET6_ADDRSTRLEN] = "";
    if (text.length > 2 && text.data[0] == '[' && text.data[text.length - 1] == ']')
        text = (struct span){text.data + 1, text.length - 2};
    if (text.length >= sizeof copy)
        return false;
    memcpy(copy, text.data, text.length);
    return ip_parse(copy, out);
}

/* `suffix` is "LENGTH" or "LENGTH:PORT". */
static int read_prefix(struct span suffix, bool written_as_ipv6, struct host_set *out, struct error *err)
{
    bool has_port = memchr(suffix.data, ':', suffix.length);
    struct span digits = span_split(&suffix, ':');
    if (digits.length && digits.data[digits.length - 1] == ']')
        digits.length--;
    uint16_t length = 0;
    unsigned longest = written_as_ipv6 ? 128 : 32;
    unsigned shortest = written_as_ipv6 && out->base.address.family == AF_INET ? MAPPED_PREFIX : 0;
    if ((!span_is(digits, "0") && !port_parse(digits.data, digits.length, &length)) || length > longest ||
        length < shortest)
        return error_set(err, 0, "the prefix length must be a number from %u to %u", shortest, longest);
    out->prefix = length - shortest;
    return has_port ? read_port(suffix, out, err) : 0;
}

static int read_host(struct span text, uint16_t default_port, struct host_set *out, struct error *err)
{
    if (text.length > 2 && memcmp(text.data, "*.", 2) == 0) {
        out->subdomains_only = true;
        span_take(&text, 2);
    } else if (text.length && text.data[0] == '.') {
        span_take(&text, 1);
    }
    if (read_address(text, &out->base.address)) {
        char plain[INET6_ADDRSTRLEN];
        ip_format(&out->base.address, plain);
        endpoint_set_host(&out->base, plain, strlen(plain));
        out->base.port = default_port;
    } else {
        if (endpoint_parse(text.data, text.length, default_port, &out->base, err) < 0)
            return -1;
        struct span host = span_split(&text, ':');
        struct ip_address standard;
        if (host.data[0] != '[' && is_made_of(host, "0123456789.") && !read_address(host, &standard))
            return error_set(err, 0, "not a valid IPv4 address");
    }
    if (out->subdomains_only && !out->base.host[0])
        return error_set(err, 0, "an address has no subdomains");
    out->prefix = out->base.address.family == AF_INET ? 32 : 128;
    return 0;
}

int host_set_parse(struct span text, struct host_set *out, struct error *err)
{
    *out = (struct host_set){0};
    text = span_trim(text);
    struct span digits = text;
    span_take(&digits, digits.length && digits.data[0] == ':');
    if (is_made_of(digits, "0123456789"))
        return read_host(span_of("localhost"), 0, out, err) < 0 ? -1 : read_port(digits, out, err);

    struct url url = url_split(text);
    if (!url.scheme.length && url.rest.length && url.rest.data[0] == '/') {
        span_take(&url.rest, 1);
        /* "[ADDRESS/LENGTH]:PORT" */
        if (url.authority.length && url.authority.data[0] == '[' &&
            memchr(url.rest.data, ']', url.rest.length))
            span_take(&url.authority, 1);
        if (read_address(url.authority, &out->base.address))
            return read_prefix(url.rest, memchr(url.authority.data, ':', url.authority.length), out, err);
    }

    uint16_t port = url_scheme_port(url.scheme);
    if (!url.scheme.length && url.userinfo.length && url.authority.length && url.authority.data[0] != '[') {
        struct span path = url.authority, host = span_split(&path, ':');
        if (!is_made_of(path, "0123456789")) {
            url.authority = host;
            port = SSH_PORT;
        }
    }
    if (read_host(url.authority, port, out, err) < 0)
        return -1;
    if (url.scheme.length && !out->base.port)
        return error_set(err, 0, "this scheme has no well-known port: add one");
    return 0;
}
