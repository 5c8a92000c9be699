/* Carries bytes both ways. The client's first ones wait until it is known what they start: TLS, whose server
 * name may need a verdict; HTTP, which the gate may have to read; or something else. */
#include "policy/util/text.h"
#include "tracer/gate/proto/tls.h"
#include "tracer/gate/relay/refusal.h"

#include <errno.h>

/* How long bytes that could start a request line wait for its end, where other protocols may pass too. */
#define REQUEST_LINE_PATIENCE_MS 1000

static const struct http_body endless = {.state = BODY_UNTIL_CLOSE};

static bool pass_end(const struct wire *from, struct wire *to)
{
    return wire_exhausted(from) && !from->reset && wire_shutdown(to);
}

static bool broke(const struct wire *from, const struct wire *to)
{
    return from->reset && wire_exhausted(from) && !to->output.length;
}

static enum next carry(struct connection *connection);

static enum next open_unread(struct connection *connection, const struct needles *sought)
{
    connection->opening_seen = true;
    passage_begin(&connection->outward, endless, sought, false);
    return connection_enter(connection, carry, 0);
}

static enum next take_hello_answer(struct connection *connection, const struct message *answer)
{
    static const uint8_t access_denied_alert[] = {21, 3, 3, 0, 2, 2, 49};
    struct endpoint site;
    struct error err;
    if (answer->type != MESSAGE_ANSWER) {
        wire_send(&connection->client, access_denied_alert, sizeof access_denied_alert);
        return NEXT_CLOSE;
    }
    if (!(answer->code & ANSWER_ENDS_TLS))
        return open_unread(connection, NULL);
    if (endpoint_parse(answer->text[0], strlen(answer->text[0]), 0, &site, &err) < 0)
        return NEXT_ABORT;
    return intercept_begin(connection, &site);
}

/* PARSE_DONE if the text starts with a request for a path, as one to a server does. */
static enum parse_result find_request_line(struct span text)
{
    bool whole = memchr(text.data, '\n', text.length);
    struct span line = span_split(&text, '\n');
    size_t letters = strspn(line.data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    size_t rest = line.length - letters;
    if (!letters || line.length >= HTTP_HEAD_MAX ||
        strncmp(line.data + letters, " /", rest < 2 ? rest : 2) != 0)
        return PARSE_INVALID;
    if (!whole)
        return PARSE_PARTIAL;
    return memmem(line.data, line.length, " HTTP/1.", strlen(" HTTP/1.")) ? PARSE_DONE : PARSE_INVALID;
}

/* A client of another protocol, such as ssh, cannot read the 400 that it is about to get. */
static void report_unless_http(const struct connection *connection, struct span opening)
{
    struct http_head head;
    struct error ignored;
    if (http_parse_request(opening, &head, &ignored) != PARSE_INVALID)
        return;
    char site[ENDPOINT_SIZE];
    AUTO_BUF struct buf reason = {0};
    buf_printf(&reason,
               "%s is under http_rules, and the client did not speak HTTP; `ports` limits such a rule",
               endpoint_format(&connection->way.destination, site));
    connection_tell(connection, (struct message){MESSAGE_RESULT, EPROTO, .text = {reason.data}});
}

/* Decides what becomes of the tunnel, or returns NEXT_WAIT for more bytes. */
static enum next classify(struct connection *connection, bool more_may_come)
{
    const struct way *way = &connection->way;
    struct span opening = wire_input(&connection->client);
    char name[HOST_SIZE];
    enum parse_result hello = tls_server_name(opening, name);
    if (hello == PARSE_PARTIAL && more_may_come)
        return NEXT_WAIT;
    if (tls_starts(opening) || (hello != PARSE_DONE && connection->expired)) {
        bool expected = hello == PARSE_DONE && (!name[0] || text_equal(name, way->destination.host));
        if (expected && !(way->flags & WAY_ASKS_HELLO))
            return open_unread(connection, NULL);
        return connection_ask(
            connection,
            (struct message){MESSAGE_HELLO, hello != PARSE_DONE, .text = {hello == PARSE_DONE ? name : ""}},
            take_hello_answer);
    }
    enum parse_result line = way->flags & WAY_MAY_READ ? find_request_line(opening) : PARSE_INVALID;
    if (line != PARSE_DONE && (way->flags & WAY_MUST_READ))
        report_unless_http(connection, opening);
    if (line == PARSE_DONE || (way->flags & WAY_MUST_READ))
        return request_begin_tunnelled(connection);
    return line == PARSE_PARTIAL && more_may_come ? NEXT_WAIT
                                                  : open_unread(connection, &connection->relay->stand_ins);
}

static void start_deadline(struct connection *connection)
{
    const struct buf *input = &connection->client.input;
    if (input->length)
        watch_arm(connection->deadline,
                  input->data[0] >= 'A' ? REQUEST_LINE_PATIENCE_MS : connection_timeout(connection));
}

static enum next check_opening(struct connection *connection)
{
    struct wire *client = &connection->client;
    bool started = client->input.length > 0, progress = wire_fill(client);
    if (!started)
        start_deadline(connection);
    enum next next = classify(connection, !client->ended && !connection->expired);
    return next == NEXT_WAIT && progress ? NEXT_AGAIN : next;
}

static enum next carry(struct connection *connection)
{
    struct wire *client = &connection->client, *server = &connection->server;
    bool progress = false;
    if (connection->opening_seen) {
        progress |= connection_move_outward(connection);
        progress |= pass_end(client, server);
    } else {
        enum next next = check_opening(connection);
        if (next != NEXT_WAIT)
            return next;
    }
    progress |= connection_move_inward(connection);
    progress |= pass_end(server, client);
    if (broke(server, client) || broke(client, server))
        return NEXT_ABORT;
    if ((client->hushed || client->deaf) && (server->hushed || server->deaf))
        return NEXT_CLOSE;
    return progress ? NEXT_AGAIN : NEXT_WAIT;
}

enum next tunnel_begin(struct connection *connection)
{
    /* A server's WebSocket frames are not masked, so they are scrubbed like any other bytes. */
    passage_begin(&connection->inward, endless, connection->way.scrubbed ? &connection->relay->secrets : NULL,
                  true);
    /* After an HTTP upgrade, the server has been told a name already. */
    if (connection->protocol == PROTOCOL_PLAIN || connection->protocol == PROTOCOL_TUNNELLED)
        return open_unread(connection, &connection->relay->stand_ins);
    connection_enter(connection, carry, 0);
    start_deadline(connection);
    return NEXT_AGAIN;
}
