#include "tracer/gate/proto/socks.h"

enum address_type {
    TYPE_IPV4 = 1,
    TYPE_NAME = 3,
    TYPE_IPV6 = 4
};

#define ADDRESS_OFFSET 4
#define PORT_SIZE 2

enum parse_result socks_parse_greeting(struct span text, size_t *length, bool *anonymous)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    if (text.length && bytes[0] != SOCKS_VERSION)
        return PARSE_INVALID;
    if (text.length < 2 || text.length < 2U + bytes[1])
        return PARSE_PARTIAL;
    *length = 2U + bytes[1];
    *anonymous = memchr(bytes + 2, SOCKS_ANONYMOUS, bytes[1]);
    return PARSE_DONE;
}

static bool read_host(uint8_t type, const uint8_t *bytes, struct endpoint *endpoint)
{
    if (type == TYPE_NAME)
        return endpoint_set_host(endpoint, (const char *)bytes + 1, bytes[0]);
    struct ip_address address = {.family = type == TYPE_IPV4 ? AF_INET : AF_INET6};
    memcpy(address.bytes, bytes, type == TYPE_IPV4 ? 4 : 16);
    /* By way of the text, so that each spelling of an address is normalised in one place. */
    char text[INET6_ADDRSTRLEN];
    ip_format(&address, text);
    return endpoint_set_host(endpoint, text, strlen(text));
}

enum parse_result socks_parse_message(struct span text, struct socks_message *message)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    if (text.length && bytes[0] != SOCKS_VERSION)
        return PARSE_INVALID;
    if (text.length <= ADDRESS_OFFSET)
        return PARSE_PARTIAL;
    uint8_t type = bytes[ADDRESS_OFFSET - 1];
    if (type != TYPE_IPV4 && type != TYPE_IPV6 && type != TYPE_NAME)
        return PARSE_INVALID;
    size_t host_size = type == TYPE_IPV4 ? 4 : type == TYPE_IPV6 ? 16 : 1U + bytes[ADDRESS_OFFSET];
    *message = (struct socks_message){.length = ADDRESS_OFFSET + host_size + PORT_SIZE, .code = bytes[1]};
    if (text.length < message->length)
        return PARSE_PARTIAL;
    if (read_host(type, bytes + ADDRESS_OFFSET, &message->endpoint))
        message->endpoint.port = bytes[message->length - 2] << 8 | bytes[message->length - 1];
    return PARSE_DONE;
}

void socks_add_message(struct buf *out, uint8_t code, const struct endpoint *endpoint)
{
    size_t name_length = strlen(endpoint->host);
    uint8_t type = name_length ? TYPE_NAME : endpoint->address.family == AF_INET6 ? TYPE_IPV6 : TYPE_IPV4;
    buf_add(out, (uint8_t[]){SOCKS_VERSION, code, 0, type}, ADDRESS_OFFSET);
    if (name_length) {
        buf_add_char(out, name_length);
        buf_add_str(out, endpoint->host);
    } else {
        buf_add(out, endpoint->address.bytes, type == TYPE_IPV6 ? 16 : 4);
    }
    buf_add(out, (uint8_t[]){endpoint->port >> 8, endpoint->port & 0xff}, PORT_SIZE);
}

void socks4_add_request(struct buf *out, const struct endpoint *endpoint, const char *user)
{
    static const uint8_t name_follows[] = {0, 0, 0, 1};
    char address[INET6_ADDRSTRLEN];
    bool by_name = endpoint->address.family != AF_INET;
    buf_add(out, (uint8_t[]){4, SOCKS_CONNECT, endpoint->port >> 8, endpoint->port & 0xff}, 4);
    buf_add(out, by_name ? name_follows : endpoint->address.bytes, 4);
    buf_add(out, user, strlen(user) + 1);
    if (by_name)
        buf_printf(out, "%s%c", endpoint->host[0] ? endpoint->host : ip_format(&endpoint->address, address),
                   0);
}
