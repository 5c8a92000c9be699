/* Connects to the next hop, trying its addresses in turn, and gives the relay the socket. */
#include "policy/http.h"
#include "tracer/gate/judge/judgement.h"

#include <string.h>
#include <sys/un.h>

/* While other addresses remain, one that is silent gets only this share of the time. */
#define EARLY_ATTEMPT_SHARE 4

static void connect_next(struct client *client, int last_error);

void reach_abandon(struct client *client)
{
    watch_free(TAKE(client->attempt_watch));
    close_fd(&client->attempt);
}

static int choose_flags(const struct client *client)
{
    const struct gate *gate = client->gate;
    const struct way *way = &client->way;
    int flags = !way->proxy ? 0 : way->plain ? WAY_PLAIN_PROXY : WAY_TUNNEL_PROXY;
    if (sites_guard(&gate->sites, &way->site))
        flags |= WAY_ASKS_HELLO | WAY_MAY_READ;
    if (policy_http_covers_port(gate->options.policy, way->site.port))
        flags |= WAY_MAY_READ;
    if (sites_rule(&gate->sites, &way->site) && !gate->options.audit_only)
        flags |= WAY_MUST_READ;
    return flags;
}

static void hand_over(struct client *client)
{
    struct way *way = &client->way;
    char next_hop[ENDPOINT_SIZE], onward[ENDPOINT_SIZE];
    watch_free(TAKE(client->attempt_watch));
    way->open = true;
    /* A rule may have woken since the verdict. */
    if (!review_client(client)) {
        reach_abandon(client);
        client_set_deadline(client, NULL, 0);
        return;
    }
    if (!way->proxy)
        way_record_result(client, 0, NULL);
    client_reply(client, (struct message){MESSAGE_SERVER, choose_flags(client),
                                          .text = {endpoint_format(&way->next_hop, next_hop),
                                                   endpoint_format(&way->onward, onward)},
                                          .fd = take_fd(&client->attempt)});
}

static void on_attempt(void *context, unsigned ready)
{
    struct client *client = context;
    int code = 0;
    if (!(ready & READY_TO_WRITE))
        return;
    getsockopt(client->attempt, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    if (code)
        connect_next(client, code);
    else
        hand_over(client);
}

static void give_up_attempt(struct client *client)
{
    connect_next(client, ETIMEDOUT);
}

static int start_connect(struct client *client, const struct sockaddr *to, socklen_t length, int share)
{
    AUTO_CLOSE int fd = socket(to->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (connect(fd, to, length) < 0 && errno != EINPROGRESS) ||
        !(client->attempt_watch = watch_descriptor(client->gate->loop, fd, on_attempt, client)))
        return -1;
    /* The client's own keep-alive probes end at the gate. */
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    client->attempt = take_fd(&fd);
    client_set_deadline(client, give_up_attempt, client->gate->options.timeout_ms / share);
    return 0;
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

static void connect_next(struct client *client, int last_error)
{
    struct way *way = &client->way;
    reach_abandon(client);
    client_set_deadline(client, NULL, 0);
    if (!way->first_error)
        way->first_error = last_error;
    while (way->attempts < way->addresses.count) {
        alternate_family(way);
        struct sockaddr_storage to;
        socklen_t length = ip_to_sockaddr(&way->addresses.items[way->attempts++], way->next_hop.port, &to);
        int share = way->attempts < way->addresses.count ? EARLY_ATTEMPT_SHARE : 1;
        if (start_connect(client, (struct sockaddr *)&to, length, share) == 0)
            return;
        if (!way->first_error)
            way->first_error = errno;
    }
    char hop[ENDPOINT_SIZE];
    const char *path = way_socket_path(way);
    AUTO_BUF struct buf reason = {0};
    buf_printf(&reason, "cannot connect to %s%s: %s", way_hop_role(way),
               path ? path : endpoint_format(&way->next_hop, hop), strerror(way->first_error));
    dial_fail(client, way->first_error, reason.data);
}

void reach_begin(struct client *client)
{
    const char *path = way_socket_path(&client->way);
    struct sockaddr_un to = {.sun_family = AF_UNIX};
    if (!path || strlen(path) >= sizeof to.sun_path) {
        connect_next(client, path ? ENAMETOOLONG : 0);
        return;
    }
    memcpy(to.sun_path, path, strlen(path));
    if (start_connect(client, (struct sockaddr *)&to, sizeof to, 1) < 0)
        connect_next(client, errno);
}
