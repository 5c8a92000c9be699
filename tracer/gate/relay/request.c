/* Reads what a client asks for, in any of the three protocols. */
#include "policy/util/url.h"
#include "tracer/gate/proto/socks.h"
#include "tracer/gate/relay/refusal.h"

#define HTTP_PORT 80

static enum next wait_for_more(struct connection *connection)
{
    struct wire *client = &connection->client;
    if (wire_fill(client))
        return NEXT_AGAIN;
    if (client->ended && !client->input.length)
        return NEXT_CLOSE;
    if (client->ended)
        return refuse_request(connection, HTTP_BAD_REQUEST, "the request ended before its head did");
    if (connection->expired)
        return refuse_request(connection, HTTP_REQUEST_TIMEOUT, "the request did not arrive in time");
    return NEXT_WAIT;
}

static enum next take_server(struct connection *connection, const struct message *answer)
{
    struct way *way = &connection->way;
    const struct upstream *upstream = &connection->relay->upstream;
    struct error err;
    if (answer->type != MESSAGE_SERVER)
        return refuse_as_told(connection, answer);
    if (!answer->fd || connection_attach_server(connection, answer->fd) < 0)
        return refuse_unreachable(connection, EMFILE, "the gate has too many connections open");
    if (endpoint_parse(answer->text[0], strlen(answer->text[0]), 0, &way->next_hop, &err) < 0 ||
        endpoint_parse(answer->text[1], strlen(answer->text[1]), 0, &way->onward, &err) < 0)
        return NEXT_ABORT;
    way->flags = answer->code;
    way->proxy = way->flags & WAY_TUNNEL_PROXY  ? &upstream->tunnels
                 : way->flags & WAY_PLAIN_PROXY ? &upstream->plain
                                                : NULL;
    return chain_begin(connection);
}

enum next request_dial(struct connection *connection, const struct endpoint *destination)
{
    char text[ENDPOINT_SIZE];
    struct span head = {buf_str(&connection->client.input), connection->exchange.head_length};
    connection_end_way(connection, false);
    connection->way.destination = *destination;
    return connection_ask(connection,
                          (struct message){MESSAGE_DIAL, connection->protocol == PROTOCOL_PLAIN,
                                           .first = needles_find(&connection->relay->stand_ins, head),
                                           .text = {endpoint_format(destination, text)}},
                          take_server);
}

static enum next refuse_socks(struct connection *connection, enum socks_status status)
{
    AUTO_BUF struct buf reply = {0};
    socks_add_message(&reply, status, &(struct endpoint){0});
    wire_send(&connection->client, reply.data, reply.length);
    return farewell_begin(connection);
}

static enum next read_socks_request(struct connection *connection)
{
    struct socks_message message;
    enum parse_result result = socks_parse_message(wire_input(&connection->client), &message);
    if (result == PARSE_PARTIAL)
        return wait_for_more(connection);
    if (result == PARSE_DONE && message.code != SOCKS_CONNECT)
        return refuse_socks(connection, SOCKS_BAD_COMMAND);
    if (result != PARSE_DONE || !message.endpoint.port)
        return refuse_socks(connection, SOCKS_BAD_ADDRESS);
    wire_consume(&connection->client, message.length);
    return request_dial(connection, &message.endpoint);
}

static enum next read_socks_greeting(struct connection *connection)
{
    size_t length;
    bool anonymous;
    if (socks_parse_greeting(wire_input(&connection->client), &length, &anonymous) != PARSE_DONE)
        return wait_for_more(connection);
    wire_consume(&connection->client, length);
    wire_send(&connection->client, (uint8_t[]){SOCKS_VERSION, anonymous ? SOCKS_ANONYMOUS : SOCKS_NO_METHOD},
              2);
    if (!anonymous)
        return farewell_begin(connection);
    return connection_enter(connection, read_socks_request, connection_timeout(connection));
}

static enum next accept_connect(struct connection *connection, const struct http_head *head)
{
    struct endpoint destination;
    struct error err;
    connection->protocol = PROTOCOL_CONNECT;
    if (endpoint_parse(head->target.data, head->target.length, 0, &destination, &err) < 0)
        return refuse_request(connection, HTTP_BAD_REQUEST, err.message);
    if (!destination.port)
        return refuse_request(connection, HTTP_BAD_REQUEST, "CONNECT needs HOST:PORT");
    wire_consume(&connection->client, head->length);
    return request_dial(connection, &destination);
}

static enum next accept_tunnelled(struct connection *connection)
{
    if (connection->way.failure[0])
        return refuse_request(connection, HTTP_BAD_GATEWAY, connection->way.failure);
    return forward_begin(connection);
}

static enum next accept_plain(struct connection *connection, const struct http_head *head)
{
    struct url url = url_split(head->target);
    if (!url.scheme.length)
        return refuse_request(connection, HTTP_BAD_REQUEST,
                              "this is a proxy: a request needs an absolute URL");
    if (!span_is(url.scheme, "http") && !span_is(url.scheme, "ws"))
        return refuse_request(connection, HTTP_NOT_IMPLEMENTED,
                              "only http:// URLs are forwarded; a client must use CONNECT for the others");
    struct endpoint destination;
    struct error err;
    if (endpoint_parse(url.authority.data, url.authority.length, HTTP_PORT, &destination, &err) < 0)
        return refuse_request(connection, HTTP_BAD_REQUEST, err.message);

    /* The verdict that opened the server's connection holds for each request to the same destination. */
    connection->exchange.reused =
        connection->way.established && endpoint_equal(&destination, &connection->way.destination);
    return connection->exchange.reused ? forward_begin(connection) : request_dial(connection, &destination);
}

static enum next accept_request(struct connection *connection, const struct http_head *head)
{
    bool tunnelled = connection->protocol == PROTOCOL_TUNNELLED;
    if (span_is(head->method, "CONNECT"))
        return tunnelled
                   ? refuse_request(connection, HTTP_NOT_IMPLEMENTED, "CONNECT is not passed to this host")
                   : accept_connect(connection, head);
    connection->exchange = (struct exchange){
        .head_length = head->length,
        .has_body = http_body_open(&head->body),
        .bodiless = span_is(head->method, "HEAD"),
        .upgrade = head->upgrade,
        .persistent = head->persistent,
        .reused = connection->exchange.reused,
    };
    return tunnelled ? accept_tunnelled(connection) : accept_plain(connection, head);
}

static enum next read_http_request(struct connection *connection)
{
    struct http_head head;
    struct error err;
    switch (http_parse_request(wire_input(&connection->client), &head, &err)) {
    case PARSE_PARTIAL:
        return wait_for_more(connection);
    case PARSE_INVALID:
        return refuse_request(connection, HTTP_BAD_REQUEST, err.message);
    case PARSE_TOO_LONG:
        return refuse_request(connection, HTTP_HEAD_TOO_LARGE, err.message);
    default:
        return accept_request(connection, &head);
    }
}

static enum next choose_protocol(struct connection *connection)
{
    if (!connection->client.input.length)
        return wait_for_more(connection);
    if (connection->client.input.data[0] == SOCKS_VERSION)
        connection->protocol = PROTOCOL_SOCKS;
    connection->stage = connection->protocol == PROTOCOL_SOCKS ? read_socks_greeting : read_http_request;
    return NEXT_AGAIN;
}

enum next request_begin(struct connection *connection)
{
    return connection_enter(connection, choose_protocol, connection_timeout(connection));
}

static enum next stay_idle(struct connection *connection)
{
    struct wire *client = &connection->client, *server = &connection->server;
    /* An idle server that speaks or hangs up is of no more use. */
    bool progress = wire_fill(server);
    if ((server->ended || server->input.length) && !connection->way.failure[0]) {
        if (connection->protocol == PROTOCOL_TUNNELLED)
            return farewell_begin(connection);
        connection_end_way(connection, false);
    }
    /* A client that does not read its replies gets no more of them. */
    if (client->output.length)
        return NEXT_WAIT;
    wire_fill(client);
    wire_consume(client, strspn(buf_str(&client->input), "\r\n"));
    if (client->input.length)
        return connection_enter(connection, read_http_request, connection_timeout(connection));
    return client->ended ? NEXT_CLOSE : client->readable || progress ? NEXT_AGAIN : NEXT_WAIT;
}

enum next request_next(struct connection *connection)
{
    connection->exchange = (struct exchange){.reused = true};
    return connection_enter(connection, stay_idle, 0);
}

enum next request_begin_tunnelled(struct connection *connection)
{
    connection->protocol = PROTOCOL_TUNNELLED;
    return connection_enter(connection, stay_idle, 0);
}
