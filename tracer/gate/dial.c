/* From a destination to the addresses that may be tried: judge the name, ask, resolve, judge the addresses.
 * The gate connects to the very addresses that it judged, so DNS cannot answer differently in between. */
#include "policy/policy.h"
#include "tracer/gate/refusal.h"

#include <netdb.h>

static enum next find_addresses(struct connection *connection);

/* Makes this the way's row. */
static int record(struct connection *connection, const struct judgement *judgement, struct error *err)
{
    struct way *way = &connection->way;
    const struct event_sink *sink = &connection->gate->options.sink;
    way->own_peer = judgement->event.request.facts & FACT_OWN_PEER;
    if (judgement_record(connection, judgement, &way->seq, err) < 0)
        return -1;
    const struct connect_redirect *redirect = way->redirect;
    if (redirect && !judgement_refuses(judgement))
        sink->note(sink->context, way->seq, NOTE_REDIRECT, redirect->to ? redirect->to : redirect->to_unix);
    return 0;
}

static enum next proceed(struct connection *connection)
{
    const struct way *way = &connection->way;
    return way->addresses.count || way_socket_path(way) ? reach_begin(connection)
                                                        : find_addresses(connection);
}

static enum next await_approval(struct connection *connection)
{
    struct way *way = &connection->way;
    if (connection->ticket) {
        /* Withdraw the question when nobody is left to use the answer. */
        while (connection->client.input.length < HTTP_HEAD_MAX && wire_fill(&connection->client))
            ;
        return connection->client.ended ? NEXT_CLOSE : NEXT_WAIT;
    }
    way->approved = connection->letter_code == 0;
    if (way->approved)
        return proceed(connection);
    struct judgement judgement;
    judgement_make(connection, &way->destination, way->addresses.count ? way->addresses.items : NULL,
                   &judgement);
    way_record_result(connection, EACCES, NULL);
    return refuse_destination(connection, &judgement);
}

static enum next ask(struct connection *connection, const struct judgement *judgement)
{
    const struct approval_hook *hook = &connection->gate->options.approval;
    uint64_t ticket = connection_await(connection);
    enum hook_answer answer =
        hook->ask ? hook->ask(hook->context, &judgement->event, connection->way.seq, ticket) : HOOK_REFUSE;
    if (answer == HOOK_PARK) {
        connection->asking = true;
    } else {
        connection_stop_waiting(connection);
        connection->letter_code = answer == HOOK_PROCEED ? 0 : EACCES;
    }
    return connection_enter(connection, await_approval, 0);
}

/* Records a verdict and acts on it. */
static enum next settle(struct connection *connection, const struct judgement *judgement)
{
    struct error err;
    if (connection->way.approved && !judgement_refuses(judgement))
        return proceed(connection);
    if (connection->way.approved)
        way_record_result(connection, EACCES, "the name leads to an address that is denied");
    if (record(connection, judgement, &err) < 0)
        return refuse_request(connection, HTTP_UNAVAILABLE, err.message);
    if (judgement_refuses(judgement))
        return refuse_destination(connection, judgement);
    return judgement_asks(judgement) ? ask(connection, judgement) : proceed(connection);
}

static int leniency(const struct judgement *judgement)
{
    enum decision decision = judgement->event.verdict.decision;
    return decision == DECISION_ALLOW ? 3 : decision == DECISION_AUDIT ? 2 : decision == DECISION_APPROVE;
}

/* Keeps the addresses with the most lenient verdict, so that one row is true of whichever answers. */
static enum next judge_addresses(struct connection *connection)
{
    struct way *way = &connection->way;
    struct address_list kept = {0};
    struct judgement judgement;
    int best = -1;
    for (size_t i = 0; i < way->addresses.count; i++) {
        judgement_make(connection, &way->destination, &way->addresses.items[i], &judgement);
        if (leniency(&judgement) > best) {
            best = leniency(&judgement);
            kept.count = 0;
        }
        if (leniency(&judgement) == best)
            kept.items[kept.count++] = way->addresses.items[i];
    }
    if (!connection->gate->options.audit_only)
        way->addresses = kept;
    way->cleared = true;
    judgement_make(connection, &way->destination, &kept.items[0], &judgement);
    return settle(connection, &judgement);
}

static enum next fail_lookup(struct connection *connection, int code, const char *why)
{
    struct way *way = &connection->way;
    struct judgement judgement;
    struct error err;
    if (!way->cleared && !way->approved) {
        judgement_make(connection, &way->destination, NULL, &judgement);
        if (record(connection, &judgement, &err) < 0)
            return refuse_request(connection, HTTP_UNAVAILABLE, err.message);
    }
    AUTO_BUF struct buf reason = {0};
    buf_printf(&reason, "cannot resolve %s%s: %s", way_hop_role(way), way->next_hop.host, why);
    return dial_fail(connection, code, reason.data);
}

static enum next await_lookup(struct connection *connection)
{
    if (connection->ticket)
        return connection->expired ? fail_lookup(connection, ETIMEDOUT, "DNS gave no answer in time")
                                   : NEXT_WAIT;
    if (connection->letter_code)
        return fail_lookup(connection, EHOSTUNREACH, gai_strerror(connection->letter_code));
    return connection->way.cleared ? reach_begin(connection) : judge_addresses(connection);
}

static enum next find_addresses(struct connection *connection)
{
    struct way *way = &connection->way;
    connection->letter_code = 0;
    if (!lookup_known(connection->gate->options.policy, &way->next_hop, &way->addresses))
        mailbox_order_lookup(connection->gate->mailbox, connection_await(connection), way->next_hop.host);
    return connection_enter(connection, await_lookup, connection_timeout(connection));
}

static enum next follow_way(struct connection *connection, const struct endpoint *destination,
                            const struct connect_redirect *redirect)
{
    const struct gate_options *options = &connection->gate->options;
    struct way *way = &connection->way;
    struct error err;
    *way = (struct way){.destination = *destination, .onward = *destination, .redirect = redirect};
    if (redirect && redirect->to &&
        endpoint_parse(redirect->to, strlen(redirect->to), destination->port, &way->onward, &err) < 0) {
        error_add_context(&err, "connect_redirects entry %s", redirect->name);
        return refuse_request(connection, HTTP_BAD_GATEWAY, err.message);
    }
    if (!way_socket_path(way))
        way->proxy =
            upstream_choose(&options->upstream, &way->onward, connection->protocol == PROTOCOL_PLAIN);
    way->next_hop = way->proxy ? way->proxy->endpoint : way->onward;

    /* The user chose a proxy, and the policy a redirect's end: their addresses are not judged. */
    way->cleared = way->proxy || redirect;
    if (!way->cleared && lookup_known(options->policy, destination, &way->addresses))
        return judge_addresses(connection);

    /* The name comes first, because a DNS query for it would itself carry data out. */
    struct judgement judgement;
    judgement_make(connection, destination, NULL, &judgement);
    bool stops_here =
        judgement_asks(&judgement) ||
        (judgement_refuses(&judgement) && !policy_needs_address(options->policy, &judgement.event.request));
    return way->cleared || stops_here ? settle(connection, &judgement) : find_addresses(connection);
}

enum next dial_begin(struct connection *connection, const struct endpoint *destination)
{
    char target[ENDPOINT_SIZE];
    endpoint_format(destination, target);
    connection_end_way(connection, false);
    return follow_way(connection, destination,
                      policy_connect_redirect(connection->gate->options.policy, target));
}

enum next dial_fail(struct connection *connection, int code, const char *reason)
{
    const struct connect_redirect *redirect = connection->way.redirect;
    if (!redirect || !redirect->retry_original)
        return refuse_unreachable(connection, code, "%s", reason);
    struct endpoint original = connection->way.destination;
    way_record_result(connection, code, reason);
    connection_end_way(connection, false);
    return follow_way(connection, &original, NULL);
}
