/* Carries bytes both ways. The client's first ones wait until the TLS server name in them is judged. */
#include "policy/policy.h"
#include "tracer/gate/judgement.h"
#include "tracer/gate/proto/tls.h"

static bool carry(struct link *from, struct link *to)
{
    bool progress = link_pass(from, to, &(struct http_body){.state = BODY_UNTIL_CLOSE});
    if (link_exhausted(from) && !from->reset)
        progress |= link_shutdown(to);
    return progress;
}

static bool broke(const struct link *from, const struct link *to)
{
    return from->reset && link_exhausted(from) && !to->output.length;
}

static enum step close_for_hello(struct connection *connection, const char *reason)
{
    static const uint8_t access_denied_alert[] = {21, 3, 3, 0, 2, 2, 49};
    route_record_result(connection, EACCES, reason);
    link_send(&connection->client, access_denied_alert, sizeof access_denied_alert);
    return STEP_CLOSE;
}

/* Many names share one server. Without this check, an allowed one would open the way to the rest. */
static enum step check_server_name(struct connection *connection, const char *name)
{
    struct judgement judgement;
    if (judgement_allows_alias(connection, name, strlen(name), &judgement))
        return STEP_AGAIN;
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
               endpoint_format(&connection->route.destination, tunnel));
    sink->note(sink->context, seq, NOTE_REASON, reason.data);
    return judgement.event.enforced ? close_for_hello(connection, reason.data) : STEP_AGAIN;
}

static enum step check_hello(struct connection *connection)
{
    const struct gate_options *options = &connection->gate->options;
    struct link *client = &connection->client;
    bool started = client->input.length > 0, progress = link_fill(client);
    char name[HOST_SIZE];
    enum parse_result result = tls_server_name(link_input(client), name);
    if (result == PARSE_PARTIAL && !client->ended && !connection->expired) {
        if (!started && client->input.length)
            watch_arm(connection->deadline, options->timeout_ms);
        return progress ? STEP_AGAIN : STEP_WAIT;
    }
    connection->hello_seen = true;
    watch_disarm(connection->deadline);
    if (result == PARSE_DONE)
        return name[0] ? check_server_name(connection, name) : STEP_AGAIN;
    bool lenient =
        options->audit_only || policy_default(options->policy, KIND_NETWORK, OP_CONNECT) != DECISION_DENY;
    /* A single byte cannot name a server. */
    if (lenient || connection->route.own_peer || (client->ended && client->input.length < 2))
        return STEP_AGAIN;
    return close_for_hello(connection, "the TLS hello is malformed or incomplete");
}

static enum step relay(struct connection *connection)
{
    struct link *client = &connection->client, *server = &connection->server;
    bool progress = carry(server, client);
    if (connection->hello_seen) {
        progress |= carry(client, server);
    } else {
        enum step step = check_hello(connection);
        if (step == STEP_CLOSE)
            return step;
        progress |= step == STEP_AGAIN;
    }
    if (broke(server, client) || broke(client, server))
        return STEP_ABORT;
    if ((client->hushed || client->deaf) && (server->hushed || server->deaf))
        return STEP_CLOSE;
    return progress ? STEP_AGAIN : STEP_WAIT;
}

enum step tunnel_begin(struct connection *connection)
{
    /* After an HTTP upgrade, the server has been told a name already. */
    connection->hello_seen = connection->protocol == PROTOCOL_PLAIN;
    bool started = !connection->hello_seen && connection->client.input.length;
    return connection_enter(connection, relay, started ? connection_timeout(connection) : 0);
}
