/* From a connected socket to an open way: asks the upstream proxy, if there is one, and tells the client. */
#include "tracer/gate/proto/socks.h"
#include "tracer/gate/relay/refusal.h"

/* The proxy has a look-up and a connect of its own to make. */
#define HANDSHAKE_PATIENCE 2

static enum next establish(struct connection *connection)
{
    /* A handshake with an upstream proxy is not the client's traffic. */
    connection->server.sent = 0;
    connection->server.received = connection->server.input.length;
    connection->way.established = true;
    if (connection->way.proxy)
        connection_tell(connection, (struct message){.type = MESSAGE_RESULT});
    if (connection->protocol == PROTOCOL_PLAIN)
        return forward_begin(connection);

    AUTO_BUF struct buf reply = {0};
    if (connection->protocol == PROTOCOL_SOCKS)
        socks_add_message(&reply, SOCKS_SUCCEEDED, &(struct endpoint){0});
    else if (connection->protocol == PROTOCOL_CONNECT)
        buf_add_str(&reply, "HTTP/1.1 200 Connection established\r\n\r\n");
    wire_send(&connection->client, reply.data, reply.length);
    return tunnel_begin(connection);
}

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
    return establish(connection);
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
    return establish(connection);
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

static enum next read_socks4_reply(struct connection *connection)
{
    if (connection->server.input.length < SOCKS4_REPLY_SIZE)
        return wait_for_proxy(connection);
    if (connection->server.input.data[1] != SOCKS4_GRANTED)
        return fail(connection, ECONNREFUSED, "refused or failed to connect");
    wire_consume(&connection->server, SOCKS4_REPLY_SIZE);
    return establish(connection);
}

static enum next greet_proxy(struct connection *connection)
{
    const struct proxy *proxy = connection->way.proxy;
    AUTO_BUF struct buf greeting = {0};
    if (proxy->protocol == PROXY_SOCKS4) {
        socks4_add_request(&greeting, &connection->way.onward, buf_str(&proxy->user));
        return send_and_enter(connection, &greeting, read_socks4_reply);
    }
    if (proxy->protocol == PROXY_HTTP)
        return connection->protocol == PROTOCOL_PLAIN ? establish(connection) : send_connect(connection);
    uint8_t methods = proxy->user.length ? 2 : 1;
    buf_add(&greeting, (uint8_t[]){SOCKS_VERSION, methods, SOCKS_ANONYMOUS, SOCKS_PASSWORD}, 2 + methods);
    return send_and_enter(connection, &greeting, read_socks_method);
}

static enum next secure_proxy(struct connection *connection)
{
    if (wire_is_secured(&connection->server))
        return greet_proxy(connection);
    const char *failure = wire_handshake_failure(&connection->server);
    if (!failure)
        return wait_for_proxy(connection);
    AUTO_BUF struct buf what = {0};
    buf_printf(&what,
               "failed its TLS handshake: %s (SSL_CERT_FILE names the roots; a proxy without TLS is http://)",
               failure);
    return fail(connection, EPROTO, what.data);
}

enum next chain_begin(struct connection *connection)
{
    const struct proxy *proxy = connection->way.proxy;
    if (!proxy)
        return establish(connection);
    if (!proxy->secure)
        return greet_proxy(connection);
    wire_add_cipher(&connection->server, cipher_connect(&proxy->endpoint));
    return connection_enter(connection, secure_proxy, connection_timeout(connection));
}
