#include "tests/support/gate_rig.h"

#include "policy/util/text.h"
#include "tests/support/unit.h"
#include "tracer/gate/proto/http.h"

#include <netdb.h>
#include <pthread.h>
#include <stdatomic.h>

#define PATIENCE_SECONDS 60

static atomic_uint lookups;
static pthread_mutex_t slow_lookup = PTHREAD_MUTEX_INITIALIZER;

static int resolve(const char *host, struct address_list *out)
{
    lookups++;
    if (text_after(host, "slow.")) {
        pthread_mutex_lock(&slow_lookup);
        pthread_mutex_unlock(&slow_lookup);
    }
    *out = (struct address_list){{{AF_INET, {127, 0, 0, 1}}}, 1};
    return text_after(host, "missing.") ? EAI_NONAME : 0;
}

unsigned rig_lookups(void)
{
    return lookups;
}

static int64_t keep_event(void *context, const struct event *event, struct error *err)
{
    struct rig *rig = context;
    if (rig->sink_fails || rig->row_count == RIG_ROWS_MAX)
        return error_set(err, ENOSPC, "the sink is full");
    struct rig_row *row = &rig->rows[rig->row_count++];
    *row = (struct rig_row){.decision = event->verdict.decision, .pid = event->pid, .result = event->result};
    snprintf(row->target, sizeof row->target, "%s", event->request.target);
    snprintf(row->rule, sizeof row->rule, "%s", event->verdict.rule_name);
    return rig->row_count;
}

static void keep_result(void *context, int64_t seq, int code)
{
    struct rig *rig = context;
    if (seq)
        rig->rows[seq - 1].result = code;
}

static void keep_traffic(void *context, int64_t seq, uint64_t sent, uint64_t received)
{
    struct rig *rig = context;
    if (!seq)
        return;
    rig->rows[seq - 1].sent = sent;
    rig->rows[seq - 1].received = received;
}

static void drop_note(void *context, int64_t seq, enum note_kind kind, const char *text)
{
    (void)context, (void)seq, (void)kind, (void)text;
}

static int adopt(struct rig *rig, int fd)
{
    assert_true(fd >= 0 && rig->socket_count < COUNT_OF(rig->sockets));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS},
               sizeof(struct timeval));
    return rig->sockets[rig->socket_count++] = fd;
}

static struct sockaddr_in loopback(uint16_t port)
{
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

void rig_start(struct rig *rig, const char *policy, struct gate_options options)
{
    *rig =
        (struct rig){.policy = policy_new(&(struct policy_context){.workspace = "/work", .home = "/home/u"})};
    struct error err;
    if (policy_add_text(rig->policy, "test", policy, strlen(policy), &err) < 0 ||
        policy_finish(rig->policy, &err) < 0)
        fail_msg("%s", err.message);

    struct sockaddr_in address = loopback(0);
    rig->listener = adopt(rig, socket(AF_INET, SOCK_STREAM, 0));
    assert_int_equal(bind(rig->listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(rig->listener, 8), 0);
    getsockname(rig->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    rig->port = ntohs(address.sin_port);

    lookups = 0;
    pthread_mutex_lock(&slow_lookup);
    options.policy = rig->policy;
    options.resolver = resolve;
    options.sink = (struct event_sink){.context = rig,
                                       .event = keep_event,
                                       .result = keep_result,
                                       .note = drop_note,
                                       .traffic = keep_traffic};
    if (options.upstream.tunnels.protocol != PROXY_NONE)
        options.upstream.tunnels.endpoint.port = options.upstream.plain.endpoint.port = rig->port;
    assert_int_equal(gate_start(&options, &rig->gate, &err), 0);
}

void rig_stop(struct rig *rig)
{
    struct error err;
    if (gate_stop(TAKE(rig->gate), &err) < 0)
        fail_msg("%s", err.message);
}

void rig_free(struct rig *rig)
{
    rig_stop(rig);
    pthread_mutex_unlock(&slow_lookup);
    for (size_t i = 0; i < rig->socket_count; i++)
        close(rig->sockets[i]);
    policy_free(rig->policy);
}

void rig_refuse_connections(struct rig *rig)
{
    assert_int_equal(shutdown(rig->listener, SHUT_RDWR), 0);
}

static int connect_to_gate(struct rig *rig, bool announced)
{
    int fd = adopt(rig, socket(AF_INET, SOCK_STREAM, 0));
    if (announced)
        gate_expect(rig->gate,
                    &(struct socket_use){
                        .event = &(struct event){.pid = RIG_CLIENT_PID, .request.program = "/usr/bin/client"},
                        .socket = fd});
    struct sockaddr_in address = loopback(gate_port(rig->gate));
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    return fd;
}

int rig_stranger(struct rig *rig)
{
    return connect_to_gate(rig, false);
}

int rig_client(struct rig *rig)
{
    return connect_to_gate(rig, true);
}

int rig_accept(struct rig *rig)
{
    return adopt(rig, accept(rig->listener, NULL, NULL));
}

void rig_tunnel(struct rig *rig, const char *host, int *client, int *server)
{
    *client = rig_client(rig);
    rig_send(*client, "CONNECT %s:%u HTTP/1.1\r\n\r\n", host, rig->port);
    rig_expect(*client, "HTTP/1.1 200 Connection established\r\n\r\n");
    *server = rig_accept(rig);
}

void rig_send(int fd, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vdprintf(fd, format, arguments);
    va_end(arguments);
    assert_true(length > 0);
}

void rig_expect(int fd, const char *format, ...)
{
    char wanted[1024], got[1024] = "";
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(wanted, sizeof wanted, format, arguments);
    va_end(arguments);
    ssize_t count = recv(fd, got, length, MSG_WAITALL);
    assert_string_equal(got, wanted);
    assert_int_equal(count, length);
    assert_memory_equal(got, wanted, length);
}

void rig_expect_end(int fd)
{
    char byte;
    assert_int_equal(recv(fd, &byte, 1, 0), 0);
}

void rig_expect_refusal(int fd, int status, const char *words)
{
    char text[2048] = "";
    size_t length = 0;
    struct http_head head;
    struct error err;
    while (http_parse_response((struct span){text, length}, &head, &err) == PARSE_PARTIAL)
        assert_int_equal(recv(fd, text + length++, 1, 0), 1);
    assert_int_equal(head.status, status);
    assert_int_equal(recv(fd, text + length, head.body.remaining, MSG_WAITALL), head.body.remaining);
    if (!strstr(text + length, words))
        fail_msg("'%s' is not in: %s", words, text);
}
