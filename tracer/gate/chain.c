/* Asks an upstream proxy, to which the gate has just connected, for the way onward. */
#include "tracer/gate/proto/socks.h"
#include "tracer/gate/refusal.h"

/* The proxy has a look-up and a connect of its own to make. */
#define HANDSHAKE_PATIENCE 2

static enum next fail(struct connection *connection, int code, const char *what)
{
    char proxy[ENDPOINT_SIZE], onward[ENDPOINT_SIZE];
    return refuse_unreachable(connection, code, "cannot reach %s: the upstream proxy %s %s",
                              endpoint_format(&connection->way.onward, onward),
                              endpoint_format(&connection->way.next_hop, proxy), what);
}

static enum next wait_for_proxy(struct connection *connection)
{
    if (wire_fill(&connection->server))
        return NEXT_AGAIN;
    if (connection->server.ended)
        return fail(connection, ECONNRESET, "closed the connection");
    return connection->expired ? fail(connection, ETIMEDOUT, "gave no answer in time") : NEXT_WAIT;
}

static enum next send_and_enter(struct connection *connection, const struct buf *message,
                                stage_function *stage)
{
    wire_send(&connection->server, message->data, message->length);
    return connection_enter(connection, stage, HANDSHAKE_PATIENCE * connection_timeout(connection));
}

/* The proxy's own words are not passed on: an error page may quote the credentials. */
static enum next read_connect_response(struct connection *connection)
{
    struct http_head head;
    struct error err;
    enum parse_result result = http_parse_response(wire_input(&connection->server), &head, &err);
    if (result == PARSE_PARTIAL)
        return wait_for_proxy(connection);
    if (result != PARSE_DONE)
        return fail(connection, EPROTO, "does not speak HTTP");
    if (head.status == HTTP_PROXY_AUTHENTICATION_REQUIRED)
        return fail(connection, ECONNREFUSED, "wants other credentials (407)");
    if (head.status / 100 != HTTP_OK / 100) {
        char what[32];
        snprintf(what, sizeof what, "answered %d", head.status);
        return fail(connection, ECONNREFUSED, what);
    }
    wire_consume(&connection->server, head.length);
    return reach_established(connection);
}

static enum next send_connect(struct connection *connection)
{
    char onward[ENDPOINT_SIZE];
    AUTO_BUF struct buf request = {0};
    endpoint_format(&connection->way.onward, onward);
    buf_printf(&request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", onward, onward);
    proxy_add_authorization(connection->way.proxy, &request);
    buf_add_str(&request, "\r\n");
    return send_and_enter(connection, &request, read_connect_response);
}

static enum next read_socks_reply(struct connection *connection)
{
    struct socks_message reply;
    enum parse_result result = socks_parse_message(wire_input(&connection->server), &reply);
    if (result == PARSE_PARTIAL)
        return wait_for_proxy(connection);
    if (result != PARSE_DONE)
        return fail(connection, EPROTO, "does not speak SOCKS5");
    if (reply.code != SOCKS_SUCCEEDED)
        return fail(connection, ECONNREFUSED, "refused or failed to connect");
    wire_consume(&connection->server, reply.length);
    return reach_established(connection);
}

static enum next send_socks_request(struct connection *connection)
{
    AUTO_BUF struct buf request = {0};
    socks_add_message(&request, SOCKS_CONNECT, &connection->way.onward);
    return send_and_enter(connection, &request, read_socks_reply);
}

/* The answers to a greeting and to a password are both a version and one more byte. */
static bool take_short_answer(struct wire *server, uint8_t *answer)
{
    if (server->input.length < 2)
        return false;
    *answer = server->input.data[1];
    wire_consume(server, 2);
    return true;
}

static enum next read_socks_login(struct connection *connection)
{
    uint8_t status;
    if (!take_short_answer(&connection->server, &status))
        return wait_for_proxy(connection);
    return status ? fail(connection, ECONNREFUSED, "wants other credentials")
                  : send_socks_request(connection);
}

static void add_counted(struct buf *out, const struct buf *text)
{
    buf_add_char(out, text->length);
    buf_add(out, buf_str(text), text->length);
}

static enum next read_socks_method(struct connection *connection)
{
    uint8_t method;
    if (!take_short_answer(&connection->server, &method))
        return wait_for_proxy(connection);
    if (method == SOCKS_ANONYMOUS)
        return send_socks_request(connection);
    if (method != SOCKS_PASSWORD)
        return fail(connection, ECONNREFUSED, "accepts no SOCKS5 login that was offered");
    AUTO_BUF struct buf login = {0};
    buf_add_char(&login, SOCKS_PASSWORD_VERSION);
    add_counted(&login, &connection->way.proxy->user);
    add_counted(&login, &connection->way.proxy->password);
    return send_and_enter(connection, &login, read_socks_login);
}

enum next chain_begin(struct connection *connection)
{
    const struct proxy *proxy = connection->way.proxy;
    if (proxy->protocol == PROXY_HTTP)
        return connection->protocol == PROTOCOL_PLAIN ? reach_established(connection)
                                                      : send_connect(connection);
    uint8_t methods = proxy->user.length ? 2 : 1;
    AUTO_BUF struct buf greeting = {0};
    buf_add(&greeting, (uint8_t[]){SOCKS_VERSION, methods, SOCKS_ANONYMOUS, SOCKS_PASSWORD}, 2 + methods);
    return send_and_enter(connection, &greeting, read_socks_method);
}
