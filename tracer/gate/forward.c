/* One plain HTTP exchange. The gate follows both bodies to their ends, to find the next request. */
#include "policy/util/url.h"
#include "tracer/gate/refusal.h"

static bool through_http_proxy(const struct connection *connection)
{
    return connection->way.proxy && connection->way.proxy->protocol == PROXY_HTTP;
}

/* The URL's authority as it was judged, rather than as it was spelled. */
static const char *format_authority(const struct endpoint *endpoint, char out[ENDPOINT_SIZE])
{
    endpoint_format(endpoint, out);
    if (endpoint->port == url_scheme_port(span_of("http")))
        *strrchr(out, ':') = '\0';
    return out;
}

/* A server picks its site by the Host field, so one that names what is not allowed gives way to the URL's. */
static bool keeps_host_field(const struct connection *connection, struct span host)
{
    struct endpoint named;
    struct error err;
    if (!host.length || endpoint_parse(host.data, host.length, 0, &named, &err) < 0)
        return false;
    char address[INET6_ADDRSTRLEN];
    const char *name = named.host[0] ? named.host : ip_format(&named.address, address);
    struct judgement judgement;
    return judgement_allows_alias(connection, name, strlen(name), &judgement) || !judgement.event.enforced;
}

static void add_span(struct buf *out, struct span span, const char *suffix)
{
    buf_add(out, span.data, span.length);
    buf_add_str(out, suffix);
}

static void write_head(const struct connection *connection, const struct http_head *head, struct buf *out)
{
    const struct way *way = &connection->way;
    char authority[ENDPOINT_SIZE];
    struct span rest = url_split(head->target).rest;
    add_span(out, head->method, " ");
    if (through_http_proxy(connection))
        buf_printf(out, "http://%s", format_authority(&way->onward, authority));
    if (!rest.length || rest.data[0] != '/')
        buf_add_char(out, '/');
    add_span(out, rest, head->minor_version ? " HTTP/1.1\r\nHost: " : " HTTP/1.0\r\nHost: ");
    bool keep = keeps_host_field(connection, head->host);
    add_span(out, keep ? head->host : span_of(format_authority(&way->destination, authority)), "\r\n");

    struct span fields = head->fields, name, value;
    while (http_next_field(&fields, &name, &value)) {
        if (span_is(name, "host") || span_is(name, "proxy-connection") ||
            span_is(name, "proxy-authorization"))
            continue;
        add_span(out, name, ": ");
        add_span(out, value, "\r\n");
    }
    if (through_http_proxy(connection))
        proxy_add_authorization(way->proxy, out);
    buf_add_str(out, "\r\n");
}

static enum next fail_response(struct connection *connection, int code, const char *what)
{
    char hop[ENDPOINT_SIZE];
    return refuse_unreachable(connection, code, "%s%s: %s", way_hop_role(&connection->way),
                              endpoint_format(&connection->way.next_hop, hop), what);
}

static enum next wait_for_response(struct connection *connection)
{
    struct wire *server = &connection->server;
    if (wire_fill(server))
        return NEXT_AGAIN;
    if (!server->ended)
        return NEXT_WAIT;
    /* The server dropped an idle connection just as it was reused. A client that sees the same tries again.
     */
    if (connection->exchange.reused && !server->input.length)
        return farewell_begin(connection);
    return fail_response(connection, ECONNRESET, "closed the connection without a response");
}

static enum next pass_response_head(struct connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    struct wire *server = &connection->server;
    struct http_head head;
    struct error err;
    if (connection->client.output.length)
        return NEXT_WAIT;
    enum parse_result result = http_parse_response(wire_input(server), &head, &err);
    if (result == PARSE_PARTIAL)
        return wait_for_response(connection);
    if (result != PARSE_DONE)
        return fail_response(connection, EPROTO, err.message);
    if (head.status == HTTP_PROXY_AUTHENTICATION_REQUIRED && through_http_proxy(connection))
        return fail_response(connection, ECONNREFUSED, "wants other credentials (407)");
    if (head.status == HTTP_SWITCHING_PROTOCOLS && !exchange->upgrade)
        return fail_response(connection, EPROTO, "switched protocols unasked");

    wire_send(&connection->client, server->input.data, head.length);
    wire_consume(server, head.length);
    if (head.status == HTTP_SWITCHING_PROTOCOLS)
        return tunnel_begin(connection);
    if (head.status >= HTTP_OK) {
        exchange->responding = true;
        exchange->response_body = exchange->bodiless ? (struct http_body){BODY_ENDED, 0} : head.body;
        exchange->persistent &= head.persistent;
    }
    return NEXT_AGAIN;
}

static enum next pass_response_body(struct connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    struct wire *client = &connection->client, *server = &connection->server;
    if (wire_pass(server, client, &exchange->response_body))
        return NEXT_AGAIN;
    if (exchange->response_body.state == BODY_ENDED) {
        /* A server may answer early, and still read the rest of the request. */
        bool sending = http_body_open(&exchange->request_body) || server->output.length;
        if (sending && !server->deaf && !client->ended && exchange->persistent)
            return NEXT_WAIT;
        return exchange->persistent && !sending ? request_next(connection) : farewell_begin(connection);
    }
    if (exchange->response_body.state != BODY_INVALID && !wire_exhausted(server))
        return NEXT_WAIT;
    if (client->output.length)
        return NEXT_WAIT;
    return server->reset ? NEXT_ABORT : farewell_begin(connection);
}

static bool pass_request_body(struct connection *connection)
{
    struct wire *client = &connection->client, *server = &connection->server;
    struct http_body *body = &connection->exchange.request_body;
    bool progress = wire_pass(client, server, body);
    /* Look ahead, to tell the server when the client has gone. What is read waits for its own verdict. */
    if (body->state == BODY_ENDED && !client->input.length)
        progress |= wire_fill(client);
    if (wire_exhausted(client))
        progress |= wire_shutdown(server);
    return progress;
}

static enum next carry_exchange(struct connection *connection)
{
    struct exchange *exchange = &connection->exchange;
    bool progress = pass_request_body(connection);
    if (connection->client.deaf || connection->client.reset)
        return NEXT_ABORT;
    if (exchange->request_body.state == BODY_INVALID)
        return exchange->responding
                   ? NEXT_ABORT
                   : refuse_request(connection, HTTP_BAD_REQUEST, "the request's chunked body is malformed");
    enum next next = exchange->responding ? pass_response_body(connection) : pass_response_head(connection);
    return next == NEXT_WAIT && progress ? NEXT_AGAIN : next;
}

enum next forward_begin(struct connection *connection)
{
    struct http_head head;
    struct error err;
    if (http_parse_request(wire_input(&connection->client), &head, &err) != PARSE_DONE)
        return NEXT_ABORT;
    /* The answer to TRACE is the request, with the proxy's credentials in it. */
    if (through_http_proxy(connection) && (span_is(head.method, "TRACE") || span_is(head.method, "TRACK")))
        return refuse_request(connection, HTTP_NOT_IMPLEMENTED, "TRACE is not sent to an upstream proxy");

    AUTO_BUF struct buf rewritten = {0};
    write_head(connection, &head, &rewritten);
    wire_send(&connection->server, rewritten.data, rewritten.length);
    wire_consume(&connection->client, head.length);
    return connection_enter(connection, carry_exchange, 0);
}
