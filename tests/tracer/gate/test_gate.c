#include "tests/support/gate_rig.h"
#include "tests/support/unit.h"
#include "tracer/gate/proto/http.h"
#include "tracer/gate/relay/relay.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/stat.h>

#define OK_EMPTY "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

/* The names resolve to loopback, which a rule must therefore name. */
static const char allow_list[] = "version: 1\nname: test\nnetwork_rules:\n"
                                 "- {name: listed, domains: [a.test, '*.a.test'], decision: allow}\n"
                                 "- {name: asked, domains: [ask.test], decision: approve}\n"
                                 "- {name: loopback, cidrs: [127.0.0.1/32], decision: allow}\n";

static struct rig rig;

static int start(void **state)
{
    (void)state;
    rig_start(&rig, allow_list, (struct gate_options){.timeout_ms = 60000});
    return 0;
}

static int finish(void **state)
{
    (void)state;
    rig_free(&rig);
    return 0;
}

static int request_tunnel(const char *host, unsigned port)
{
    int client = rig_client(&rig);
    rig_send(client, "CONNECT %s:%u HTTP/1.1\r\n\r\n", host, port);
    return client;
}

TEST(a_tunnel_outlives_a_half_close_and_counts_its_bytes)
{
    int client, server;
    rig_tunnel(&rig, "A.test.", &client, &server);
    rig_send(server, "banner");
    rig_expect(client, "banner");
    rig_send(client, "question");
    shutdown(client, SHUT_WR);
    rig_expect(server, "question");
    rig_expect_end(server);
    rig_send(server, "answer");
    shutdown(server, SHUT_WR);
    rig_expect(client, "answer");
    rig_expect_end(client);

    rig_stop(&rig);
    assert_int_equal(rig.row_count, 1);
    assert_string_equal(rig.rows[0].rule, "listed");
    assert_int_equal(rig.rows[0].pid, RIG_CLIENT_PID);
    assert_int_equal(rig.rows[0].result, 0);
    assert_int_equal(rig.rows[0].sent, strlen("question"));
    assert_int_equal(rig.rows[0].received, strlen("banneranswer"));
}

TEST(a_server_that_does_not_read_slows_only_its_own_client)
{
    int client, server, other_client, other_server;
    rig_tunnel(&rig, "a.test", &client, &server);
    static char chunk[65536];
    size_t written = 0, read = 0;
    for (ssize_t count; (count = send(client, chunk, sizeof chunk, MSG_DONTWAIT)) > 0; written += count)
        assert_true(written < (size_t)256 << 20);
    rig_tunnel(&rig, "a.test", &other_client, &other_server);
    shutdown(client, SHUT_WR);
    for (ssize_t count; (count = recv(server, chunk, sizeof chunk, 0)) > 0;)
        read += count;
    assert_int_equal(read, written);
}

TEST(a_reset_does_not_look_like_an_end)
{
    int client, server;
    char byte;
    rig_tunnel(&rig, "a.test", &client, &server);
    /* Disconnecting sends a reset. */
    assert_int_equal(connect(server, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)), 0);
    assert_int_equal(recv(client, &byte, 1, 0), -1);
    assert_int_equal(errno, ECONNRESET);
}

TEST(the_last_words_of_a_session_are_delivered)
{
    int client, server;
    rig_tunnel(&rig, "a.test", &client, &server);
    rig_send(client, "goodbye");
    rig_stop(&rig);
    rig_expect(server, "goodbye");
}

TEST(an_unlisted_name_is_refused_without_a_look_up)
{
    rig_expect_refusal(request_tunnel("b.test", 443), 403, "with --allow b.test.");
    rig_expect_refusal(request_tunnel("xa.test", 22), 403, "with --allow xa.test:22.");
    assert_int_equal(rig_lookups(), 0);
    rig_stop(&rig);
    assert_string_equal(rig.rows[0].target, "b.test:443");
    assert_int_equal(rig.rows[0].decision, DECISION_DENY);
    assert_int_equal(rig.rows[0].result, EACCES);
}

TEST(a_stranger_is_not_served)
{
    int stranger = rig_stranger(&rig);
    rig_send(stranger, "CONNECT a.test:%u HTTP/1.1\r\n\r\n", rig.port);
    rig_expect_refusal(stranger, 403, "only the processes of its own session");
    rig_stop(&rig);
    assert_int_equal(rig.row_count, 0);
}

TEST(a_client_is_known_by_its_inode_where_sockets_cannot_be_duplicated)
{
    AUTO_CLOSE int client = socket(AF_INET, SOCK_STREAM, 0);
    struct stat info;
    assert_int_equal(fstat(client, &info), 0);
    gate_expect(rig.gate,
                &(struct socket_use){&(struct event){.pid = getpid()}, .socket = -1, .inode = info.st_ino});
    rig_expect_refusal(rig_stranger(&rig), 403, "only the processes of its own session");
    struct sockaddr_storage gate;
    socklen_t length =
        ip_to_sockaddr(&(struct ip_address){AF_INET, {127, 0, 0, 1}}, gate_port(rig.gate), &gate);
    assert_int_equal(connect(client, (struct sockaddr *)&gate, length), 0);
    rig_send(client, "CONNECT a.test:%u HTTP/1.1\r\n\r\n", rig.port);
    rig_expect(client, "HTTP/1.1 200");
    rig_stop(&rig);
    assert_int_equal(rig.rows[0].pid, getpid());
}

TEST(what_cannot_be_recorded_is_not_connected)
{
    rig.sink_fails = true;
    rig_expect_refusal(request_tunnel("a.test", rig.port), 503, "cannot record");
}

TEST(each_request_on_a_connection_is_judged)
{
    int client = rig_client(&rig);
    rig_send(client,
             "POST http://a.test:%1$u/x?y HTTP/1.1\r\nHost: b.test\r\nProxy-Authorization: z\r\n"
             "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
             "HEAD http://a.test:%1$u HTTP/1.1\r\nHost: www.a.test\r\n\r\n"
             "GET http://b.test:%1$u/ HTTP/1.1\r\nHost: a.test\r\n\r\n"
             "GET http://a.test:%1$u/last HTTP/1.1\r\n\r\n",
             rig.port);
    int server = rig_accept(&rig);
    rig_expect(
        server,
        "POST /x?y HTTP/1.1\r\nHost: a.test:%u\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
        rig.port);
    rig_send(server, "HTTP/1.1 100 Continue\r\n\r\n" OK_EMPTY);
    rig_expect(server, "HEAD / HTTP/1.1\r\nHost: www.a.test\r\n\r\n");
    rig_send(server, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    rig_expect_end(server);
    rig_expect(client,
               "HTTP/1.1 100 Continue\r\n\r\n" OK_EMPTY "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    rig_expect_refusal(client, 403, "b.test");

    server = rig_accept(&rig);
    rig_expect(server, "GET /last HTTP/1.1\r\nHost: a.test:%u\r\n\r\n", rig.port);
    rig_send(server, "HTTP/1.1 200 OK\r\n\r\nstreamed");
    rig_expect(client, "HTTP/1.1 200 OK\r\n\r\nstreamed");
    shutdown(server, SHUT_WR);
    rig_expect_end(client);
    rig_stop(&rig);
    assert_int_equal(rig.row_count, 3);
}

TEST(an_upgrade_opens_a_tunnel_only_when_the_server_agrees)
{
    int client = rig_client(&rig);
    rig_send(client, "GET http://a.test:%u/ HTTP/1.1\r\nHost: a.test\r\nUpgrade: websocket\r\n\r\n",
             rig.port);
    int server = rig_accept(&rig);
    rig_expect(server, "GET / HTTP/1.1\r\nHost: a.test\r\nUpgrade: websocket\r\n\r\n");
    rig_send(server, OK_EMPTY);
    rig_expect(client, OK_EMPTY);

    rig_send(client, "GET ws://a.test:%u/ HTTP/1.1\r\nHost: a.test\r\nUpgrade: websocket\r\n\r\nping",
             rig.port);
    rig_expect(server, "GET / HTTP/1.1\r\nHost: a.test\r\nUpgrade: websocket\r\n\r\n");
    rig_send(server, "HTTP/1.1 101 Yes\r\n\r\npong");
    rig_expect(client, "HTTP/1.1 101 Yes\r\n\r\npong");
    rig_expect(server, "ping");
}

TEST(bad_requests_get_a_reason_and_leave_others_alone)
{
    static const struct {
        const char *request;
        int status;
        const char *words;
    } rows[] = {
        {"nonsense\r\n", 400, "request line"},
        {"\x16\x03\x01", 400, "neither HTTP nor SOCKS5"},
        {"GET / HTTP/1.1\r\n\r\n", 400, "absolute URL"},
        {"GET https://a.test/ HTTP/1.1\r\n\r\n", 501, "CONNECT"},
        {"CONNECT a.test HTTP/1.1\r\n\r\n", 400, "HOST:PORT"},
        {"CONNECT a.test:99999 HTTP/1.1\r\n\r\n", 400, "port"},
        {"CONNECT missing.a.test:443 HTTP/1.1\r\n\r\n", 502, "cannot resolve missing.a.test"},
    };
    int client, server;
    rig_tunnel(&rig, "a.test", &client, &server);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        int bad = rig_client(&rig);
        rig_send(bad, "%s", rows[i].request);
        rig_expect_refusal(bad, rows[i].status, rows[i].words);
        rig_expect_end(bad);
    }
    int oversized = rig_client(&rig);
    rig_send(oversized, "GET http://a.test/ HTTP/1.1\r\nA: %*s", HTTP_HEAD_MAX, "");
    rig_expect_refusal(oversized, 431, "longer than");
    rig_refuse_connections(&rig);
    rig_expect_refusal(request_tunnel("a.test", rig.port), 502, "Connection refused");
    rig_send(client, "still here");
    rig_expect(server, "still here");
}

TEST(a_slow_look_up_delays_nobody_else)
{
    int client, server;
    request_tunnel("slow.a.test", rig.port);
    rig_tunnel(&rig, "a.test", &client, &server);
}

TEST(slow_clients_and_resolvers_time_out)
{
    rig_start(&rig, allow_list, (struct gate_options){.timeout_ms = 1000});
    int slow = rig_client(&rig), unresolved = request_tunnel("slow.a.test", rig.port);
    rig_expect_refusal(slow, 408, "in time");
    rig_expect_refusal(unresolved, 504, "cannot resolve slow.a.test");
}

TEST(socks_is_judged_like_connect)
{
    int allowed = rig_client(&rig), denied = rig_client(&rig), udp = rig_client(&rig);
    rig_send(allowed, "\5\1%1$c\5\1%1$c\3\6a.test%2$c%3$cearly", 0, rig.port >> 8, rig.port & 0xff);
    rig_expect(allowed, "\5%1$c\5%1$c%1$c\1%1$c%1$c%1$c%1$c%1$c%1$c", 0);
    rig_expect(rig_accept(&rig), "early");
    rig_send(denied, "\5\1%1$c\5\1%1$c\3\6b.test\1\273", 0);
    rig_expect(denied, "\5%c\5\2", 0);
    rig_send(udp, "\5\1%1$c\5\3%1$c\3\6a.test\1\273", 0);
    rig_expect(udp, "\5%c\5\7", 0);
}

static sem_t asked;
static _Atomic uint64_t open_ticket;

static enum hook_answer park(void *context, const struct event *event, int64_t seq, uint64_t ticket)
{
    (void)context, (void)event, (void)seq;
    open_ticket = ticket;
    sem_post(&asked);
    return HOOK_PARK;
}

static void withdraw(void *context, uint64_t ticket)
{
    (void)context, (void)ticket;
    open_ticket = 0;
    sem_post(&asked);
}

TEST(a_host_waits_for_approval_before_it_is_looked_up)
{
    sem_init(&asked, 0, 0);
    rig_start(&rig, allow_list, (struct gate_options){.approval = {NULL, park, withdraw}});
    int refused = request_tunnel("ask.test", rig.port);
    sem_wait(&asked);
    gate_answer(rig.gate, open_ticket, false);
    rig_expect_refusal(refused, 403, "not approved");
    assert_int_equal(rig_lookups(), 0);

    int approved = request_tunnel("ask.test", rig.port);
    sem_wait(&asked);
    gate_answer(rig.gate, open_ticket, true);
    rig_expect(approved, "HTTP/1.1 200");

    int impatient = request_tunnel("ask.test", rig.port);
    sem_wait(&asked);
    shutdown(impatient, SHUT_RDWR);
    sem_wait(&asked);
    assert_int_equal(open_ticket, 0);
    rig_stop(&rig);
    assert_int_equal(rig.row_count, 3);
    assert_int_equal(rig.rows[0].result, EACCES);
    assert_int_equal(rig.rows[1].result, 0);
}

TEST(a_listed_name_may_not_lead_to_an_unlisted_loopback_address)
{
    rig_start(&rig,
              "version: 1\nname: test\nnetwork_rules: [{name: listed, domains: [a.test], decision: allow}]",
              (struct gate_options){0});
    rig_expect_refusal(request_tunnel("a.test", rig.port), 403, "--allow 127.0.0.1:");
}

TEST(an_upstream_proxy_gets_the_name_and_the_credentials)
{
    struct gate_options options = {0};
    struct error err;
    assert_int_equal(proxy_parse("http://me:pw@proxy.test", &options.upstream.tunnels, &err), 0);
    options.upstream.plain = options.upstream.tunnels;
    rig_start(&rig, allow_list, options);

    int client = request_tunnel("a.test", 443), proxy = rig_accept(&rig);
    rig_expect(
        proxy,
        "CONNECT a.test:443 HTTP/1.1\r\nHost: a.test:443\r\nProxy-Authorization: Basic bWU6cHc=\r\n\r\n");
    rig_send(proxy, "HTTP/1.0 200 Fine\r\n\r\nbanner");
    rig_expect(client, "HTTP/1.1 200 Connection established\r\n\r\nbanner");

    client = rig_client(&rig);
    rig_send(client, "GET http://a.test/p HTTP/1.1\r\n\r\n");
    proxy = rig_accept(&rig);
    rig_expect(proxy,
               "GET http://a.test/p HTTP/1.1\r\nHost: a.test\r\nProxy-Authorization: Basic bWU6cHc=\r\n\r\n");
    rig_send(proxy, "HTTP/1.1 407 bWU6cHc=\r\n\r\n");
    rig_expect_refusal(client, 502, "wants other credentials");

    client = rig_client(&rig);
    rig_send(client, "TRACE http://a.test/ HTTP/1.1\r\n\r\n");
    rig_expect_refusal(client, 501, "TRACE");
    rig_expect_end(rig_accept(&rig));
    rig_expect_refusal(request_tunnel("b.test", 443), 403, "b.test");
    rig_stop(&rig);
    options.upstream.plain = (struct proxy){0};
    upstream_free(&options.upstream);
}

TEST(the_upstream_may_speak_socks)
{
    struct gate_options options = {0};
    struct error err;
    assert_int_equal(proxy_parse("socks5h://me:pw@127.0.0.1", &options.upstream.tunnels, &err), 0);
    rig_start(&rig, allow_list, options);
    int client = request_tunnel("a.test", 443), proxy = rig_accept(&rig);
    rig_expect(proxy, "\5\2%c\2", 0);
    rig_send(proxy, "\5\2");
    rig_expect(proxy, "\1\2me\2pw");
    rig_send(proxy, "\1%c", 0);
    rig_expect(proxy, "\5\1%c\3\6a.test\1\273", 0);
    rig_send(proxy, "\5%1$c%1$c\1addrptbanner", 0);
    rig_expect(client, "HTTP/1.1 200 Connection established\r\n\r\nbanner");
    rig_stop(&rig);
    upstream_free(&options.upstream);
}

TEST(the_upstream_may_speak_socks4)
{
    struct gate_options options = {0};
    struct error err;
    assert_int_equal(proxy_parse("socks4a://me@127.0.0.1", &options.upstream.tunnels, &err), 0);
    rig_start(&rig, allow_list, options);
    int client = request_tunnel("a.test", 443), proxy = rig_accept(&rig);
    rig_expect(proxy, "\4\1\1\273%1$c%1$c%1$c\1me%1$ca.test%1$c", 0);
    rig_send(proxy, "%cZptaddrbanner", 0);
    rig_expect(client, "HTTP/1.1 200 Connection established\r\n\r\nbanner");
    rig_stop(&rig);
    upstream_free(&options.upstream);
}

#define WITH_GATE(test) cmocka_unit_test_setup_teardown(test, start, finish)
#define OWN_GATE(test) cmocka_unit_test_teardown(test, finish)

int main(int argc, char **argv)
{
    (void)argc;
    relay_run_if_called(argv);
    const struct CMUnitTest tests[] = {
        WITH_GATE(a_tunnel_outlives_a_half_close_and_counts_its_bytes),
        WITH_GATE(a_server_that_does_not_read_slows_only_its_own_client),
        WITH_GATE(a_reset_does_not_look_like_an_end),
        WITH_GATE(the_last_words_of_a_session_are_delivered),
        WITH_GATE(an_unlisted_name_is_refused_without_a_look_up),
        WITH_GATE(a_stranger_is_not_served),
        WITH_GATE(a_client_is_known_by_its_inode_where_sockets_cannot_be_duplicated),
        WITH_GATE(what_cannot_be_recorded_is_not_connected),
        WITH_GATE(each_request_on_a_connection_is_judged),
        WITH_GATE(an_upgrade_opens_a_tunnel_only_when_the_server_agrees),
        WITH_GATE(bad_requests_get_a_reason_and_leave_others_alone),
        WITH_GATE(a_slow_look_up_delays_nobody_else),
        OWN_GATE(slow_clients_and_resolvers_time_out),
        WITH_GATE(socks_is_judged_like_connect),
        OWN_GATE(a_host_waits_for_approval_before_it_is_looked_up),
        OWN_GATE(a_listed_name_may_not_lead_to_an_unlisted_loopback_address),
        OWN_GATE(an_upstream_proxy_gets_the_name_and_the_credentials),
        OWN_GATE(the_upstream_may_speak_socks),
        OWN_GATE(the_upstream_may_speak_socks4),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
