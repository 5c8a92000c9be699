#include "tracer/gate/refusal.h"

#include "tracer/gate/proto/socks.h"

#include <stdarg.h>

#define LINGER_MS 2000

/* Closing with unread input sends a reset, which can overtake the reply. So the input is read to its end. */
static enum next linger(struct connection *connection)
{
    struct wire *client = &connection->client;
    bool progress = wire_fill(client);
    wire_consume(client, client->input.length);
    if (client->ended || connection->expired)
        return NEXT_CLOSE;
    return progress ? NEXT_AGAIN : NEXT_WAIT;
}

static enum next finish_output(struct connection *connection)
{
    /* A client that is still sending may not read until it is done. */
    bool progress = wire_fill(&connection->client);
    wire_consume(&connection->client, connection->client.input.length);
    if (wire_shutdown(&connection->client))
        return connection_enter(connection, linger, LINGER_MS);
    return progress ? NEXT_AGAIN : NEXT_WAIT;
}

enum next farewell_begin(struct connection *connection)
{
    connection_end_way(connection, false);
    return connection_enter(connection, finish_output, 0);
}

/* Many clients show nothing of a failed CONNECT but its status line, so that names the gate. */
static const char *status_phrase(enum http_status status)
{
    switch (status) {
    case HTTP_BAD_REQUEST:
        return "Bad Request";
    case HTTP_FORBIDDEN:
        return "Forbidden";
    case HTTP_REQUEST_TIMEOUT:
        return "Request Timeout";
    case HTTP_HEAD_TOO_LARGE:
        return "Request Header Fields Too Large";
    case HTTP_NOT_IMPLEMENTED:
        return "Not Implemented";
    case HTTP_UNAVAILABLE:
        return "Service Unavailable";
    case HTTP_GATEWAY_TIMEOUT:
        return "Gateway Timeout";
    default:
        return "Bad Gateway";
    }
}

static enum socks_status socks_status_of(int code)
{
    switch (code) {
    case EACCES:
        return SOCKS_NOT_ALLOWED;
    case ENETUNREACH:
        return SOCKS_NETWORK_UNREACHABLE;
    case EHOSTUNREACH:
        return SOCKS_HOST_UNREACHABLE;
    case ECONNREFUSED:
        return SOCKS_REFUSED;
    case ETIMEDOUT:
        return SOCKS_TIMED_OUT;
    default:
        return SOCKS_FAILED;
    }
}

static void send_reply(struct connection *connection, enum http_status status, int code, const char *reason,
                       bool persistent)
{
    AUTO_BUF struct buf reply = {0}, body = {0};
    if (connection->protocol == PROTOCOL_SOCKS) {
        socks_add_message(&reply, socks_status_of(code), &(struct endpoint){0});
    } else {
        buf_printf(&body, "agenttrace: %s\n", reason);
        buf_printf(&reply,
                   "HTTP/1.1 %d %s (agenttrace)\r\nContent-Type: text/plain; charset=utf-8\r\n"
                   "Content-Length: %zu\r\nConnection: %s\r\n\r\n%s",
                   status, status_phrase(status), body.length, persistent ? "keep-alive" : "close",
                   connection->exchange.bodiless ? "" : body.data);
    }
    wire_send(&connection->client, reply.data, reply.length);
}

enum next refuse_request(struct connection *connection, enum http_status status, const char *reason)
{
    send_reply(connection, status, 0, reason, false);
    return farewell_begin(connection);
}

enum next refuse_unreachable(struct connection *connection, int code, const char *format, ...)
{
    char reason[2 * ENDPOINT_SIZE + 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    way_record_result(connection, code, reason);
    send_reply(connection, code == ETIMEDOUT ? HTTP_GATEWAY_TIMEOUT : HTTP_BAD_GATEWAY, code, reason, false);
    return farewell_begin(connection);
}

static void add_allow_flag(struct buf *out, struct endpoint endpoint)
{
    char text[ENDPOINT_SIZE];
    endpoint_format(&endpoint, text);
    if (endpoint.port == 80 || endpoint.port == 443)
        *strrchr(text, ':') = '\0';
    buf_printf(out, text[0] == '[' ? " --allow '%s'" : " --allow %s", text);
}

static void add_advice(const struct connection *connection, const struct judgement *judgement,
                       struct buf *out)
{
    const struct event *event = &judgement->event;
    struct judgement by_name;
    judgement_make(connection, &judgement->endpoint, NULL, &by_name);

    buf_add_str(out, "To allow it, the user can run agenttrace with");
    if (judgement_refuses(&by_name) || !judgement->endpoint.host[0] || !event->request.address.family)
        add_allow_flag(out, judgement->endpoint);
    else
        add_allow_flag(out,
                       (struct endpoint){.address = event->request.address, .port = event->request.port});
    if (connection->gate->options.offline)
        buf_add_str(out, " in place of --net none");
    else if (event->verdict.rule)
        buf_printf(out, ", or, where that rule comes first, with an --overlay that replaces it");
    buf_add_char(out, '.');
}

enum next refuse_destination(struct connection *connection, const struct judgement *judgement)
{
    const struct event *event = &judgement->event;
    AUTO_BUF struct buf text = {0}, message = {0};
    buf_printf(&text, "the connection to %s was %s rule \"%s\".\n", judgement->target,
               judgement_asks(judgement) ? "not approved under" : "denied by", event->verdict.rule_name);
    verdict_message(&event->verdict, &event->request, &message);
    if (message.length)
        buf_printf(&text, "%s\n", message.data);
    add_advice(connection, judgement, &text);

    const struct exchange *exchange = &connection->exchange;
    bool persistent = connection->protocol == PROTOCOL_PLAIN && exchange->persistent &&
                      !http_body_open(&exchange->request_body);
    send_reply(connection, HTTP_FORBIDDEN, EACCES, text.data, persistent);
    if (!persistent)
        return farewell_begin(connection);
    wire_consume(&connection->client, exchange->head_length);
    connection_end_way(connection, false);
    return request_next(connection);
}
