#include "policy/util/alloc.h"
#include "tests/support/unit.h"
#include "tracer/gate/proto/host_set.h"
#include "tracer/gate/proto/http.h"
#include "tracer/gate/proto/socks.h"
#include "tracer/gate/proto/tls.h"
#include "tracer/gate/upstream.h"

#define POST "POST http://a.test/ HTTP/1.1\r\n"

TEST(requests_whose_end_is_in_doubt_are_invalid)
{
    static const struct {
        const char *text;
        enum parse_result result;
    } rows[] = {
        {POST "Content-Length: 3\r\n\r\n", PARSE_DONE},
        {"\r\nGET http://a.test/ HTTP/1.0\n\n", PARSE_DONE},
        {POST "Content-Length: 3\r\n", PARSE_PARTIAL},
        {POST "Content-Length: 3\r\nContent-Length: 4\r\n\r\n", PARSE_INVALID},
        {POST "Content-Length: +3\r\n\r\n", PARSE_INVALID},
        {POST "Content-Length: 99999999999999999999\r\n\r\n", PARSE_INVALID},
        {POST "Content-Length : 3\r\n\r\n", PARSE_INVALID},
        {POST "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n", PARSE_INVALID},
        {POST "Transfer-Encoding: gzip, chunked\r\n\r\n", PARSE_INVALID},
        {POST "Transfer-Encoding:\r\n\r\n", PARSE_INVALID},
        {POST "A: b\r\n c\r\n\r\n", PARSE_INVALID},
        {POST "A: b\rc: d\r\n\r\n", PARSE_INVALID},
        {POST "Host: a\r\nHost: b\r\n\r\n", PARSE_INVALID},
        {"GET http://a.test/ x HTTP/1.1\r\n", PARSE_INVALID},
        {"PRI * HTTP/2.0\r\n", PARSE_INVALID},
        {"\x16\x03\x01", PARSE_INVALID},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct http_head head;
        struct error err;
        if (http_parse_request(span_of(rows[i].text), &head, &err) != rows[i].result)
            fail_msg("row %zu", i);
    }
}

TEST(a_response_is_framed_by_its_status_and_fields)
{
    static const struct {
        const char *text;
        enum body_state body;
        bool persistent;
    } rows[] = {
        {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n", BODY_COUNTED, true},
        {"HTTP/1.1 304\r\nContent-Length: 1\r\n\r\n", BODY_ENDED, true},
        {"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n", BODY_CHUNK_START,
         true},
        {"HTTP/1.0 200 OK\r\nodd field\r\n\r\n", BODY_UNTIL_CLOSE, false},
        {"HTTP/1.0 204 x\r\nConnection: Keep-Alive\r\n\r\n", BODY_ENDED, true},
        {"HTTP/1.1 204 x\r\nConnection: te, close\r\n\r\n", BODY_ENDED, false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct http_head head;
        struct error err;
        assert_int_equal(http_parse_response(span_of(rows[i].text), &head, &err), PARSE_DONE);
        assert_int_equal(head.body.state, rows[i].body);
        assert_int_equal(head.persistent, rows[i].persistent);
    }
}

TEST(a_chunked_body_ends_after_its_trailer)
{
    struct http_body body = {.state = BODY_CHUNK_START};
    struct span text = span_of("A;x=y\r\n0\r\n\r\n56789\r\n0\r\nT: v\r\n\r\nGET");
    assert_int_equal(http_body_scan(&body, text), text.length - strlen("GET"));
    assert_int_equal(body.state, BODY_ENDED);

    static const char *const invalid[] = {
        "\r\n", "1\na", "1\r\nab", "1;x\n", "-1", "0x1", "10000000000000000\r\n"};
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        body = (struct http_body){.state = BODY_CHUNK_START};
        http_body_scan(&body, span_of(invalid[i]));
        assert_int_equal(body.state, BODY_INVALID);
    }
}

TEST(socks_names_are_normalised_like_any_other)
{
    static const char named[] = "\5\1\0\3\7A.Test.\1\273", with_nul[] = "\5\1\0\3\3a\0b\1\273";
    struct socks_message message;
    assert_int_equal(socks_parse_message((struct span){named, sizeof named - 2}, &message), PARSE_PARTIAL);
    assert_int_equal(socks_parse_message((struct span){named, sizeof named - 1}, &message), PARSE_DONE);
    assert_string_equal(message.endpoint.host, "a.test");
    assert_int_equal(message.endpoint.port, 443);
    assert_int_equal(socks_parse_message((struct span){with_nul, sizeof with_nul - 1}, &message), PARSE_DONE);
    assert_int_equal(message.endpoint.port, 0);
}

/* A ClientHello with `names` server_name extensions, in records of `record_size` bytes. */
static void add_hello(struct buf *out, uint8_t names, size_t record_size)
{
    static const char extension[] = "\0\0\0\13\0\11\0\0\6A.test";
    uint8_t extensions_size = names * (sizeof extension - 1);
    const uint8_t start[] = {1, 0, 0, 43 + extensions_size, 3, 3, [38] = 0, 0, 2, 0x13, 1,
                             1, 0, 0, extensions_size};
    AUTO_BUF struct buf hello = {0};
    buf_add(&hello, start, sizeof start);
    while (names--)
        buf_add(&hello, extension, sizeof extension - 1);
    for (size_t at = 0; at < hello.length; at += record_size) {
        size_t size = hello.length - at < record_size ? hello.length - at : record_size;
        buf_add(out, (uint8_t[]){22, 3, 1, 0, size}, 5);
        buf_add(out, hello.data + at, size);
    }
}

TEST(a_server_name_is_found_however_the_hello_is_cut)
{
    char name[HOST_SIZE];
    for (size_t record_size = 1; record_size < 70; record_size++) {
        AUTO_BUF struct buf stream = {0};
        add_hello(&stream, 1, record_size);
        for (size_t length = 0; length < stream.length; length++)
            assert_int_equal(tls_server_name((struct span){stream.data, length}, name), PARSE_PARTIAL);
        assert_int_equal(tls_server_name((struct span){stream.data, stream.length}, name), PARSE_DONE);
        assert_string_equal(name, "a.test");
    }
}

TEST(only_an_unambiguous_hello_passes)
{
    char name[HOST_SIZE];
    AUTO_BUF struct buf nameless = {0}, twice = {0}, after_alert = {0};
    add_hello(&nameless, 0, 200);
    add_hello(&twice, 2, 200);
    buf_add(&after_alert, (uint8_t[]){21, 3, 1, 0, 2, 1, 90}, 7);
    add_hello(&after_alert, 1, 200);
    assert_int_equal(tls_server_name((struct span){twice.data, twice.length}, name), PARSE_INVALID);
    assert_int_equal(tls_server_name((struct span){after_alert.data, after_alert.length}, name),
                     PARSE_INVALID);
    assert_int_equal(tls_server_name((struct span){nameless.data, nameless.length}, name), PARSE_DONE);
    assert_string_equal(name, "");
    assert_int_equal(tls_server_name(span_of("SSH-2.0"), name), PARSE_DONE);
}

TEST(allow_takes_what_users_paste)
{
    static const struct {
        const char *text, *base;
        unsigned prefix;
    } rows[] = {
        {" Example.COM. ", "example.com:0", 128},
        {".example.com:8443", "example.com:8443", 128},
        {"example.com/a/b", "example.com:0", 128},
        {"HTTPS://u:p@Example.com/a?b#c", "example.com:443", 128},
        {"http://[::1]:8080/", "[::1]:8080", 128},
        {"git@example.com:org/repo.git", "example.com:22", 128},
        {"ssh://git@example.com:2222/repo", "example.com:2222", 128},
        {"192.0.2.1:53", "192.0.2.1:53", 32},
        {"192.0.2.0/24:22", "192.0.2.0:22", 24},
        {"0.0.0.0/0", "0.0.0.0:0", 0},
        {"2001:db8::1", "[2001:db8::1]:0", 128},
        {"2001:db8::/32", "[2001:db8::]:0", 32},
        {"[2001:db8::]/32:22", "[2001:db8::]:22", 32},
        {"[2001:db8::/32]:22", "[2001:db8::]:22", 32},
        {"::ffff:192.0.2.0/120", "192.0.2.0:0", 24},
        {"8080", "localhost:8080", 128},
        {":8080", "localhost:8080", 128},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct host_set destination;
        struct error err;
        char text[ENDPOINT_SIZE];
        if (host_set_parse(span_of(rows[i].text), &destination, &err) < 0)
            fail_msg("%s: %s", rows[i].text, err.message);
        assert_string_equal(endpoint_format(&destination.base, text), rows[i].base);
        assert_int_equal(destination.prefix, rows[i].prefix);
    }
}

TEST(allow_refuses_what_may_be_a_typing_error)
{
    static const char *const rows[] = {"",
                                       "*",
                                       "a.*.test",
                                       "10.0.1",
                                       "010.0.0.1",
                                       "300.1.1.1",
                                       "10.0.0.0/33",
                                       "10.0.0/8",
                                       "10.0.0.0/x",
                                       "10.0.0.0/",
                                       "::/129",
                                       "a.test:0",
                                       "70000",
                                       "a.test,b.test",
                                       "http://",
                                       "gopher://a.test",
                                       "*.10.0.0.1"};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct host_set destination;
        struct error err;
        if (host_set_parse(span_of(rows[i]), &destination, &err) == 0)
            fail_msg("accepted '%s'", rows[i]);
    }
}

TEST(no_proxy_and_loopback_go_around_the_upstream)
{
    static const struct {
        const char *to;
        bool proxied;
    } rows[] = {
        {"a.test:1", false},      {"x.a.test:1", false},  {"xa.test:1", true},
        {"b.test:8", false},      {"b.test:9", true},     {"192.0.2.7:1", false},
        {"198.51.100.1:1", true}, {"localhost:1", false}, {"127.0.0.2:1", false},
    };
    struct upstream upstream = {.bypass = xstrdup(" .A.test, b.test:8,,<junk>,192.0.2.0/24")};
    struct error err;
    assert_int_equal(proxy_parse("me:p%40ss@proxy.test:3128", &upstream.tunnels, &err), 0);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct endpoint to;
        assert_int_equal(endpoint_parse(rows[i].to, strlen(rows[i].to), 0, &to, &err), 0);
        assert_int_equal(upstream_choose(&upstream, &to, false) != NULL, rows[i].proxied);
    }
    AUTO_BUF struct buf field = {0};
    proxy_add_authorization(&upstream.tunnels, &field);
    assert_string_equal(field.data, "Proxy-Authorization: Basic bWU6cEBzcw==\r\n");
    upstream_free(&upstream);
}

TEST(a_proxy_may_be_spelled_in_any_usual_way)
{
    static const struct {
        const char *url, *endpoint;
        enum proxy_protocol protocol;
        bool secure;
    } rows[] = {
        {"proxy.test:3128", "proxy.test:3128", PROXY_HTTP, false},
        {"HTTP://Proxy.test:3128/", "proxy.test:3128", PROXY_HTTP, false},
        {" \"http://proxy.test:3128\"\r", "proxy.test:3128", PROXY_HTTP, false},
        {"http://me@corp:p#w?@[::1]:8080", "[::1]:8080", PROXY_HTTP, false},
        {"https://proxy.test", "proxy.test:443", PROXY_HTTP, true},
        {"socks://proxy.test/", "proxy.test:1080", PROXY_SOCKS, false},
        {"socks4a://proxy.test:9", "proxy.test:9", PROXY_SOCKS4, false},
    };
    struct error err;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct upstream upstream = {0};
        char endpoint[ENDPOINT_SIZE];
        assert_int_equal(proxy_parse(rows[i].url, &upstream.tunnels, &err), 0);
        assert_string_equal(endpoint_format(&upstream.tunnels.endpoint, endpoint), rows[i].endpoint);
        assert_true(upstream.tunnels.protocol == rows[i].protocol &&
                    upstream.tunnels.secure == rows[i].secure);
        upstream_free(&upstream);
    }
    assert_int_equal(proxy_parse("ftp://proxy.test", &(struct proxy){0}, &err), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_whose_end_is_in_doubt_are_invalid),
        cmocka_unit_test(a_response_is_framed_by_its_status_and_fields),
        cmocka_unit_test(a_chunked_body_ends_after_its_trailer),
        cmocka_unit_test(socks_names_are_normalised_like_any_other),
        cmocka_unit_test(a_server_name_is_found_however_the_hello_is_cut),
        cmocka_unit_test(only_an_unambiguous_hello_passes),
        cmocka_unit_test(allow_takes_what_users_paste),
        cmocka_unit_test(allow_refuses_what_may_be_a_typing_error),
        cmocka_unit_test(a_proxy_may_be_spelled_in_any_usual_way),
        cmocka_unit_test(no_proxy_and_loopback_go_around_the_upstream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
