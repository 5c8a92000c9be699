/* Decides what becomes of a tunnel that starts with TLS: it is closed, carried unread, or ended at the gate.
 */
#include "policy/http.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "tracer/gate/judge/judgement.h"

#include <string.h>

static void close_tunnel(struct client *client, const char *reason)
{
    way_record_result(client, EACCES, reason);
    client_refuse(client, HTTP_FORBIDDEN, EACCES, reason);
}

static void carry_unread(struct client *client)
{
    client_reply(client, (struct message){.type = MESSAGE_ANSWER});
}

static void end_tls(struct client *client)
{
    char site[ENDPOINT_SIZE];
    client->way.ends_tls = true;
    client_reply(client, (struct message){MESSAGE_ANSWER, ANSWER_ENDS_TLS,
                                          .text = {endpoint_format(&client->way.site, site)}});
}

static void open_for_site(struct client *client)
{
    if (sites_guard(&client->gate->sites, &client->way.site))
        end_tls(client);
    else
        carry_unread(client);
}

/* Many names share one server. Without this check, an allowed one would open the way to the rest. */
static bool admit_alias(struct client *client, const struct endpoint *alias)
{
    struct judgement judgement;
    if (judgement_allows_alias(client, alias, &judgement))
        return true;
    int64_t seq;
    struct error err;
    char tunnel[ENDPOINT_SIZE];
    AUTO_FREE char *reason = xasprintf("a TLS hello named %s inside a tunnel to %s", alias->host,
                                       endpoint_format(&client->way.destination, tunnel));
    if (judgement.event.enforced)
        judgement.event.result = EACCES;
    bool recorded = judgement_record(client, &judgement, reason, &seq, &err) == 0;
    if (recorded && !judgement.event.enforced)
        return true;
    close_tunnel(client, recorded ? reason : err.message);
    return false;
}

static void judge_malformed(struct client *client)
{
    const struct gate_options *options = &client->gate->options;
    const struct way *way = &client->way;
    bool listed =
        policy_default(policy_current(options->policy), KIND_NETWORK, OP_CONNECT) == DECISION_DENY &&
        !way->own_peer && !client_is_direct(client);
    bool ruled = sites_rule(&client->gate->sites, &way->site) ||
                 policy_http_covers_port(options->policy, way->site.port);
    if ((listed || ruled) && !options->audit_only)
        close_tunnel(client, "the TLS hello is malformed or incomplete");
    else
        carry_unread(client);
}

/* The tunnel is not for the ruled site at its address after all, but for the name in its hello. */
static void leave_site(struct client *client)
{
    memcpy(client->way.site.host, client->hello_name, sizeof client->hello_name);
    open_for_site(client);
}

static void take_neighbour(struct client *client, const struct letter *letter)
{
    if (letter && !letter->code && address_list_has(&letter->addresses, &client->way.destination.address))
        leave_site(client);
    else
        end_tls(client);
}

/* The client connected to the address of a site with http_rules, but its TLS hello names another host. That
 * host may really share the address, or the client may be avoiding the rules. The name is accepted only if it
 * is allowed and resolves to this address. */
static void check_neighbour(struct client *client, const struct endpoint *named)
{
    struct judgement judgement;
    struct letter known = {0};
    memcpy(client->hello_name, named->host, sizeof client->hello_name);
    if (!named->host[0] || !judgement_allows_alias(client, named, &judgement))
        end_tls(client);
    else if (lookup_known(client->gate->options.policy, named, &known.addresses))
        take_neighbour(client, &known);
    else
        client_look_up(client, named->host, take_neighbour);
}

void hello_judge(struct client *client, const char *name, bool malformed)
{
    const struct sites *sites = &client->gate->sites;
    struct way *way = &client->way;
    struct endpoint named = {.port = way->destination.port};
    if (malformed || (*name && !endpoint_set_host(&named, name, strlen(name)))) {
        judge_malformed(client);
        return;
    }
    if (!*name)
        named = way->site;
    else if (!client_is_direct(client) && !admit_alias(client, &named))
        return;

    bool ruled = sites_rule(sites, &way->site), guessed = !endpoint_equal(&way->site, &way->destination);
    if (!ruled || (!way->destination.host[0] && sites_rule(sites, &named))) {
        way->site = named;
    } else if (guessed) {
        check_neighbour(client, &named);
        return;
    }
    open_for_site(client);
}
