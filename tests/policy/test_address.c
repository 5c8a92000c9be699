#include "policy/util/address.h"
#include "tests/support/unit.h"

#include <string.h>

TEST(every_spelling_of_a_destination_has_one_form)
{
    static const char *const rows[][2] = {
        {"Example.COM.", "example.com:80"},
        {"a_b.test:0443", "a_b.test:443"},
        {"127.1", "127.0.0.1:80"},
        {"0x7f000001:1", "127.0.0.1:1"},
        {"2130706433", "127.0.0.1:80"},
        {"0177.0.0.1.", "127.0.0.1:80"},
        {"0.0.0.0", "127.0.0.1:80"},
        {"[::]", "[::1]:80"},
        {"[::ffff:10.0.0.1]:65535", "10.0.0.1:65535"},
        {"[::ffff:0.0.0.0]", "127.0.0.1:80"},
        {"[2001:DB8:0::1]", "[2001:db8::1]:80"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct endpoint endpoint;
        struct error err;
        char text[ENDPOINT_SIZE];
        assert_int_equal(endpoint_parse(rows[i][0], strlen(rows[i][0]), 80, &endpoint, &err), 0);
        assert_string_equal(endpoint_format(&endpoint, text), rows[i][1]);
    }
}

TEST(malformed_destinations_are_errors)
{
    static const char *const rows[] = {
        "",        ".",     "a..b",           ".a",       "a..",  "a b",    "a:",  "a:0",
        "a:65536", "a:8x",  "a:-1",           "[a.test]", "[::1", "[::1]x", "::1", "[fe80::1%lo]",
        "u@a",     "a%2eb", "b\xc3\xbc.test", "a\r\n"};
    struct endpoint endpoint;
    struct error err;
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (endpoint_parse(rows[i], strlen(rows[i]), 80, &endpoint, &err) == 0)
            fail_msg("accepted '%s'", rows[i]);
    assert_false(endpoint_set_host(&endpoint, "a.test\0.b.test", 14));

    char label[64];
    memset(label, 'a', sizeof label);
    assert_true(endpoint_set_host(&endpoint, label, 63));
    assert_false(endpoint_set_host(&endpoint, label, 64));
}

static bool is_internal(const char *text)
{
    struct ip_address address;
    assert_true(ip_parse(text, &address));
    return ip_is_internal(&address);
}

TEST(internal_ranges_end_where_they_should)
{
    static const char *const internal[] = {
        "127.9.9.9",        "10.0.0.0", "172.16.0.0", "172.31.255.255", "192.168.1.1", "169.254.1.1",
        "100.64.0.1",       "0.1.2.3",  "::1",        "fd00::1",        "fe80::1",     "::ffff:10.0.0.1",
        "64:ff9b::10.0.0.1"};
    static const char *const external[] = {"172.15.255.255", "172.32.0.0",  "100.128.0.0",
                                           "192.0.2.1",      "2001:db8::1", "64:ff9b::192.0.2.1"};
    for (size_t i = 0; i < COUNT_OF(internal); i++)
        assert_true(is_internal(internal[i]));
    for (size_t i = 0; i < COUNT_OF(external); i++)
        assert_false(is_internal(external[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_destination_has_one_form),
        cmocka_unit_test(malformed_destinations_are_errors),
        cmocka_unit_test(internal_ranges_end_where_they_should),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
