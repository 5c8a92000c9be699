/* http_rules, agentsh's http_services, and rules with `after`. */
#include "policy/http.h"
#include "policy/memory.h"
#include "policy/policy.h"
#include "policy/util/http_path.h"
#include "tests/support/unit.h"

static struct policy *try_load(const char *text, struct error *err)
{
    AUTO_POLICY struct policy *policy =
        policy_new(&(struct policy_context){.workspace = "/work", .home = "/home/u"});
    if (policy_add_text(policy, "test", text, strlen(text), err) < 0 || policy_finish(policy, err) < 0)
        return NULL;
    return TAKE(policy);
}

/* By way of its printed form, which must mean the same. */
static struct policy *load(const char *text)
{
    struct error err;
    AUTO_POLICY struct policy *first = try_load(text, &err);
    AUTO_BUF struct buf printed = {0};
    if (first)
        policy_print(first, &printed);
    struct policy *second = first ? try_load(printed.data, &err) : NULL;
    if (!second)
        fail_msg("%s", err.message);
    return second;
}

struct row {
    const char *method, *host, *path, *rule;
    enum decision decision;
};

static void check_rows(const struct policy *policy, const struct row *rows, size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        AUTO_BUF struct buf sent = {0}, target = {0};
        struct error err;
        buf_add_str(&target, row->host);
        assert_int_equal(http_path_normalise(span_of(row->path), &sent, &target, &err), 0);
        struct verdict verdict = policy_decide(policy, &(struct request){.kind = KIND_HTTP,
                                                                         .operation = OP_REQUEST,
                                                                         .target = target.data,
                                                                         .second = row->method});
        if (strcmp(verdict.rule_name, row->rule) != 0 || verdict.decision != row->decision)
            fail_msg("%s %s%s: %s by %s", row->method, row->host, row->path, decision_name(verdict.decision),
                     verdict.rule_name);
    }
}

TEST(a_path_has_one_normal_form)
{
    static const char *const rows[][3] = {
        {"", "/", "/"},
        {"/a/b?x=/../y", "/a/b", "/a/b"},
        {"/a/./b/../c/", "/a/c/", "/a/c"},
        {"/a/%2e%2E/b", "/b", "/b"},
        {"/../../a/b/..", "/a/", "/a"},
        {"//a//%62", "//a//%62", "/a/b"},
        {"/a//../b", "/a/b", "/a/b"},
        {"/@scope%2fname", "/@scope%2fname", "/@scope%2Fname"},
        {"/a\\b/%2561/%3f%25", "/a\\b/%2561/%3f%25", "/a%2Fb/a/%3F%25"},
        {"/a%2f..%2fb"},
        {"/a/..;x/b"},
        {"/a/%252e%252e/b"},
        {"/a\\..\\b"},
        {"/a%00"},
        {"/a#/../b"},
        {"/%2525252561"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_BUF struct buf sent = {0}, judged = {0};
        struct error err;
        assert_int_equal(http_path_normalise(span_of(rows[i][0]), &sent, &judged, &err), rows[i][1] ? 0 : -1);
        if (rows[i][1]) {
            assert_string_equal(buf_str(&sent), rows[i][1]);
            assert_string_equal(buf_str(&judged), rows[i][2]);
        }
    }
}

TEST(the_first_matching_rule_decides_a_request)
{
    AUTO_POLICY struct policy *policy =
        load("http_rules:\n"
             "- {name: keys, domains: [api.test], paths: ['/repos/*/Keys'], decision: deny}\n"
             "- {name: read, domains: [api.test], methods: [get, HEAD], paths: ['/repos/**', '/%40s%2Fn/'], "
             "decision: allow}\n"
             "- {name: ask, domains: ['*.other.test', '::1'], ports: [8443], methods: [DELETE], decision: "
             "approve}\n");
    static const struct row rows[] = {
        {"GET", "api.test:443", "/repos/a", "read", DECISION_ALLOW},
        {"HEAD", "api.test:81", "/repos", "read", DECISION_ALLOW},
        {"GET", "api.test:443", "/@s%2fn", "read", DECISION_ALLOW},
        {"POST", "api.test:443", "/repos/a", "default-http", DECISION_DENY},
        {"GET", "api.test:443", "/REPOS/a", "default-http", DECISION_DENY},
        {"GET", "api.test:443", "/repos/../admin", "default-http", DECISION_DENY},
        {"GET", "api.test:443", "/repos/a/keys/", "keys", DECISION_DENY},
        {"GET", "api.test:443", "/repos/a//%4beys;x", "keys", DECISION_DENY},
        {"GET", "api.test:443", "/repos/a%2Fkeys", "keys", DECISION_DENY},
        {"GET", "api.test:443", "/repos/a%2Fb/keys", "keys", DECISION_DENY},
        {"DELETE", "a.other.test:8443", "/", "ask", DECISION_APPROVE},
        {"DELETE", "[::1]:8443", "/", "ask", DECISION_APPROVE},
        {"GET", "a.other.test:8443", "/", "default-http", DECISION_ALLOW},
        {"DELETE", "a.other.test:443", "/", "default-http", DECISION_ALLOW},
    };
    check_rows(policy, rows, COUNT_OF(rows));
    struct request datagram = {
        .kind = KIND_NETWORK, .operation = OP_SEND, .facts = FACT_DATAGRAM, .target = "", .port = 443};
    assert_string_equal(policy_decide(policy, &datagram).rule_name, POLICY_HTTP3);
    datagram.port = 53;
    assert_string_equal(policy_decide(policy, &datagram).rule_name, "default-network");
}

TEST(a_service_of_agentsh_becomes_rules_and_a_variable)
{
    AUTO_POLICY struct policy *policy =
        load("http_services:\n"
             "- name: forge\n  upstream: https://api.test/v3/\n  aliases: [old.test]\n  rules:\n"
             "  - {name: list, methods: [GET], paths: ['/repos/*'], decision: allow}\n"
             "- {name: wide, upstream: 'https://wide.test', default: allow, expose_as: WIDE}\n"
             "network_rules: [{name: rest, domains: ['*'], decision: deny}]\n");
    static const struct row rows[] = {
        {"GET", "api.test:443", "/v3/repos/a", "forge-list", DECISION_ALLOW},
        {"GET", "api.test:443", "/repos/a", "forge-rest", DECISION_DENY},
        {"PUT", "api.test:443", "/v3/repos/a", "forge-rest", DECISION_DENY},
        {"GET", "old.test:443", "/v3/repos/a", "forge-rest", DECISION_DENY},
        {"PUT", "wide.test:443", "/", "wide-default", DECISION_ALLOW},
    };
    check_rows(policy, rows, COUNT_OF(rows));
    struct request connect = {
        .kind = KIND_NETWORK, .operation = OP_CONNECT, .target = "", .second = "api.test", .port = 443};
    assert_string_equal(policy_decide(policy, &connect).rule_name, "forge-upstream");
    assert_true(strv_contains(&policy_settings(policy)->env_inject, "FORGE_API_URL=https://api.test/v3/"));
    assert_true(strv_contains(&policy_settings(policy)->env_inject, "WIDE=https://wide.test"));
}

#define MEMORY                                                                                \
    "defaults: {write: allow}\n"                                                              \
    "file_rules: [{name: dotenv, paths: ['**/.env'], operations: [read], decision: allow}]\n" \
    "network_rules:\n"                                                                        \
    "- {name: granted, domains: [a.test], decision: allow, grant: true}\n"                    \
    "- {name: shut, domains: ['*'], after: dotenv, decision: deny}\n"

TEST(a_rule_with_after_waits_and_then_beats_grants)
{
    AUTO_POLICY struct policy *policy = load(MEMORY);
    struct policy *next = load(MEMORY);
    const struct request connect = {
        .kind = KIND_NETWORK, .operation = OP_CONNECT, .target = "", .second = "a.test", .port = 443};
    assert_string_equal(policy_decide(policy, &connect).rule_name, "granted");
    assert_true(policy_remember(policy, "dotenv"));
    assert_false(policy_remember(policy, "dotenv"));
    assert_string_equal(policy_decide(policy, &connect).rule_name, "shut");
    policy_inherit_memory(next, policy);
    assert_string_equal(policy_decide(next, &connect).rule_name, "shut");
    policy_free(next);
    policy_forget(policy);
    assert_string_equal(policy_decide(policy, &connect).rule_name, "granted");
}

TEST(every_way_to_the_contents_counts_as_the_awaited_read)
{
    AUTO_POLICY struct policy *policy = load(MEMORY);
    static const struct {
        struct request request;
        bool arms;
    } rows[] = {
        {{.operation = OP_READ, .target = "/work/.env"}, true},
        {{.operation = OP_WRITE, .facts = FACT_ALSO_READS, .target = "/work/.env"}, true},
        {{.operation = OP_RENAME, .target = "/work/.env", .second = "/work/x"}, true},
        {{.operation = OP_LINK, .target = "/work/.env", .second = "/work/x"}, true},
        {{.operation = OP_RENAME, .target = "/work/.env", .second = "/work/a/.env"}, false},
        {{.operation = OP_WRITE, .target = "/work/.env"}, false},
        {{.operation = OP_READ, .facts = FACT_FUTILE, .target = "/work/.env"}, false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(policy_decide(policy, &rows[i].request).arms != NULL, rows[i].arms);
}

TEST(mistakes_are_named)
{
    static const char *const rows[][2] = {
        {"http_rules: [{name: a, decision: deny}]", "has no domains"},
        {"http_rules: [{name: a, domains: [a.test], paths: [repos], decision: deny}]", "starts with /"},
        {"http_rules: [{name: a, domains: [a.test], methods: 'GET, PUT', decision: deny}]", "not a method"},
        {"http_rules: [{name: a, domains: [a.test], methods: [], decision: allow}]", "empty"},
        {"network_rules: [{name: a, after: b, decision: deny}]", "test:1: rule \"a\" comes after \"b\""},
        {"secrets: [{name: A, hosts: [a.test], file: /a, variable: B}]", "only one of"},
        {"secrets: [{name: A, hosts: [a.test], header: 'X-Key: 1'}]", "{secret}"},
        {"secrets: [{name: A, file: /a}]", "has no hosts"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error err;
        assert_null(try_load(rows[i][0], &err));
        if (!strstr(err.message, rows[i][1]))
            fail_msg("%s", err.message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_has_one_normal_form),
        cmocka_unit_test(the_first_matching_rule_decides_a_request),
        cmocka_unit_test(a_service_of_agentsh_becomes_rules_and_a_variable),
        cmocka_unit_test(a_rule_with_after_waits_and_then_beats_grants),
        cmocka_unit_test(every_way_to_the_contents_counts_as_the_awaited_read),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
