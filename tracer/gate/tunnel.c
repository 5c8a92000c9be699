/* Carries bytes both ways. The client's first ones wait until the TLS server name in them is judged. */
#include "policy/policy.h"
#include "tracer/gate/judgement.h"
#include "tracer/gate/proto/tls.h"

static bool carry(struct wire *from, struct wire *to)
{
    bool progress = wire_pass(from, to, &(struct http_body){.state = BODY_UNTIL_CLOSE});
    if (wire_exhausted(from) && !from->reset)
        progress |= wire_shutdown(to);
    return progress;
}

static bool broke(const struct wire *from, const struct wire *to)
{
    return from->reset && wire_exhausted(from) && !to->output.length;
}

static enum next close_for_hello(struct connection *connection, const char *reason)
{
    static const uint8_t access_denied_alert[] = {21, 3, 3, 0, 2, 2, 49};
    way_record_result(connection, EACCES, reason);
    wire_send(&connection->client, access_denied_alert, sizeof access_denied_alert);
    return NEXT_CLOSE;
}

/* Many names share one server. Without this check, an allowed one would open the way to the rest. */
static enum next check_server_name(struct connection *connection, const char *name)
{
    struct judgement judgement;
    if (judgement_allows_alias(connection, name, strlen(name), &judgement))
        return NEXT_AGAIN;
    int64_t seq;
    struct error err;
    if (judgement.event.enforced)
        judgement.event.result = EACCES;
    if (judgement_record(connection, &judgement, &seq, &err) < 0)
        return close_for_hello(connection, err.message);

    const struct event_sink *sink = &connection->gate->options.sink;
    char tunnel[ENDPOINT_SIZE];
    AUTO_BUF struct buf reason = {0};
    buf_printf(&reason, "a TLS hello named %s inside a tunnel to %s", name,
               endpoint_format(&connection->way.destination, tunnel));
    sink->note(sink->context, seq, NOTE_REASON, reason.data);
    return judgement.event.enforced ? close_for_hello(connection, reason.data) : NEXT_AGAIN;
}

static enum next check_hello(struct connection *connection)
{
    const struct gate_options *options = &connection->gate->options;
    struct wire *client = &connection->client;
    bool started = client->input.length > 0, progress = wire_fill(client);
    char name[HOST_SIZE];
    enum parse_result result = tls_server_name(wire_input(client), name);
    if (result == PARSE_PARTIAL && !client->ended && !connection->expired) {
        if (!started && client->input.length)
            watch_arm(connection->deadline, options->timeout_ms);
        return progress ? NEXT_AGAIN : NEXT_WAIT;
    }
    connection->hello_seen = true;
    watch_disarm(connection->deadline);
    if (result == PARSE_DONE)
        return name[0] ? check_server_name(connection, name) : NEXT_AGAIN;
    bool lenient =
        options->audit_only || policy_default(options->policy, KIND_NETWORK, OP_CONNECT) != DECISION_DENY;
    /* A single byte cannot name a server. */
    if (lenient || connection->way.own_peer || (client->ended && client->input.length < 2))
        return NEXT_AGAIN;
    return close_for_hello(connection, "the TLS hello is malformed or incomplete");
}

static enum next relay(struct connection *connection)
{
    struct wire *client = &connection->client, *server = &connection->server;
    bool progress = carry(server, client);
    if (connection->hello_seen) {
        progress |= carry(client, server);
    } else {
        enum next next = check_hello(connection);
        if (next == NEXT_CLOSE)
            return next;
        progress |= next == NEXT_AGAIN;
    }
    if (broke(server, client) || broke(client, server))
        return NEXT_ABORT;
    if ((client->hushed || client->deaf) && (server->hushed || server->deaf))
        return NEXT_CLOSE;
    return progress ? NEXT_AGAIN : NEXT_WAIT;
}

enum next tunnel_begin(struct connection *connection)
{
    /* After an HTTP upgrade, the server has been told a name already. */
    connection->hello_seen = connection->protocol == PROTOCOL_PLAIN;
    bool started = !connection->hello_seen && connection->client.input.length;
    return connection_enter(connection, relay, started ? connection_timeout(connection) : 0);
}
