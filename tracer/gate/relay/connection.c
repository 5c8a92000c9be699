#include "tracer/gate/relay/connection.h"

#include "policy/util/alloc.h"
#include "tracer/gate/relay/refusal.h"

/* A busy connection then waits until the others have had their turn. */
#define CALLS_PER_TURN 16

/* How long the end of a piece of a reply may wait for the next piece, when it could be a secret's start. */
#define LULL_MS 100

/* Runs the stages from one that has just returned `next`. */
static void proceed(struct connection *connection, enum next next)
{
    for (int i = 0; next != NEXT_CLOSE && next != NEXT_ABORT; i++) {
        if (i == CALLS_PER_TURN) {
            connection_wake(connection);
            return;
        }
        bool flushed = wire_flush(&connection->client);
        flushed |= wire_flush(&connection->server);
        next = connection->stage(connection);
        if (next == NEXT_WAIT && !flushed)
            return;
    }
    connection_close(connection, next == NEXT_ABORT);
}

static void advance(void *context)
{
    proceed(context, NEXT_AGAIN);
}

void connection_wake(struct connection *connection)
{
    watch_arm(connection->turn, 0);
}

static void on_turn(void *context, unsigned ready)
{
    (void)ready;
    advance(context);
}

static void on_deadline(void *context, unsigned ready)
{
    (void)ready;
    struct connection *connection = context;
    connection->expired = true;
    advance(connection);
}

static void on_lull(void *context, unsigned ready)
{
    (void)ready;
    struct connection *connection = context;
    /* While the client is slow to read, the server's next bytes may be waiting unread. */
    if (connection->client.output.length || connection->server.readable)
        watch_arm(connection->lull, LULL_MS);
    else if (passage_keeps_back(&connection->inward))
        passage_release(&connection->inward, &connection->client);
}

static enum next greet(struct connection *connection, const struct message *message)
{
    struct endpoint destination;
    struct error err;
    if (!message->fd || wire_open(&connection->client, connection->relay->loop, message->fd,
                                  (struct wire_owner){connection, advance, NULL}) < 0)
        return NEXT_ABORT;
    if (message->code == CLIENT_STRANGER)
        return refuse_request(connection, HTTP_FORBIDDEN,
                              "this proxy serves only the processes of its own session");
    if (message->code == CLIENT_OF_PROXY)
        return request_begin(connection);
    connection->protocol = PROTOCOL_DIRECT;
    if (endpoint_parse(message->text[0], strlen(message->text[0]), 0, &destination, &err) < 0)
        return NEXT_ABORT;
    return request_dial(connection, &destination);
}

static struct connection *connection_new(struct relay *relay, uint64_t id)
{
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->relay = relay;
    connection->id = id;
    connection->deadline = watch_timer(relay->loop, on_deadline, connection);
    connection->turn = watch_timer(relay->loop, on_turn, connection);
    connection->lull = watch_timer(relay->loop, on_lull, connection);
    LIST_INSERT_HEAD(&relay->connections, connection, siblings);
    map_entry(&relay->by_id, &id, sizeof id)->value = connection;
    return connection;
}

static enum next take_message(struct connection *connection, const struct message *message)
{
    switch (message->type) {
    case MESSAGE_CLIENT:
        return greet(connection, message);
    case MESSAGE_ASKING:
        connection->asking = true;
        return NEXT_AGAIN;
    case MESSAGE_PAUSE:
    case MESSAGE_RESUME:
        connection->way.paused = message->type == MESSAGE_PAUSE;
        return NEXT_AGAIN;
    case MESSAGE_CUT:
        return NEXT_ABORT;
    default:
        connection->asking = false;
        return connection->on_answer ? TAKE(connection->on_answer)(connection, message) : NEXT_ABORT;
    }
}

void connection_deliver(struct relay *relay, const struct message *message)
{
    struct connection *connection = message->type == MESSAGE_CLIENT
                                        ? connection_new(relay, message->id)
                                        : map_get(&relay->by_id, &message->id, sizeof message->id);
    if (connection)
        proceed(connection, take_message(connection, message));
    else if (message->fd)
        close(message->fd);
}

void connection_tell(const struct connection *connection, struct message message)
{
    message.id = connection->id;
    channel_send(connection->relay->channel, &message);
}

static enum next await_answer(struct connection *connection)
{
    /* Closing withdraws the question when nobody is left to use the answer. */
    while (connection->asking && connection->client.input.length < HTTP_HEAD_MAX &&
           wire_fill(&connection->client))
        ;
    return connection->asking && connection->client.ended ? NEXT_CLOSE : NEXT_WAIT;
}

enum next connection_ask(struct connection *connection, struct message question, answer_function *on_answer)
{
    connection->on_answer = on_answer;
    connection_tell(connection, question);
    return connection_enter(connection, await_answer, 0);
}

/* Nothing is sent while a rule with `after` has woken and the open connections have not been judged again.
 * The client's bytes were read before this check, so if they hold what the waking call read, the count shows
 * it. */
static bool may_send(void *context)
{
    const struct connection *connection = context;
    return !connection->way.paused && *connection->relay->awakenings == connection->relay->released;
}

int connection_attach_server(struct connection *connection, int fd)
{
    return wire_open(&connection->server, connection->relay->loop, fd,
                     (struct wire_owner){connection, advance, may_send});
}

bool connection_move_outward(struct connection *connection)
{
    const struct scrubber *scrubber = &connection->outward.scrubber;
    uint64_t known = scrubber->found;
    bool progress = passage_move(&connection->outward, &connection->client, &connection->server);
    if (scrubber->found != known)
        connection_tell(connection, (struct message){MESSAGE_SIGHTING, .first = scrubber->found});
    return progress;
}

bool connection_move_inward(struct connection *connection)
{
    bool progress = passage_move(&connection->inward, &connection->server, &connection->client);
    if (progress && passage_keeps_back(&connection->inward))
        watch_arm(connection->lull, LULL_MS);
    else if (progress && connection->inward.rewrites)
        watch_disarm(connection->lull);
    return progress;
}

void connection_report_traffic(struct connection *connection, bool last)
{
    const struct wire *server = &connection->server;
    /* One more than the sum, so that a connection that carried nothing is recorded as such, once. */
    uint64_t traffic = server->sent + server->received + 1;
    if (!connection->way.established || (connection->way.reported_traffic == traffic && !last))
        return;
    connection->way.reported_traffic = traffic;
    connection_tell(connection, (struct message){MESSAGE_TRAFFIC, last, .first = server->sent,
                                                 .second = server->received});
}

void connection_end_way(struct connection *connection, bool abort)
{
    connection_report_traffic(connection, true);
    wire_close(&connection->server, abort);
    passage_end(&connection->outward);
    passage_end(&connection->inward);
    watch_disarm(connection->lull);
    connection->way = (struct way){0};
}

void connection_close(struct connection *connection, bool abort)
{
    connection_end_way(connection, abort);
    connection_tell(connection, (struct message){.type = MESSAGE_CLOSED});
    wire_close(&connection->client, abort);
    watch_free(connection->deadline);
    watch_free(connection->turn);
    watch_free(connection->lull);
    LIST_REMOVE(connection, siblings);
    map_remove(&connection->relay->by_id, &connection->id, sizeof connection->id);
    free(connection);
}

enum next connection_enter(struct connection *connection, stage_function *stage, int timeout_ms)
{
    connection->stage = stage;
    connection->expired = false;
    if (timeout_ms)
        watch_arm(connection->deadline, timeout_ms);
    else
        watch_disarm(connection->deadline);
    return NEXT_AGAIN;
}

int connection_timeout(const struct connection *connection)
{
    return connection->relay->timeout_ms;
}

bool connection_has_undelivered(const struct connection *connection)
{
    const struct wire *client = &connection->client, *server = &connection->server;
    /* A direct client was told at once that it is connected, and may have written and gone since. */
    if (connection->protocol == PROTOCOL_DIRECT && connection->on_answer)
        return true;
    return server->watch && !server->deaf && !server->hushed && !connection->way.paused &&
           (server->output.length || client->input.length || (client->readable && !client->ended));
}
