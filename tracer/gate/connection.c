#include "tracer/gate/connection.h"

#include "policy/util/alloc.h"
#include "tracer/gate/judgement.h"
#include "tracer/gate/refusal.h"

/* A busy connection then waits until the others have had their turn. */
#define CALLS_PER_TURN 16

static void advance(void *context)
{
    struct connection *connection = context;
    for (int i = 0; i < CALLS_PER_TURN; i++) {
        bool flushed = wire_flush(&connection->client);
        flushed |= wire_flush(&connection->server);
        enum next next = connection->stage(connection);
        if (next == NEXT_CLOSE || next == NEXT_ABORT) {
            connection_close(connection, next == NEXT_ABORT);
            return;
        }
        if (next == NEXT_WAIT && !flushed)
            return;
    }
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

void connection_open(struct gate *gate, int fd, const struct caller *caller)
{
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->gate = gate;
    connection->deadline = watch_timer(gate->loop, on_deadline, connection);
    connection->turn = watch_timer(gate->loop, on_turn, connection);
    LIST_INSERT_HEAD(&gate->connections, connection, siblings);
    if (caller)
        connection->caller = *caller;
    if (wire_open(&connection->client, gate->loop, fd, gate->scratch, advance, connection) < 0)
        connection_close(connection, true);
    else if (caller)
        request_begin(connection);
    else
        refuse_request(connection, HTTP_FORBIDDEN, "this proxy serves only the processes of its own session");
}

int connection_attach_server(struct connection *connection, int fd)
{
    struct gate *gate = connection->gate;
    return wire_open(&connection->server, gate->loop, fd, gate->scratch, advance, connection);
}

void connection_end_way(struct connection *connection, bool abort)
{
    connection_stop_waiting(connection);
    way_record_traffic(connection);
    wire_close(&connection->server, abort);
    connection->way = (struct way){0};
}

void connection_close(struct connection *connection, bool abort)
{
    connection_end_way(connection, abort);
    wire_close(&connection->client, abort);
    watch_free(connection->deadline);
    watch_free(connection->turn);
    LIST_REMOVE(connection, siblings);
    free(connection->caller.program);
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
    return connection->gate->options.timeout_ms;
}

uint64_t connection_await(struct connection *connection)
{
    struct gate *gate = connection->gate;
    connection->ticket = ++gate->last_ticket;
    map_entry(&gate->waiting, &connection->ticket, sizeof connection->ticket)->value = connection;
    return connection->ticket;
}

void connection_stop_waiting(struct connection *connection)
{
    const struct approval_hook *approval = &connection->gate->options.approval;
    if (!connection->ticket)
        return;
    if (connection->asking && approval->withdraw)
        approval->withdraw(approval->context, connection->ticket);
    map_remove(&connection->gate->waiting, &connection->ticket, sizeof connection->ticket);
    connection->ticket = 0;
    connection->asking = false;
}

void connection_deliver(struct gate *gate, const struct letter *letter)
{
    struct connection *connection = map_get(&gate->waiting, &letter->ticket, sizeof letter->ticket);
    if (!connection)
        return;
    if (!connection->asking)
        connection->way.addresses = letter->addresses;
    connection->letter_code = letter->code;
    connection->asking = false;
    connection_stop_waiting(connection);
    advance(connection);
}

bool connection_has_undelivered(const struct connection *connection)
{
    const struct wire *client = &connection->client, *server = &connection->server;
    return server->watch && !server->deaf && !server->hushed &&
           (server->output.length || client->input.length || (client->readable && !client->ended));
}
