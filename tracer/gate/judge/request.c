/* Decides about one HTTP request: which site it is for, whether the rules let it pass, and which secrets go
 * into it. */
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/gate/judge/judgement.h"

#include <ctype.h>

static void record_stand_ins(struct client *client, const struct endpoint *site, uint64_t stand_ins, int code,
                             const char *reason)
{
    const struct secrets *secrets = &client->gate->options.secrets;
    for (size_t i = 0; i < secrets->count; i++) {
        struct judgement judgement;
        struct error ignored;
        int64_t seq;
        if (!(stand_ins >> i & 1))
            continue;
        judgement_decide(client,
                         (struct request){.kind = KIND_HTTP,
                                          .operation = OP_SEND,
                                          .facts = FACT_VIA_GATE,
                                          .target = endpoint_format(site, judgement.target),
                                          .second = secrets->items[i].name,
                                          .port = site->port},
                         &judgement);
        judgement.event.result = code;
        if (judgement_record(client, &judgement, reason, &seq, &ignored) < 0)
            return;
    }
}

void request_note_stand_ins(struct client *client, const struct endpoint *site, uint64_t stand_ins, int code)
{
    const struct secrets *secrets = &client->gate->options.secrets;
    stand_ins &= ~client->way.sighted;
    if (stand_ins)
        stand_ins &= ~secrets_with_twins(secrets, secrets_bound_to(secrets, site));
    client->way.sighted |= stand_ins;
    record_stand_ins(client, site, stand_ins, code, NULL);
}

void request_note_status(struct client *client, int status)
{
    const struct event_sink *sink = &client->gate->options.sink;
    struct exchange *exchange = &client->exchange;
    AUTO_FREE char *text = xasprintf("%d", status);
    sink->result(sink->context, exchange->seq, 0);
    sink->note(sink->context, exchange->seq, NOTE_STATUS, text);
    exchange->live &= status == HTTP_SWITCHING_PROTOCOLS;
}

/* A server picks its site by the Host field. Where the client gave only an address, so does the gate. */
static struct endpoint choose_site(const struct client *client, const struct endpoint *host)
{
    const struct sites *sites = &client->gate->sites;
    const struct way *way = &client->way;
    if (way->ends_tls || way->destination.host[0] || !host->port || !sites_guard(sites, host))
        return way->site;
    bool pinned = sites_pin(sites, host->host, &way->destination.address);
    bool site_ruled = sites_rule(sites, &way->site);
    return (sites_rule(sites, host) ? pinned || !site_ruled : pinned && !site_ruled) ? *host : way->site;
}

/* Whether the client's Host field is passed on to a site that has no rule or secret. If the field names a
 * host that has http_rules, or one that is not allowed, it is replaced by the site's name. */
static bool keeps_host(const struct client *client, const struct endpoint *host)
{
    const struct sites *sites = &client->gate->sites;
    struct judgement judgement;
    if (!host->port || sites_rule(sites, host))
        return false;
    return client_is_direct(client) || judgement_allows_alias(client, host, &judgement) ||
           !judgement.event.enforced;
}

/* Why no secret may go to the site over this way, or NULL. */
static const char *find_danger(const struct client *client)
{
    const struct way *way = &client->way;
    const struct endpoint *site = &client->exchange.site;
    if (way->ends_tls)
        return NULL;
    const struct ip_address *address = way->attempts ? &way->addresses.items[way->attempts - 1] : NULL;
    if (way->proxy || (address && !ip_is_loopback(address)))
        return "a secret goes only over TLS, or to this machine";
    if (!endpoint_equal(site, &way->site) &&
        !sites_pin(&client->gate->sites, site->host, &way->destination.address))
        return "the Host field does not name this server";
    if (way->own_peer || (address && gate_reaches_session(client->gate, address, way->next_hop.port)))
        return "that server belongs to the session";
    return NULL;
}

static bool is_gits(const char *path)
{
    return text_ends_with(path, "/info/refs") || text_ends_with(path, "/git-upload-pack") ||
           text_ends_with(path, "/git-receive-pack") || strstr(path, "/info/lfs/");
}

/* git, Maven and Gradle send no credentials until a 401 makes them look for some. */
static const char *choose_header(const struct secrets *secrets, uint64_t usable, const char *path)
{
    const char *for_git = NULL;
    for (size_t i = 0; i < secrets->count; i++) {
        if (!(usable >> i & 1))
            continue;
        if (secrets->items[i].header)
            return secrets->items[i].header;
        for_git = for_git ?: secrets->items[i].git_header;
    }
    return is_gits(path) ? for_git : NULL;
}

/* Fills in the answer's secrets. Returns why a stand-in cannot be swapped, or NULL. */
static const char *choose_secrets(struct client *client, const struct message *question)
{
    const struct secrets *secrets = &client->gate->options.secrets;
    struct message *answer = &client->exchange.answer;
    uint64_t bound = secrets_bound_to(secrets, &client->exchange.site);
    if (!bound)
        return NULL;
    const char *danger = find_danger(client);
    uint64_t usable = danger ? 0 : bound & secrets_open_to(secrets, client->caller.program);
    answer->code |= ANSWER_SCRUBS;
    answer->first = question->first & usable;
    if (!answer->first && !(question->code & REQUEST_HAS_CREDENTIALS))
        answer->text[1] = choose_header(secrets, usable, question->text[1]);
    uint64_t unswapped = question->first & bound & ~secrets_with_twins(secrets, usable);
    if (!unswapped)
        return NULL;
    danger = danger ?: "the secret's `programs` do not name this one";
    record_stand_ins(client, &client->exchange.site, unswapped, EACCES, danger);
    return danger;
}

static void let_pass(struct client *client, const struct judgement *judgement)
{
    char site[ENDPOINT_SIZE];
    struct message answer = client->exchange.answer;
    answer.text[0] = endpoint_format(&client->exchange.site, site);
    client->exchange.live = answer.code & ANSWER_RULED;
    if (judgement)
        review_let_through(client, &judgement->event.verdict);
    client_reply(client, answer);
}

static void refuse(struct client *client, const struct judgement *judgement)
{
    AUTO_BUF struct buf text = {0};
    judgement_explain(client, judgement, &text);
    client_refuse(client, HTTP_FORBIDDEN, EACCES, text.data);
}

static void take_approval(struct client *client, const struct letter *letter)
{
    const struct event_sink *sink = &client->gate->options.sink;
    struct judgement judgement;
    judgement_of_exchange(client, REFUSAL_NONE, &judgement);
    if (letter->code == 0 && !judgement_refuses(&judgement)) {
        let_pass(client, &judgement);
        return;
    }
    sink->result(sink->context, client->exchange.seq, EACCES);
    refuse(client, &judgement);
}

/* Returns whether the request is refused at once. */
static bool judge_guarded(struct client *client, const struct message *question)
{
    struct exchange *exchange = &client->exchange;
    struct judgement judgement;
    struct error err;
    bool ruled = sites_rule(&client->gate->sites, &exchange->site);
    const char *flaw =
        ruled && question->text[3][0] && !client->gate->options.audit_only ? question->text[3] : NULL;
    const char *obstacle = choose_secrets(client, question);
    exchange->answer.code |= ANSWER_WANTS_STATUS | (ruled ? ANSWER_RULED : 0);
    judgement_of_exchange(client, flaw ? REFUSAL_UNREADABLE : REFUSAL_NONE, &judgement);
    exchange->rule_name = judgement.event.verdict.rule_name;
    if (obstacle)
        judgement.event.result = EACCES;
    if (judgement_record(client, &judgement, flaw ?: obstacle, &exchange->seq, &err) < 0) {
        client_refuse(client, HTTP_UNAVAILABLE, 0, err.message);
    } else if (flaw || obstacle) {
        AUTO_FREE char *text =
            flaw ? xasprintf("http_rules cannot judge this request: %s.", flaw)
                 : xasprintf("this request has a secret's stand-in, and was not sent: %s.", obstacle);
        client_refuse(client, HTTP_FORBIDDEN, EACCES, text);
    } else if (judgement_refuses(&judgement)) {
        refuse(client, &judgement);
    } else {
        if (judgement_asks(&judgement))
            wait_for_approval(&client->step, &judgement.event, exchange->seq, take_approval);
        else
            let_pass(client, &judgement);
        return false;
    }
    return true;
}

static void begin_exchange(struct client *client, const struct message *question, const struct endpoint *host)
{
    struct exchange *exchange = &client->exchange;
    char site[ENDPOINT_SIZE];
    free(exchange->method);
    free(exchange->target);
    *exchange = (struct exchange){.site = choose_site(client, host),
                                  .method = xstrdup(question->text[0]),
                                  .answer.type = MESSAGE_ANSWER};
    for (char *c = exchange->method; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    const char *path = question->text[1];
    exchange->target = xasprintf("%s%s", endpoint_format(&exchange->site, site), *path == '/' ? path : "/");
}

void request_judge(struct client *client, const struct message *question)
{
    struct exchange *exchange = &client->exchange;
    struct endpoint host;
    struct error ignored;
    /* Servers ignore the port in a Host field, and so does this. Port 0 stands for no valid field. */
    if (endpoint_parse(question->text[2], strlen(question->text[2]), 0, &host, &ignored) < 0)
        host = (struct endpoint){0};
    else
        host.port = client->way.destination.port;
    /* Only the first request belongs to the call that opened the way. */
    if (client->way.has_carried)
        client->spared_count = 0;
    client->way.has_carried = true;
    begin_exchange(client, question, &host);
    if (!review_client(client))
        return;
    bool refused = false;
    if (sites_guard(&client->gate->sites, &exchange->site)) {
        refused = judge_guarded(client, question);
    } else {
        exchange->answer.code = keeps_host(client, &host) ? ANSWER_KEEPS_HOST : 0;
        let_pass(client, NULL);
    }
    request_note_stand_ins(client, &exchange->site, question->second, refused ? EACCES : 0);
}
