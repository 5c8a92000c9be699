#include "tracer/gate/judge/judgement.h"

#include "policy/revision.h"
#include "policy/util/clock.h"

#include <string.h>

bool gate_reaches_session(const struct gate *gate, const struct ip_address *address, uint16_t port)
{
    const struct gate_options *options = &gate->options;
    return ip_is_loopback(address) && options->owns_listener &&
           options->owns_listener(options->listener_context, address, port);
}

void judgement_decide(const struct client *client, struct request request, struct judgement *out)
{
    const struct gate_options *options = &client->gate->options;
    request.program = client->caller.program;
    request.ancestors = client->caller.ancestors;
    struct verdict verdict = policy_decide(policy_current(options->policy), &request);
    out->event = (struct event){
        .time_ns = clock_wall_ns(),
        .process_id = client->caller.process_id,
        .pid = client->caller.pid,
        .request = request,
        .verdict = verdict,
        .enforced = !options->audit_only || verdict.fixed,
    };
    out->event.result = judgement_refuses(out) ? EACCES : RESULT_NOT_OBSERVED;
}

void judgement_make(const struct client *client, const struct endpoint *endpoint,
                    const struct ip_address *address, struct judgement *out)
{
    out->endpoint = *endpoint;
    struct request request = {
        .kind = KIND_NETWORK,
        .operation = OP_CONNECT,
        .facts = FACT_VIA_GATE,
        .target = endpoint_format(endpoint, out->target),
        .second = endpoint->host[0] ? out->endpoint.host : NULL,
        .address = address ? *address : endpoint->address,
        .port = endpoint->port,
    };
    /* A client that ignores NO_PROXY asks the gate for the session's own servers. */
    if (gate_reaches_session(client->gate, &request.address, request.port))
        request.facts |= FACT_OWN_PEER;
    judgement_decide(client, request, out);
}

void judgement_of_exchange(const struct client *client, enum refusal refusal, struct judgement *out)
{
    const struct exchange *exchange = &client->exchange;
    judgement_decide(client,
                     (struct request){.kind = KIND_HTTP,
                                      .operation = OP_REQUEST,
                                      .facts = FACT_VIA_GATE,
                                      .refusal = refusal,
                                      .target = exchange->target,
                                      .second = exchange->method,
                                      .port = exchange->site.port},
                     out);
}

bool judgement_asks(const struct judgement *judgement)
{
    return judgement->event.enforced && judgement->event.verdict.decision == DECISION_APPROVE;
}

bool judgement_refuses(const struct judgement *judgement)
{
    enum decision decision = judgement->event.verdict.decision;
    return judgement->event.enforced && !decision_grants(decision) && decision != DECISION_APPROVE;
}

bool judgement_allows_alias(const struct client *client, const struct endpoint *alias, struct judgement *out)
{
    const struct way *way = &client->way;
    judgement_make(client, alias, NULL, out);
    return way->own_peer || endpoint_equal(alias, &way->destination) ||
           decision_grants(out->event.verdict.decision);
}

int judgement_record(const struct client *client, const struct judgement *judgement, const char *reason,
                     int64_t *seq, struct error *err)
{
    const struct event_sink *sink = &client->gate->options.sink;
    int64_t row = sink->event(sink->context, &judgement->event, err);
    *seq = row < 0 ? 0 : row;
    if (reason)
        sink->note(sink->context, *seq, NOTE_REASON, reason);
    return row < 0 ? error_prefix(err, "cannot record the connection") : 0;
}

void judgement_record_failure(const struct client *client)
{
    struct judgement judgement;
    struct error ignored;
    int64_t seq;
    const struct endpoint *wanted =
        client_is_direct(client) ? &client->caller.destination : &client->way.destination;
    const struct endpoint gate = {.address = {AF_INET, {127, 0, 0, 1}}, .port = client->gate->port};
    judgement_make(client, wanted->port ? wanted : &gate, NULL, &judgement);
    judgement.event.request.refusal = REFUSAL_FAILED;
    judgement_decide(client, judgement.event.request, &judgement);
    judgement.event.result = ECONNABORTED;
    if (client->caller.pid &&
        judgement_record(client, &judgement, client->gate->link.failure.message, &seq, &ignored) < 0)
        return; /* the session ends for that at its next call */
}

static void add_allow_flag(struct buf *out, struct endpoint endpoint)
{
    char text[ENDPOINT_SIZE];
    endpoint_format(&endpoint, text);
    if (endpoint.port == 80 || endpoint.port == 443)
        *strrchr(text, ':') = '\0';
    buf_printf(out, text[0] == '[' ? " --allow '%s'" : " --allow %s", text);
}

static void add_advice(const struct client *client, const struct judgement *judgement, struct buf *out)
{
    const struct event *event = &judgement->event;
    struct judgement by_name;
    judgement_make(client, &judgement->endpoint, NULL, &by_name);

    buf_add_str(out, "To allow it, the user can run agenttrace with");
    if (judgement_refuses(&by_name) || !judgement->endpoint.host[0] || !event->request.address.family)
        add_allow_flag(out, judgement->endpoint);
    else
        add_allow_flag(out,
                       (struct endpoint){.address = event->request.address, .port = event->request.port});
    if (client->gate->options.offline)
        buf_add_str(out, " in place of --net none");
    else if (event->verdict.rule)
        buf_printf(out, ", or, where that rule comes first, with an --overlay that replaces it");
    buf_add_char(out, '.');
}

void judgement_explain(const struct client *client, const struct judgement *judgement, struct buf *out)
{
    const struct event *event = &judgement->event;
    const struct request *request = &event->request;
    const char *after = event->verdict.rule ? rule_describe(event->verdict.rule).after : NULL;
    AUTO_BUF struct buf message = {0};
    if (request->kind == KIND_HTTP)
        buf_printf(out, "the request %s %s", request->second, request->target);
    else
        buf_printf(out, "the connection to %s", request->target);
    buf_printf(out, " was %s rule \"%s\".\n", judgement_asks(judgement) ? "not approved under" : "denied by",
               event->verdict.rule_name);
    verdict_message(&event->verdict, request, &message);
    if (message.length)
        buf_printf(out, "%s\n", message.data);
    if (after)
        buf_printf(out, "That rule holds since a call was let through under rule \"%s\".", after);
    else if (request->kind == KIND_HTTP)
        buf_add_str(out, "`agenttrace why` shows the user how to allow it.");
    else
        add_advice(client, judgement, out);
}

void way_record_result(const struct client *client, int code, const char *reason)
{
    const struct event_sink *sink = &client->gate->options.sink;
    sink->result(sink->context, client->way.seq, code);
    if (reason)
        sink->note(sink->context, client->way.seq, NOTE_REASON, reason);

    struct gate_failures *failures = client->gate->options.failures;
    if (failures && reason && code != EACCES && (client->way.proxy || code == EPROTO)) {
        failures->count++;
        buf_set(&failures->last_reason, reason);
    }
}
