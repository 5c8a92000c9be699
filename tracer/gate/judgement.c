#include "tracer/gate/judgement.h"

#include "policy/util/clock.h"

void judgement_make(const struct connection *connection, const struct endpoint *endpoint,
                    const struct ip_address *address, struct judgement *out)
{
    const struct gate_options *options = &connection->gate->options;
    out->endpoint = *endpoint;
    struct request request = {
        .kind = KIND_NETWORK,
        .operation = OP_CONNECT,
        .facts = FACT_VIA_GATE,
        .program = connection->caller.program,
        .target = endpoint_format(endpoint, out->target),
        .second = endpoint->host[0] ? out->endpoint.host : NULL,
        .address = address ? *address : endpoint->address,
        .port = endpoint->port,
    };
    /* A client that ignores NO_PROXY asks the gate for the session's own servers. */
    if (ip_is_loopback(&request.address) && options->owns_listener &&
        options->owns_listener(options->listener_context, &request.address, request.port))
        request.facts |= FACT_OWN_PEER;

    struct verdict verdict = policy_decide(options->policy, &request);
    out->event = (struct event){
        .time_ns = clock_wall_ns(),
        .process_id = connection->caller.process_id,
        .pid = connection->caller.pid,
        .request = request,
        .verdict = verdict,
        .enforced = !options->audit_only || verdict.fixed,
    };
    out->event.result = judgement_refuses(out) ? EACCES : RESULT_NOT_OBSERVED;
}

bool judgement_asks(const struct judgement *judgement)
{
    return judgement->event.enforced && judgement->event.verdict.decision == DECISION_APPROVE;
}

bool judgement_refuses(const struct judgement *judgement)
{
    enum decision decision = judgement->event.verdict.decision;
    return judgement->event.enforced && decision != DECISION_ALLOW && decision != DECISION_AUDIT &&
           decision != DECISION_APPROVE;
}

bool judgement_allows_alias(const struct connection *connection, const char *name, size_t length,
                            struct judgement *out)
{
    const struct way *way = &connection->way;
    struct endpoint alias = {.port = way->destination.port};
    if (!endpoint_set_host(&alias, name, length))
        alias = way->destination;
    judgement_make(connection, &alias, NULL, out);
    return way->own_peer || endpoint_equal(&alias, &way->destination) ||
           out->event.verdict.decision == DECISION_ALLOW || out->event.verdict.decision == DECISION_AUDIT;
}

int judgement_record(const struct connection *connection, const struct judgement *judgement, int64_t *seq,
                     struct error *err)
{
    const struct event_sink *sink = &connection->gate->options.sink;
    int64_t row = sink->event(sink->context, &judgement->event, err);
    *seq = row < 0 ? 0 : row;
    return row < 0 ? error_prefix(err, "cannot record the connection") : 0;
}

void way_record_result(const struct connection *connection, int code, const char *reason)
{
    const struct event_sink *sink = &connection->gate->options.sink;
    sink->result(sink->context, connection->way.seq, code);
    if (reason)
        sink->note(sink->context, connection->way.seq, NOTE_REASON, reason);
}

void way_record_traffic(struct connection *connection)
{
    const struct event_sink *sink = &connection->gate->options.sink;
    const struct wire *server = &connection->server;
    struct way *way = &connection->way;
    if (!way->established || way->recorded_traffic == server->sent + server->received + 1)
        return;
    /* One more than the sum, so that a connection that carried nothing is recorded as such, once. */
    way->recorded_traffic = server->sent + server->received + 1;
    sink->traffic(sink->context, way->seq, server->sent, server->received);
}
