/* One HTTP exchange. The relay follows both bodies to their ends, to find the next request. */
#include "policy/util/alloc.h"
#include "policy/util/http_path.h"
#include "tracer/gate/proto/fields.h"
#include "tracer/gate/relay/refusal.h"

static bool through_http_proxy(const struct connection *connection)
{
    return connection->protocol == PROTOCOL_PLAIN && connection->way.proxy &&
           connection->way.proxy->protocol == PROXY_HTTP;
}

/* Appends "host:port", without the port if it is the scheme's own. */
static void add_authority(const struct connection *connection, const char *text, struct buf *out)
{
    bool secure = connection->client.depth > 0;
    const char *port = strrchr(text, ':');
    buf_add(out, text,
            port && strcmp(port, secure ? ":443" : ":80") == 0 ? (size_t)(port - text) : strlen(text));
}

/* Under rules the server gets the path without dot segments, so that it cannot resolve them differently. */
static void add_target(struct span target, bool ruled, struct buf *out)
{
    AUTO_BUF struct buf judged = {0};
    struct error ignored;
    const char *query = memchr(target.data, '?', target.length);
    if (ruled && http_path_normalise(target, out, &judged, &ignored) == 0)
        span_take(&target, query ? (size_t)(query - target.data) : target.length);
    else if (!target.length || target.data[0] != '/')
        buf_add_char(out, '/');
    buf_add(out, target.data, target.length);
}

static void write_head(struct connection *connection, const struct http_head *head,
                       const struct message *answer, struct buf *out)
{
    char onward[ENDPOINT_SIZE];
    buf_printf(out, "%.*s ", (int)head->method.length, head->method.data);
    if (through_http_proxy(connection)) {
        buf_add_str(out, "http://");
        add_authority(connection, endpoint_format(&connection->way.onward, onward), out);
    }
    add_target(url_split(head->target).rest, answer->code & ANSWER_RULED, out);
    buf_printf(out, " HTTP/1.%d\r\nHost: ", head->minor_version);
    if (answer->code & ANSWER_KEEPS_HOST)
        buf_add(out, head->host.data, head->host.length);
    else
        add_authority(connection, answer->text[0], out);
    buf_add_str(out, "\r\n");

    const struct field_changes changes = {.stand_ins = &connection->relay->stand_ins,
                                          .swapped = answer->first,
                                          .uncompressed = connection->exchange.carries_secret,
                                          .only_websocket = answer->code & ANSWER_RULED};
    connection->exchange.upgrade = fields_add_request(head, &changes, out);
    if (answer->text[1][0])
        buf_printf(out, "%s\r\n", answer->text[1]);
    if (through_http_proxy(connection))
        proxy_add_authorization(connection->way.proxy, out);
    buf_add_str(out, "\r\n");
}

static enum next fail_response(struct connection *connection, int code, const char *what)
{
    char hop[ENDPOINT_SIZE];
    return refuse_unreachable(connection, code, "%s%s: %s",
                              connection->way.proxy ? "the upstream proxy " : "",
                              endpoint_format(&connection->way.next_hop, hop), what);
}

static enum next wait_for_response(struct connection *connection)
{
    struct wire *server = &connection->server;
    if (wire_fill(server))
        return NEXT_AGAIN;
    if (!server->ended)
        return NEXT_WAIT;
    /* The server closed an idle connection just as it was reused. The client's connection is closed too,
     * without a 502, because clients retry a request when that happens. */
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
    if (exchange->bodiless)
        head.body = (struct http_body){BODY_ENDED, 0};
    if (exchange->carries_secret && head.encoded && http_body_open(&head.body))
        return fail_response(connection, EPROTO,
                             "compressed its reply unasked, so a secret in it could not be removed");

    const struct needles *secrets = connection->way.scrubbed ? &connection->relay->secrets : NULL;
    AUTO_BUF struct buf passed = {0};
    fields_add_response(wire_input(server), &head, &passed);
    if (secrets)
        needles_replace(secrets, UINT64_MAX, passed.data, passed.length);
    if (exchange->wants_status && (head.status >= HTTP_OK || head.status == HTTP_SWITCHING_PROTOCOLS))
        connection_tell(connection, (struct message){.type = MESSAGE_STATUS, .code = head.status});
    wire_send(&connection->client, passed.data, passed.length);
    wire_consume(server, head.length);
    if (head.status == HTTP_SWITCHING_PROTOCOLS)
        return tunnel_begin(connection);
    if (head.status >= HTTP_OK) {
        exchange->responding = true;
        exchange->persistent &= head.persistent;
        passage_begin(&connection->inward, head.body, secrets, true);
    }
    return NEXT_AGAIN;
}

static enum next pass_response_body(struct connection *connection)
{
    const struct exchange *exchange = &connection->exchange;
    const struct wire *client = &connection->client, *server = &connection->server;
    if (connection_move_inward(connection))
        return NEXT_AGAIN;
    if (connection->inward.body.state == BODY_ENDED) {
        /* A server may answer early, and still read the rest of the request. */
        bool sending = http_body_open(&connection->outward.body) || server->output.length;
        if (sending && !server->deaf && !client->ended && exchange->persistent)
            return NEXT_WAIT;
        return exchange->persistent && !sending ? request_next(connection) : farewell_begin(connection);
    }
    if (connection->inward.body.state != BODY_INVALID && !wire_exhausted(server))
        return NEXT_WAIT;
    if (client->output.length)
        return NEXT_WAIT;
    return server->reset ? NEXT_ABORT : farewell_begin(connection);
}

static bool pass_request_body(struct connection *connection)
{
    struct wire *client = &connection->client;
    bool progress = connection_move_outward(connection);
    /* Look ahead, to tell the server when the client has gone. What is read waits for its own verdict. */
    if (connection->outward.body.state == BODY_ENDED && !client->input.length)
        progress |= wire_fill(client);
    if (wire_exhausted(client))
        progress |= wire_shutdown(&connection->server);
    return progress;
}

static enum next carry_exchange(struct connection *connection)
{
    const struct exchange *exchange = &connection->exchange;
    bool progress = pass_request_body(connection);
    if (connection->client.deaf || connection->client.reset)
        return NEXT_ABORT;
    if (connection->outward.body.state == BODY_INVALID)
        return exchange->responding
                   ? NEXT_ABORT
                   : refuse_request(connection, HTTP_BAD_REQUEST, "the request's chunked body is malformed");
    enum next next = exchange->responding ? pass_response_body(connection) : pass_response_head(connection);
    return next == NEXT_WAIT && progress ? NEXT_AGAIN : next;
}

static enum next send_request(struct connection *connection, const struct message *answer)
{
    struct http_head head;
    struct error err;
    if (answer->type != MESSAGE_ANSWER)
        return refuse_as_told(connection, answer);
    if (http_parse_request(wire_input(&connection->client), &head, &err) != PARSE_DONE)
        return NEXT_ABORT;
    connection->way.scrubbed |= (answer->code & ANSWER_SCRUBS) != 0;
    connection->exchange.carries_secret = answer->first || answer->text[1][0];
    connection->exchange.wants_status = answer->code & ANSWER_WANTS_STATUS;

    AUTO_BUF struct buf rewritten = {0};
    write_head(connection, &head, answer, &rewritten);
    wire_send(&connection->server, rewritten.data, rewritten.length);
    wire_consume(&connection->client, head.length);
    passage_begin(&connection->outward, head.body, &connection->relay->stand_ins, false);
    return connection_enter(connection, carry_exchange, 0);
}

/* Gives the path as rules see it. Returns why they cannot judge the request, or NULL. */
static const char *find_flaw(const struct http_head *head, struct buf *judged, struct error *err)
{
    AUTO_BUF struct buf sent = {0};
    if (http_path_normalise(url_split(head->target).rest, &sent, judged, err) < 0) {
        buf_set(judged, "/");
        return err->message;
    }
    if (judged->length > MESSAGE_TEXT_MAX)
        return "the path is too long";
    return fields_override_request(head) ? "a header field overrides the method or the path" : NULL;
}

enum next forward_begin(struct connection *connection)
{
    const struct needles *stand_ins = &connection->relay->stand_ins;
    struct span text = wire_input(&connection->client);
    struct http_head head;
    struct error err;
    if (http_parse_request(text, &head, &err) != PARSE_DONE)
        return NEXT_ABORT;
    /* The answer to TRACE is the request, with the proxy's credentials in it. */
    if (through_http_proxy(connection) && (span_is(head.method, "TRACE") || span_is(head.method, "TRACK")))
        return refuse_request(connection, HTTP_NOT_IMPLEMENTED, "TRACE is not sent to an upstream proxy");

    AUTO_FREE char *method = xstrndup(head.method.data, head.method.length);
    AUTO_FREE char *host = xstrndup(head.host.data ?: "", head.host.length);
    AUTO_BUF struct buf path = {0};
    const char *flaw = find_flaw(&head, &path, &err);
    return connection_ask(connection,
                          (struct message){MESSAGE_REQUEST,
                                           fields_have_credentials(&head) ? REQUEST_HAS_CREDENTIALS : 0,
                                           .first = needles_find(stand_ins, head.fields),
                                           .second = needles_find(stand_ins, span_take(&text, head.length)),
                                           .text = {method, path.data, host, flaw}},
                          send_request);
}
