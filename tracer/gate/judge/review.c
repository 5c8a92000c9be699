/* When a rule with `after` wakes, what is open already is judged again: each way, and the request that it is
 * carrying. The relay sends servers nothing from the moment of waking until that is done. */
#include "policy/memory.h"
#include "policy/util/text.h"
#include "tracer/gate/judge/judgement.h"

#define REASON "this was open when the rule woke"

void review_let_through(struct client *client, const struct verdict *verdict)
{
    struct gate *gate = client->gate;
    if (!verdict->arms || !policy_remember(gate->options.policy, verdict->arms))
        return;
    /* The call that woke the rule was let through, so that rule does not stop it. */
    client->spared_count = gate_awaken(gate);
}

static void cut(struct client *client)
{
    client->way.open = false;
    client_tell(client, (struct message){.type = MESSAGE_CUT});
}

static void take_approval(struct client *client, const struct letter *letter)
{
    const struct event_sink *sink = &client->gate->options.sink;
    sink->result(sink->context, client->review_seq, letter->code);
    if (letter->code)
        cut(client);
    else
        client_tell(client, (struct message){.type = MESSAGE_RESUME});
}

/* Acts if another rule speaks now than *rule_name did, and a stricter one than "allow". */
static void settle(struct client *client, const struct judgement *judgement, const char **rule_name)
{
    const struct verdict *verdict = &judgement->event.verdict;
    struct error ignored;
    if (verdict->decision == DECISION_ALLOW || text_equal(verdict->rule_name, *rule_name))
        return;
    *rule_name = verdict->rule_name;
    int64_t seq;
    if (judgement_record(client, judgement, REASON, &seq, &ignored) < 0 || judgement_refuses(judgement)) {
        wait_cancel(&client->review);
        cut(client);
    } else if (judgement_asks(judgement)) {
        wait_cancel(&client->review);
        client->review_seq = seq;
        client_tell(client, (struct message){.type = MESSAGE_PAUSE});
        wait_for_approval(&client->review, &judgement->event, seq, take_approval);
    }
}

bool review_client(struct client *client)
{
    struct way *way = &client->way;
    struct judgement judgement;
    uint64_t count = *client->gate->link.awakenings;
    if (!way->open || way->awakenings == count || client->spared_count == count)
        return way->open;
    way->awakenings = count;
    judgement_make(client, &way->destination, way->address.family ? &way->address : NULL, &judgement);
    settle(client, &judgement, &way->rule_name);
    /* A client that gave an address is also subject to the rules on the name that it gave later. */
    if (way->open && !endpoint_equal(&way->site, &way->destination)) {
        judgement_make(client, &way->site, NULL, &judgement);
        if (judgement.event.verdict.rule && rule_describe(judgement.event.verdict.rule).after)
            settle(client, &judgement, &way->rule_name);
    }
    if (way->open && client->exchange.live) {
        judgement_of_exchange(client, REFUSAL_NONE, &judgement);
        settle(client, &judgement, &client->exchange.rule_name);
    }
    return way->open;
}

void review_all(struct gate *gate)
{
    uint64_t count = *gate->link.awakenings;
    for (struct client *each = LIST_FIRST(&gate->clients); each; each = LIST_NEXT(each, siblings))
        review_client(each);
    link_send(&gate->link, &(struct message){MESSAGE_RELEASE, .first = count});
}
