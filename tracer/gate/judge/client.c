#include "policy/util/alloc.h"
#include "tracer/gate/judge/judgement.h"

static void on_deadline(void *context, unsigned ready)
{
    (void)ready;
    struct client *client = context;
    TAKE(client->on_deadline)(client);
}

/* The relay does not run, and the supervisor never parses a client's bytes. So it sends a 503 without knowing
 * what was asked. */
static void turn_away(struct client *client, int fd)
{
    const char *failure = client->gate->link.failure.message;
    AUTO_FREE char *reply = xasprintf("HTTP/1.1 503 Service Unavailable (agenttrace)\r\nConnection: close\r\n"
                                      "Content-Length: %zu\r\n\r\nagenttrace: %s\n",
                                      strlen("agenttrace: \n") + strlen(failure), failure);
    char request[4096];
    if (!client_is_direct(client) && send(fd, reply, strlen(reply), MSG_NOSIGNAL) > 0)
        recv(fd, request, sizeof request, 0);
    close(fd);
    judgement_record_failure(client);
    client_close(client);
}

void client_open(struct gate *gate, int fd, const struct caller *caller)
{
    struct client *client = xmalloc(sizeof *client);
    *client = (struct client){.gate = gate,
                              .id = ++gate->last_number,
                              .caller = caller ? *caller : (struct caller){0},
                              .step.client = client,
                              .review.client = client,
                              .deadline = watch_timer(gate->loop, on_deadline, client),
                              .attempt = -1};
    LIST_INSERT_HEAD(&gate->clients, client, siblings);
    map_entry(&gate->by_id, &client->id, sizeof client->id)->value = client;
    if (!link_start(&gate->link)) {
        turn_away(client, fd);
        return;
    }
    char destination[ENDPOINT_SIZE];
    bool direct = client_is_direct(client);
    client_tell(client,
                (struct message){MESSAGE_CLIENT,
                                 !caller  ? CLIENT_STRANGER
                                 : direct ? CLIENT_DIRECT
                                          : CLIENT_OF_PROXY,
                                 .text = {direct ? endpoint_format(&caller->destination, destination) : NULL},
                                 .fd = fd});
}

void client_close(struct client *client)
{
    wait_cancel(&client->step);
    wait_cancel(&client->review);
    reach_abandon(client);
    watch_free(client->deadline);
    LIST_REMOVE(client, siblings);
    map_remove(&client->gate->by_id, &client->id, sizeof client->id);
    caller_free(&client->caller);
    free(client->exchange.method);
    free(client->exchange.target);
    free(client);
}

static void take_question(struct client *client, const struct message *question)
{
    struct endpoint destination = client->caller.destination;
    struct error err;
    const char *text = question->text[0];
    /* The relay never asks for a client from outside the session, asks twice at once, or asks about a way
     * that is not open. If it does, it is faulty or has been taken over, and the connection is cut. */
    if (client->has_question || !client->caller.pid ||
        (question->type != MESSAGE_DIAL && !client->way.open)) {
        client_tell(client, (struct message){.type = MESSAGE_CUT});
        return;
    }
    client->has_question = true;
    if (question->type == MESSAGE_HELLO)
        hello_judge(client, text, question->code);
    else if (question->type == MESSAGE_REQUEST)
        request_judge(client, question);
    else if (client_is_direct(client) || endpoint_parse(text, strlen(text), 0, &destination, &err) == 0)
        dial_begin(client, &destination, question->code, question->first);
    else
        client_refuse(client, HTTP_BAD_REQUEST, 0, err.message);
}

void client_take_message(struct gate *gate, const struct message *message)
{
    const struct event_sink *sink = &gate->options.sink;
    struct client *client = map_get(&gate->by_id, &message->id, sizeof message->id);
    if (!client)
        return;
    switch (message->type) {
    case MESSAGE_DIAL:
    case MESSAGE_HELLO:
    case MESSAGE_REQUEST:
        take_question(client, message);
        break;
    case MESSAGE_STATUS:
        request_note_status(client, message->code);
        break;
    case MESSAGE_SIGHTING:
        request_note_stand_ins(client, client->way.has_carried ? &client->exchange.site : &client->way.site,
                               message->first, 0);
        break;
    case MESSAGE_RESULT:
        way_record_result(client, message->code, message->text[0][0] ? message->text[0] : NULL);
        break;
    case MESSAGE_TRAFFIC:
        sink->traffic(sink->context, client->way.seq, message->first, message->second);
        if (message->code) {
            client->way.open = false;
            wait_cancel(&client->review);
        }
        break;
    case MESSAGE_CLOSED:
        client_close(client);
        break;
    default:
        break;
    }
}

void client_tell(const struct client *client, struct message message)
{
    message.id = client->id;
    link_send(&client->gate->link, &message);
}

void client_reply(struct client *client, struct message answer)
{
    client->has_question = false;
    client_set_deadline(client, NULL, 0);
    client_tell(client, answer);
}

void client_refuse(struct client *client, enum http_status status, int code, const char *reason)
{
    client_reply(client, (struct message){MESSAGE_REFUSAL, status, .first = code, .text = {reason}});
}

void client_set_deadline(struct client *client, void (*then)(struct client *), int timeout_ms)
{
    client->on_deadline = then;
    if (then)
        watch_arm(client->deadline, timeout_ms);
    else
        watch_disarm(client->deadline);
}

static uint64_t wait_begin(struct wait *wait, letter_function *then)
{
    struct gate *gate = wait->client->gate;
    wait->ticket = ++gate->last_number;
    wait->then = then;
    map_entry(&gate->waiting, &wait->ticket, sizeof wait->ticket)->value = wait;
    return wait->ticket;
}

void wait_cancel(struct wait *wait)
{
    struct gate *gate = wait->client->gate;
    const struct approval_hook *approval = &gate->options.approval;
    if (wait->asks_person && approval->withdraw)
        approval->withdraw(approval->context, wait->ticket);
    map_remove(&gate->waiting, &wait->ticket, sizeof wait->ticket);
    wait->ticket = 0;
    wait->asks_person = false;
}

static void wait_end(struct wait *wait, const struct letter *letter)
{
    wait->asks_person = false;
    wait_cancel(wait);
    if (wait == &wait->client->step)
        client_set_deadline(wait->client, NULL, 0);
    wait->then(wait->client, letter);
}

void client_take_letter(struct gate *gate, const struct letter *letter)
{
    struct wait *wait = map_get(&gate->waiting, &letter->ticket, sizeof letter->ticket);
    if (wait)
        wait_end(wait, letter);
}

static void give_up_lookup(struct client *client)
{
    wait_end(&client->step, NULL);
}

void client_look_up(struct client *client, const char *host, letter_function *then)
{
    mailbox_order_lookup(client->gate->mailbox, wait_begin(&client->step, then), host);
    client_set_deadline(client, give_up_lookup, client->gate->options.timeout_ms);
}

void wait_for_approval(struct wait *wait, const struct event *event, int64_t seq, letter_function *then)
{
    const struct approval_hook *hook = &wait->client->gate->options.approval;
    uint64_t ticket = wait_begin(wait, then);
    enum hook_answer answer = hook->ask ? hook->ask(hook->context, event, seq, ticket) : HOOK_REFUSE;
    wait->asks_person = answer == HOOK_PARK;
    if (answer != HOOK_PARK)
        wait_end(wait, &(struct letter){.code = answer == HOOK_PROCEED ? 0 : EACCES});
    else if (wait == &wait->client->step)
        client_tell(wait->client, (struct message){.type = MESSAGE_ASKING});
}
