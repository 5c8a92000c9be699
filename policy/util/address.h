/* IP addresses, host names and "host:port" texts. Nothing here makes a system call. */
#pragma once

#include "policy/request.h"
#include "policy/util/error.h"

#include <netinet/in.h>

#define HOST_SIZE 256                 /* the longest host name, with its NUL */
#define ENDPOINT_SIZE (HOST_SIZE + 8) /* "[host]:port" */

/* Reads a dotted quad or an IPv6 address without brackets. IPv4-mapped addresses become AF_INET. */
bool ip_parse(const char *text, struct ip_address *out);
const char *ip_format(const struct ip_address *address, char out[INET6_ADDRSTRLEN]);
bool ip_equal(const struct ip_address *a, const struct ip_address *b);

/* Gives the address that a connection really reaches: IPv4-mapped ones become AF_INET, and 0.0.0.0 and ::
 * become loopback. False for other families. */
bool ip_from_sockaddr(const struct sockaddr *from, struct ip_address *address, uint16_t *port);
socklen_t ip_to_sockaddr(const struct ip_address *address, uint16_t port, struct sockaddr_storage *out);

bool ip_in_network(const struct ip_address *address, const struct ip_address *network, unsigned prefix);
bool ip_is_loopback(const struct ip_address *address);

/* Loopback, unspecified, private, shared (100.64/10), link-local or multicast, also inside NAT64's prefix. */
bool ip_is_internal(const struct ip_address *address);

/* Copies a host name in lower case and without its trailing dot. False unless it is made of labels of
 * ASCII letters, digits, '-' and '_' within the lengths of DNS. */
bool host_normalise(const char *text, size_t length, char out[HOST_SIZE]);

/* Reads a decimal port from 1 to 65535. */
bool port_parse(const char *text, size_t length, uint16_t *out);

/* A destination as a client names it. */
struct endpoint {
    char host[HOST_SIZE];      /* normalised; "" when an address was given */
    struct ip_address address; /* family 0 when a name was given */
    uint16_t port;
};

/* Sets the host or the address. Every spelling that a resolver takes for an address (127.1, 0x7f000001)
 * becomes that address, normalised as by ip_from_sockaddr(). */
bool endpoint_set_host(struct endpoint *endpoint, const char *text, size_t length);

/* Reads "HOST", "HOST:PORT", "[ADDRESS]" or "[ADDRESS]:PORT". A missing port is `default_port`. */
MUST_USE int endpoint_parse(const char *text, size_t length, uint16_t default_port, struct endpoint *out,
                            struct error *err);

/* "host:port", "address:port" or "[address]:port". */
const char *endpoint_format(const struct endpoint *endpoint, char out[ENDPOINT_SIZE]);
bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);
