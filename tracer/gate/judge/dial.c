/* From a destination to the addresses that may be tried: judge the name, ask, resolve, judge the addresses.
 * The gate connects to the very addresses that it judged, so DNS cannot answer differently in between. */
#include "policy/revision.h"
#include "tracer/gate/judge/judgement.h"

#include <netdb.h>
#include <string.h>

static void find_addresses(struct client *client);

/* Makes this the way's row, or refuses the client. */
static bool record(struct client *client, const struct judgement *judgement)
{
    struct way *way = &client->way;
    const struct event_sink *sink = &client->gate->options.sink;
    struct error err;
    way->own_peer = judgement->event.request.facts & FACT_OWN_PEER;
    way->address = judgement->event.request.address;
    way->rule_name = judgement->event.verdict.rule_name;
    if (judgement_record(client, judgement, NULL, &way->seq, &err) < 0) {
        client_refuse(client, HTTP_UNAVAILABLE, 0, err.message);
        return false;
    }
    const struct connect_redirect *redirect = way->redirect;
    if (redirect && !judgement_refuses(judgement))
        sink->note(sink->context, way->seq, NOTE_REDIRECT, redirect->to ? redirect->to : redirect->to_unix);
    return true;
}

static void refuse(struct client *client, const struct judgement *judgement)
{
    AUTO_BUF struct buf text = {0};
    request_note_stand_ins(client, &client->way.site, client->way.stand_ins, EACCES);
    judgement_explain(client, judgement, &text);
    client_refuse(client, HTTP_FORBIDDEN, EACCES, text.data);
}

static void proceed(struct client *client)
{
    const struct way *way = &client->way;
    if (way->addresses.count || way_socket_path(way))
        reach_begin(client);
    else
        find_addresses(client);
}

static void take_approval(struct client *client, const struct letter *letter)
{
    struct way *way = &client->way;
    struct judgement judgement;
    judgement_make(client, &way->destination, way->address.family ? &way->address : NULL, &judgement);
    way->approved = letter->code == 0;
    if (way->approved) {
        review_let_through(client, &judgement.event.verdict);
        proceed(client);
    } else {
        way_record_result(client, EACCES, NULL);
        refuse(client, &judgement);
    }
}

/* Records a verdict and acts on it. */
static void settle(struct client *client, const struct judgement *judgement)
{
    if (client->way.approved && !judgement_refuses(judgement)) {
        proceed(client);
        return;
    }
    if (client->way.approved)
        way_record_result(client, EACCES, "the name leads to an address that is denied");
    if (!record(client, judgement))
        return;
    if (judgement_refuses(judgement)) {
        refuse(client, judgement);
    } else if (judgement_asks(judgement)) {
        wait_for_approval(&client->step, &judgement->event, client->way.seq, take_approval);
    } else {
        review_let_through(client, &judgement->event.verdict);
        proceed(client);
    }
}

static int leniency(const struct judgement *judgement)
{
    enum decision decision = judgement->event.verdict.decision;
    return decision == DECISION_ALLOW ? 3 : decision == DECISION_AUDIT ? 2 : decision == DECISION_APPROVE;
}

/* Keeps the addresses with the most lenient verdict, so that one row is true of whichever answers. */
static void judge_addresses(struct client *client)
{
    struct way *way = &client->way;
    struct address_list kept = {0};
    struct judgement judgement = {0};
    int best = -1;
    for (size_t i = 0; i < way->addresses.count; i++) {
        judgement_make(client, &way->destination, &way->addresses.items[i], &judgement);
        if (leniency(&judgement) > best) {
            best = leniency(&judgement);
            kept.count = 0;
        }
        if (leniency(&judgement) == best)
            kept.items[kept.count++] = way->addresses.items[i];
    }
    if (way->addresses.count > 1)
        judgement_make(client, &way->destination, &kept.items[0], &judgement);
    if (!client->gate->options.audit_only)
        way->addresses = kept;
    way->cleared = true;
    settle(client, &judgement);
}

static void fail_lookup(struct client *client, int code, const char *why)
{
    struct way *way = &client->way;
    struct judgement judgement;
    if (!way->cleared && !way->approved) {
        judgement_make(client, &way->destination, NULL, &judgement);
        if (!record(client, &judgement))
            return;
    }
    AUTO_BUF struct buf reason = {0};
    buf_printf(&reason, "cannot resolve %s%s: %s", way_hop_role(way), way->next_hop.host, why);
    dial_fail(client, code, reason.data);
}

static void take_addresses(struct client *client, const struct letter *letter)
{
    if (!letter || letter->code) {
        fail_lookup(client, letter ? EHOSTUNREACH : ETIMEDOUT,
                    letter ? gai_strerror(letter->code) : "DNS gave no answer in time");
        return;
    }
    client->way.addresses = letter->addresses;
    if (client->way.cleared)
        reach_begin(client);
    else
        judge_addresses(client);
}

static void find_addresses(struct client *client)
{
    struct letter known = {0};
    if (lookup_known(client->gate->options.policy, &client->way.next_hop, &known.addresses))
        take_addresses(client, &known);
    else
        client_look_up(client, client->way.next_hop.host, take_addresses);
}

/* The tracer has judged and recorded this connection. The client was told that it succeeded, and so will not
 * try localhost's other address by itself. */
static void follow_tracer(struct client *client)
{
    struct way *way = &client->way;
    struct judgement judgement;
    struct address_list local = {0};
    way->seq = client->caller.seq;
    way->rule_name = client->caller.rule_name;
    way->address = way->destination.address;
    way->awakenings = client->caller.awakenings;
    if (!way->redirect &&
        lookup_known(client->gate->options.policy, &(struct endpoint){.host = "localhost"}, &local) &&
        address_list_has(&local, &way->address)) {
        way->addresses =
            (struct address_list){{way->address, local.items[way->address.family == AF_INET]}, 2};
        judgement_make(client,
                       &(struct endpoint){.address = way->addresses.items[1], .port = way->destination.port},
                       NULL, &judgement);
        way->addresses.count -= !decision_grants(judgement.event.verdict.decision);
    }
    proceed(client);
}

/* The way has its destination, and nothing else yet. */
static void follow_way(struct client *client, const struct connect_redirect *redirect)
{
    const struct gate_options *options = &client->gate->options;
    struct way *way = &client->way;
    const struct endpoint *destination = &way->destination;
    struct error err;
    way->awakenings = *client->gate->link.awakenings;
    way->site = sites_find(&client->gate->sites, destination);
    way->onward = *destination;
    way->redirect = redirect;
    if (redirect && redirect->to &&
        endpoint_parse(redirect->to, strlen(redirect->to), destination->port, &way->onward, &err) < 0) {
        error_add_context(&err, "connect_redirects entry %s", redirect->name);
        client_refuse(client, HTTP_BAD_GATEWAY, 0, err.message);
        return;
    }
    if (!way_socket_path(way) && !client_is_direct(client))
        way->proxy = upstream_choose(&options->upstream, &way->onward, way->plain);
    way->next_hop = way->proxy ? way->proxy->endpoint : way->onward;

    /* The user chose a proxy, and the policy a redirect's end: their addresses are not judged. */
    way->cleared = way->proxy || redirect || client_is_direct(client);
    if (client_is_direct(client)) {
        follow_tracer(client);
        return;
    }
    if (!way->cleared && lookup_known(options->policy, destination, &way->addresses)) {
        judge_addresses(client);
        return;
    }

    /* The name comes first, because a DNS query for it would itself carry data out. */
    struct judgement judgement;
    judgement_make(client, destination, NULL, &judgement);
    if (way->cleared || judgement_asks(&judgement) ||
        (judgement_refuses(&judgement) &&
         !policy_needs_address(policy_current(options->policy), &judgement.event.request)))
        settle(client, &judgement);
    else
        find_addresses(client);
}

void dial_begin(struct client *client, const struct endpoint *destination, bool plain, uint64_t stand_ins)
{
    char target[ENDPOINT_SIZE];
    wait_cancel(&client->review);
    client->exchange.live = false;
    client->spared_count = 0;
    client->way = (struct way){.destination = *destination, .plain = plain, .stand_ins = stand_ins};
    follow_way(client,
               policy_connect_redirect(client->gate->options.policy, endpoint_format(destination, target)));
}

void dial_fail(struct client *client, int code, const char *reason)
{
    const struct way failed = client->way;
    way_record_result(client, code, reason);
    if (failed.redirect && failed.redirect->retry_original) {
        client->way = (struct way){
            .destination = failed.destination, .plain = failed.plain, .stand_ins = failed.stand_ins};
        follow_way(client, NULL);
        return;
    }
    request_note_stand_ins(client, &failed.site, failed.stand_ins, code);
    client_refuse(client, code == ETIMEDOUT ? HTTP_GATEWAY_TIMEOUT : HTTP_BAD_GATEWAY, code, reason);
}
