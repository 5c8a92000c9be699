/* Connects to the next hop, trying its addresses in turn, and tells the client when the way is open. */
#include "tracer/gate/judgement.h"
#include "tracer/gate/proto/socks.h"

#include <sys/un.h>

/* While other addresses remain, one that is silent gets only this share of the time. */
#define EARLY_ATTEMPT_SHARE 4

static enum next connect_next(struct connection *connection, int last_error);

enum next reach_established(struct connection *connection)
{
    /* A handshake with an upstream proxy is not the client's traffic. */
    connection->server.sent = 0;
    connection->server.received = connection->server.input.length;
    connection->way.established = true;
    way_record_result(connection, 0, NULL);
    if (connection->protocol == PROTOCOL_PLAIN)
        return forward_begin(connection);

    AUTO_BUF struct buf reply = {0};
    if (connection->protocol == PROTOCOL_SOCKS)
        socks_add_message(&reply, SOCKS_SUCCEEDED, &(struct endpoint){0});
    else
        buf_add_str(&reply, "HTTP/1.1 200 Connection established\r\n\r\n");
    wire_send(&connection->client, reply.data, reply.length);
    return tunnel_begin(connection);
}

static enum next await_connect(struct connection *connection)
{
    struct wire *server = &connection->server;
    if (!server->writable)
        return connection->expired ? connect_next(connection, ETIMEDOUT) : NEXT_WAIT;
    int code = 0;
    getsockopt(server->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    if (code)
        return connect_next(connection, code);
    return connection->way.proxy ? chain_begin(connection) : reach_established(connection);
}

static int start_connect(struct connection *connection, const struct sockaddr *to, socklen_t length)
{
    AUTO_CLOSE int fd = socket(to->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, to, length) < 0 && errno != EINPROGRESS))
        return -1;
    /* The client's own keep-alive probes end at the gate. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    return connection_attach_server(connection, take_fd(&fd));
}

/* Brings an address of the other family forward: when one of a family fails, its like often do too. */
static void alternate_family(struct way *way)
{
    struct ip_address *items = way->addresses.items;
    for (size_t i = way->attempts; way->attempts && i < way->addresses.count; i++) {
        struct ip_address other = items[i];
        if (other.family != items[way->attempts - 1].family) {
            items[i] = items[way->attempts];
            items[way->attempts] = other;
            return;
        }
    }
}

static enum next connect_next(struct connection *connection, int last_error)
{
    struct way *way = &connection->way;
    wire_close(&connection->server, false);
    if (!way->first_error)
        way->first_error = last_error;
    while (way->attempts < way->addresses.count) {
        alternate_family(way);
        struct sockaddr_storage to;
        socklen_t length = ip_to_sockaddr(&way->addresses.items[way->attempts++], way->next_hop.port, &to);
        if (start_connect(connection, (struct sockaddr *)&to, length) == 0) {
            int share = way->attempts < way->addresses.count ? EARLY_ATTEMPT_SHARE : 1;
            return connection_enter(connection, await_connect, connection_timeout(connection) / share);
        }
        if (!way->first_error)
            way->first_error = errno;
    }
    char hop[ENDPOINT_SIZE];
    const char *path = way_socket_path(way);
    AUTO_BUF struct buf reason = {0};
    buf_printf(&reason, "cannot connect to %s%s: %s", way_hop_role(way),
               path ? path : endpoint_format(&way->next_hop, hop), strerror(way->first_error));
    return dial_fail(connection, way->first_error, reason.data);
}

enum next reach_begin(struct connection *connection)
{
    const char *path = way_socket_path(&connection->way);
    if (!path)
        return connect_next(connection, 0);
    struct sockaddr_un to = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof to.sun_path)
        return connect_next(connection, ENAMETOOLONG);
    memcpy(to.sun_path, path, strlen(path));
    if (start_connect(connection, (struct sockaddr *)&to, sizeof to) < 0)
        return connect_next(connection, errno);
    return connection_enter(connection, await_connect, connection_timeout(connection));
}
