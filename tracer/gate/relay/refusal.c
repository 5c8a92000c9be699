#include "tracer/gate/relay/refusal.h"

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
    case HTTP_UPGRADE_REQUIRED:
        return "Upgrade Required";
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

static enum next reply(struct connection *connection, enum http_status status, int code, const char *reason,
                       bool persistent)
{
    AUTO_BUF struct buf text = {0}, body = {0};
    if (connection->protocol == PROTOCOL_DIRECT)
        return NEXT_ABORT;
    if (connection->protocol == PROTOCOL_SOCKS) {
        socks_add_message(&text, socks_status_of(code), &(struct endpoint){0});
    } else {
        buf_printf(&body, "agenttrace: %s\n", reason);
        buf_printf(&text,
                   "HTTP/1.1 %d %s (agenttrace)\r\nContent-Type: text/plain; charset=utf-8\r\n"
                   "Content-Length: %zu\r\nConnection: %s\r\n\r\n%s",
                   status, status_phrase(status), body.length, persistent ? "keep-alive" : "close",
                   connection->exchange.bodiless ? "" : body.data);
    }
    wire_send(&connection->client, text.data, text.length);
    if (!persistent)
        return farewell_begin(connection);
    wire_consume(&connection->client, connection->exchange.head_length);
    return request_next(connection);
}

enum next refuse_request(struct connection *connection, enum http_status status, const char *reason)
{
    return reply(connection, status, 0, reason, false);
}

enum next refuse_as_told(struct connection *connection, const struct message *refusal)
{
    const struct exchange *exchange = &connection->exchange;
    bool denied = refusal->code == HTTP_FORBIDDEN;
    /* codex takes a 426 as its cue to go on without a WebSocket, and retries after any other status. */
    bool upgrade = denied && exchange->upgrade && connection->way.established;
    return reply(connection, upgrade ? HTTP_UPGRADE_REQUIRED : refusal->code, (int)refusal->first,
                 refusal->text[0], denied && exchange->persistent && !exchange->has_body);
}

enum next refuse_unreachable(struct connection *connection, int code, const char *format, ...)
{
    char reason[2 * ENDPOINT_SIZE + 256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    connection_tell(connection, (struct message){MESSAGE_RESULT, code, .text = {reason}});
    return reply(connection, code == ETIMEDOUT ? HTTP_GATEWAY_TIMEOUT : HTTP_BAD_GATEWAY, code, reason,
                 false);
}
