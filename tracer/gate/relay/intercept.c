/* Ends TLS: one handshake with the client, as the site, and at the same time one with the real server. No
 * request is read until that server has been verified. */
#include "tracer/gate/relay/refusal.h"

static void note_server_failure(struct connection *connection, const char *failure)
{
    struct way *way = &connection->way;
    char server[ENDPOINT_SIZE];
    snprintf(way->failure, sizeof way->failure,
             "cannot verify %s, so nothing was sent to it: %s. The gate trusts the system's certificates and "
             "those in SSL_CERT_FILE",
             endpoint_format(&way->destination, server), failure);
    connection_tell(connection, (struct message){MESSAGE_RESULT, EPROTO, .text = {way->failure}});
}

static enum next note_client_failure(struct connection *connection, const char *failure)
{
    AUTO_BUF struct buf reason = {0};
    buf_printf(
        &reason,
        "the client broke off TLS with the gate: %s. It must trust the session's CA and speak HTTP/1.1",
        failure);
    connection_tell(connection, (struct message){MESSAGE_RESULT, EPROTO, .text = {reason.data}});
    return NEXT_CLOSE;
}

static enum next shake_hands(struct connection *connection)
{
    struct wire *client = &connection->client, *server = &connection->server;
    bool progress = !wire_is_secured(client) && wire_fill(client);
    progress |= !wire_is_secured(server) && wire_fill(server);
    const char *late = connection->expired ? "the handshake took too long" : NULL;
    if (!wire_is_secured(client)) {
        const char *failure = wire_handshake_failure(client) ?: late;
        return failure ? note_client_failure(connection, failure) : progress ? NEXT_AGAIN : NEXT_WAIT;
    }
    if (!wire_is_secured(server)) {
        const char *failure = wire_handshake_failure(server) ?: late;
        if (!failure)
            return progress ? NEXT_AGAIN : NEXT_WAIT;
        /* An alert would tell the client nothing, so its first request is answered with the reason. */
        note_server_failure(connection, failure);
    }
    return request_begin_tunnelled(connection);
}

enum next intercept_begin(struct connection *connection, const struct endpoint *site)
{
    wire_add_cipher(&connection->server, cipher_connect(site));
    wire_add_cipher(&connection->client, cipher_accept(site));
    return connection_enter(connection, shake_hands, connection_timeout(connection));
}
