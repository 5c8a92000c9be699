#include "policy/util/address.h"

#include "policy/util/text.h"

#include <arpa/inet.h>

#define LABEL_LENGTH_MAX 63
#define NAME_LENGTH_MAX 253
#define EMBEDDED_IPV4_OFFSET 12

struct network {
    struct ip_address base;
    unsigned prefix;
};

static const struct network ipv4_mapped = {{AF_INET6, {[10] = 0xff, 0xff}}, 96};
static const struct network nat64 = {{AF_INET6, {0, 0x64, 0xff, 0x9b}}, 96};
static const struct ip_address loopback4 = {AF_INET, {127, 0, 0, 1}};
static const struct ip_address loopback6 = {AF_INET6, {[15] = 1}};

static const struct network internal_networks[] = {
    {{AF_INET, {0}}, 8},
    {{AF_INET, {10}}, 8},
    {{AF_INET, {100, 64}}, 10},
    {{AF_INET, {127}}, 8},
    {{AF_INET, {169, 254}}, 16},
    {{AF_INET, {172, 16}}, 12},
    {{AF_INET, {192, 168}}, 16},
    {{AF_INET, {224}}, 3},                         /* multicast, reserved and broadcast */
    {{AF_INET6, {0}}, 96},                         /* ::, ::1 and the IPv4-compatible addresses */
    {{AF_INET6, {0, 0x64, 0xff, 0x9b, 0, 1}}, 48}, /* a site's own NAT64 */
    {{AF_INET6, {0xfc}}, 7},
    {{AF_INET6, {0xfe, 0x80}}, 9}, /* link-local and site-local */
    {{AF_INET6, {0xff}}, 8},
};

static size_t ip_size(const struct ip_address *address)
{
    return address->family == AF_INET ? 4 : address->family == AF_INET6 ? 16 : 0;
}

bool ip_equal(const struct ip_address *a, const struct ip_address *b)
{
    return a->family == b->family && memcmp(a->bytes, b->bytes, ip_size(a)) == 0;
}

bool ip_in_network(const struct ip_address *address, const struct ip_address *network, unsigned prefix)
{
    if (!address->family || address->family != network->family || prefix > ip_size(address) * 8)
        return false;
    unsigned whole = prefix / 8, bits = prefix % 8;
    return memcmp(address->bytes, network->bytes, whole) == 0 &&
           (!bits || (address->bytes[whole] ^ network->bytes[whole]) >> (8 - bits) == 0);
}

/* The IPv4 address that `address` carries when it lies in `wrapper`; else `address` itself. */
static struct ip_address unwrap(const struct ip_address *address, const struct network *wrapper)
{
    if (!ip_in_network(address, &wrapper->base, wrapper->prefix))
        return *address;
    struct ip_address inner = {.family = AF_INET};
    memcpy(inner.bytes, address->bytes + EMBEDDED_IPV4_OFFSET, 4);
    return inner;
}

/* The kernel sends a connection for the unspecified address to loopback. */
static struct ip_address destination_of(const struct ip_address *address)
{
    struct ip_address plain = unwrap(address, &ipv4_mapped);
    if (!ip_equal(&plain, &(struct ip_address){.family = plain.family}))
        return plain;
    return plain.family == AF_INET ? loopback4 : loopback6;
}

bool ip_parse(const char *text, struct ip_address *out)
{
    struct ip_address address = {.family = strchr(text, ':') ? AF_INET6 : AF_INET};
    if (inet_pton(address.family, text, address.bytes) != 1)
        return false;
    *out = unwrap(&address, &ipv4_mapped);
    return true;
}

const char *ip_format(const struct ip_address *address, char out[INET6_ADDRSTRLEN])
{
    if (!inet_ntop(address->family, address->bytes, out, INET6_ADDRSTRLEN))
        out[0] = '\0';
    return out;
}

bool ip_from_sockaddr(const struct sockaddr *from, struct ip_address *address, uint16_t *port)
{
    struct ip_address found = {.family = from->sa_family};
    if (from->sa_family == AF_INET) {
        const struct sockaddr_in *in = (const void *)from;
        memcpy(found.bytes, &in->sin_addr, sizeof in->sin_addr);
        *port = ntohs(in->sin_port);
    } else if (from->sa_family == AF_INET6) {
        const struct sockaddr_in6 *in6 = (const void *)from;
        memcpy(found.bytes, &in6->sin6_addr, sizeof in6->sin6_addr);
        *port = ntohs(in6->sin6_port);
    } else {
        return false;
    }
    *address = destination_of(&found);
    return true;
}

socklen_t ip_to_sockaddr(const struct ip_address *address, uint16_t port, struct sockaddr_storage *out)
{
    *out = (struct sockaddr_storage){.ss_family = address->family};
    if (address->family == AF_INET) {
        struct sockaddr_in in = {.sin_family = AF_INET, .sin_port = htons(port)};
        memcpy(&in.sin_addr, address->bytes, sizeof in.sin_addr);
        memcpy(out, &in, sizeof in);
        return sizeof in;
    }
    struct sockaddr_in6 in6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&in6.sin6_addr, address->bytes, sizeof in6.sin6_addr);
    memcpy(out, &in6, sizeof in6);
    return sizeof in6;
}

bool ip_is_loopback(const struct ip_address *address)
{
    return ip_in_network(address, &loopback4, 8) || ip_equal(address, &loopback6);
}

bool ip_is_internal(const struct ip_address *address)
{
    struct ip_address plain = unwrap(address, &nat64);
    for (size_t i = 0; i < COUNT_OF(internal_networks); i++)
        if (ip_in_network(&plain, &internal_networks[i].base, internal_networks[i].prefix))
            return true;
    return false;
}

bool host_normalise(const char *text, size_t length, char out[HOST_SIZE])
{
    if (length && text[length - 1] == '.')
        length--;
    if (length > NAME_LENGTH_MAX)
        return false;
    size_t label = 0;
    for (size_t i = 0; i < length; i++) {
        char c = text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i];
        if (c == '.' && label)
            label = 0;
        else if (!c || !strchr("abcdefghijklmnopqrstuvwxyz0123456789-_", c) || ++label > LABEL_LENGTH_MAX)
            return false;
        out[i] = c;
    }
    out[length] = '\0';
    return label > 0;
}

bool port_parse(const char *text, size_t length, uint16_t *out)
{
    unsigned port = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] < '0' || text[i] > '9')
            return false;
        port = port * 10 + (text[i] - '0');
        if (port > UINT16_MAX)
            return false;
    }
    *out = port;
    return port != 0;
}

bool endpoint_set_host(struct endpoint *endpoint, const char *text, size_t length)
{
    char host[HOST_SIZE] = "";
    struct ip_address address = {0};
    if (memchr(text, ':', length)) {
        if (length >= INET6_ADDRSTRLEN || memchr(text, '\0', length))
            return false;
        memcpy(host, text, length);
        if (!ip_parse(host, &address))
            return false;
    } else {
        struct in_addr in;
        if (!host_normalise(text, length, host))
            return false;
        if (inet_aton(host, &in)) {
            address.family = AF_INET;
            memcpy(address.bytes, &in, sizeof in);
        }
    }
    if (address.family) {
        address = destination_of(&address);
        host[0] = '\0';
    }
    memcpy(endpoint->host, host, sizeof host);
    endpoint->address = address;
    return true;
}

int endpoint_parse(const char *text, size_t length, uint16_t default_port, struct endpoint *out,
                   struct error *err)
{
    const char *end = text + length, *host = text, *host_end, *rest;
    if (length && text[0] == '[') {
        host_end = memchr(++host, ']', length - 1);
        if (!host_end || !memchr(host, ':', host_end - host))
            return error_set(err, 0, "brackets must enclose an IPv6 address");
        rest = host_end + 1;
    } else {
        const char *colon = memchr(text, ':', length);
        rest = host_end = colon ? colon : end;
    }
    struct endpoint endpoint = {.port = default_port};
    if (!endpoint_set_host(&endpoint, host, host_end - host))
        return error_set(err, 0, "not a valid host name or address");
    if (rest < end && (*rest != ':' || !port_parse(rest + 1, end - rest - 1, &endpoint.port)))
        return error_set(err, 0, "the port must be a number from 1 to 65535");
    *out = endpoint;
    return 0;
}

const char *endpoint_format(const struct endpoint *endpoint, char out[ENDPOINT_SIZE])
{
    char address[INET6_ADDRSTRLEN];
    const char *host = endpoint->host[0] ? endpoint->host : ip_format(&endpoint->address, address);
    snprintf(out, ENDPOINT_SIZE, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, endpoint->port);
    return out;
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && text_equal(a->host, b->host) && ip_equal(&a->address, &b->address);
}
