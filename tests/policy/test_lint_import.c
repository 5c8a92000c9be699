#include "policy/import.h"
#include "policy/lint.h"
#include "policy/util/alloc.h"
#include "tests/support/policy_scene.h"
#include "tests/support/unit.h"

#include <string.h>

#define PAIR(section, first, second) \
    section ":\n- {name: a, decision: allow, " first "}\n- {name: b, decision: deny, " second "}\n"
#define SHADOWED \
    "test.yaml:3: rule \"b\" can never match: it is shadowed by the earlier allow rule \"a\" (test.yaml:2)"

TEST(lint_finds_each_kind_of_mistake_and_spares_its_twin)
{
    static const char *const rows[][2] = {
        {PAIR("file_rules", "paths: /a/**", "paths: '/a/**/x*/**'"), SHADOWED},
        {PAIR("file_rules", "paths: /a/*", "paths: /a/**"), NULL},
        {PAIR("file_rules", "paths: /a/**, operations: read", "paths: /a/b"), NULL},
        {PAIR("file_rules", "paths: /a/**, programs: x", "paths: /a/b"), NULL},
        {PAIR("file_rules", "paths: /a/**, except: /a/b", "paths: /a/b"), NULL},
        {PAIR("file_rules", "paths: /a/**", "paths: [/b, /a/b/**]"), "can never match /a/b/**"},
        {PAIR("file_rules", "paths: '**', operations: write", "paths: '**/.env', operations: write"),
         SHADOWED},
        {PAIR("command_rules", "commands: git", "commands: /opt/git, args_patterns: push"), SHADOWED},
        {PAIR("command_rules", "commands: git, args_patterns: pull", "commands: git"), NULL},
        {PAIR("command_rules", "commands: git, context: direct", "commands: git"), NULL},
        {PAIR("network_rules", "domains: '**.test'", "domains: '*.a.test', ports: 1"), SHADOWED},
        {PAIR("network_rules", "domains: '*'", "cidrs: 10.0.0.0/8"), SHADOWED},
        {PAIR("network_rules", "cidrs: 10.0.0.0/8", "cidrs: 10.1.0.0/16"), SHADOWED},
        {PAIR("network_rules", "cidrs: 10.0.0.0/8, ports: 1", "cidrs: 10.1.0.0/16"), NULL},
        {PAIR("unix_socket_rules", "paths: '@a*'", "paths: '@ab'"), SHADOWED},
        {PAIR("signal_rules", "signals: '@fatal', target: session", "signals: KILL, target: children"),
         SHADOWED},
        {PAIR("signal_rules", "signals: '@fatal', target: children", "signals: KILL, target: session"), NULL},
        {"file_rules:\n- {name: a, paths: /a, decision: deny}\n- {name: a, paths: /b, decision: deny}",
         "3: rule \"a\" has a duplicate name"},
        {"file_rules: {name: a, paths: ~/**, decision: allow}",
         "exposes credentials, such as /home/user/.ssh"},
        {"{extends: protections, file_rules: {name: a, paths: ~/**, decision: allow}}", NULL},
        {"file_rules: {name: a, paths: /a, operations: stat, decision: deny}", "not supervised"},
        {"command_rules: {name: a, args_patterns: 'push*force', decision: deny}", "looks like a glob"},
        {"command_rules: {name: a, args_patterns: 'a.*b\\s*[*]x\\*', decision: deny}", NULL},
        {"name: a\nmcp_rules: {}", "test.yaml:2: the key mcp_rules is not enforced"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_POLICY struct policy *policy = scene_policy(rows[i][0]);
        AUTO_STRV struct strv findings = {0};
        AUTO_STRV struct strv at_start = {0};
        policy_lint(policy, &findings);
        policy_find_shadowed_denials(policy, &at_start);
        AUTO_FREE char *all = strv_join(&findings, "\n");
        if (findings.count != (rows[i][1] != NULL) || (rows[i][1] && !strstr(all, rows[i][1])))
            fail_msg("%s: got \"%s\"", rows[i][0], all);
        assert_int_equal(at_start.count, strstr(all, "shadowed") != NULL);
    }
}

static struct policy *import_sample(const char *path, const char *const *lost, size_t lost_count)
{
    AUTO_YAML struct yaml_file *file = NULL;
    AUTO_IMPORT struct import import = {0};
    struct error err;
    assert_int_equal(yaml_read(path, &file, &err), 0);
    assert_int_equal(policy_import(file, &import, &err), 0);
    assert_int_equal(import.lost.count, lost_count);
    for (size_t i = 0; i < lost_count; i++)
        assert_non_null(strstr(import.lost.items[i], lost[i]));
    return scene_policy(import.yaml.data);
}

TEST(sandbox_runtime_settings_keep_their_meaning)
{
    static const char *const lost[] = {"enableWeakerNestedSandbox"};
    AUTO_POLICY struct policy *policy =
        import_sample(TESTS_DIR "/policy/samples/sandbox-runtime.json", lost, COUNT_OF(lost));
    assert_verdict(policy, scene_file(OP_READ, SCENE_HOME "/private/a"), "deny denyRead");
    assert_verdict(policy, scene_file(OP_READ, SCENE_HOME "/private/shared/a"), "allow allowRead");
    assert_verdict(policy, scene_file(OP_READ, SCENE_HOME "/a"), "allow default-read");
    assert_verdict(policy, scene_file(OP_WRITE, SCENE_HOME "/a"), "deny default-write");
    assert_verdict(policy, scene_file(OP_CREATE, SCENE_WORKSPACE "/a/b"), "allow allowWrite");
    assert_verdict(policy, scene_file(OP_WRITE, SCENE_WORKSPACE "/config/production.json"), "deny denyWrite");
    assert_verdict(policy, scene_file(OP_WRITE, SCENE_WORKSPACE "/.git/config"), "deny always-denied");
    assert_verdict(policy, scene_connect("a.b.example.org", NULL, 22), "allow allowedDomains");
    assert_verdict(policy, scene_connect("example.org", NULL, 443), "deny default-network");
    assert_verdict(policy, scene_connect("a.example.com", NULL, 443), "deny default-network");
    assert_verdict(policy, scene_connect("ads.example.org", NULL, 443), "deny deniedDomains");
    assert_verdict(policy, scene_connect("db.test", NULL, 5432), "allow allowedDomains-3");
    assert_verdict(policy, scene_connect("db.test", NULL, 443), "deny default-network");
    assert_verdict(policy, scene_socket("/run/db.sock", 0), "allow allowUnixSockets");
    assert_verdict(policy, SCENE_EXEC("/bin/ls", "ls"), "allow default-command");
}

static struct request fetching(const char *host, const char *address, uint16_t port)
{
    struct request request = scene_connect(host, address, port);
    request.program = "/opt/fetch";
    return request;
}

TEST(an_openshell_policy_keeps_its_meaning)
{
    static const char *const lost[] = {"kind: sandbox", "process", "descendants",
                                       "access: read-only is lost"};
    AUTO_POLICY struct policy *policy =
        import_sample(TESTS_DIR "/policy/samples/openshell.yaml", lost, COUNT_OF(lost));
    assert_verdict(policy, scene_file(OP_READ, "/usr/lib/a"), "allow read-only");
    assert_verdict(policy, scene_file(OP_WRITE, "/usr/lib/a"), "deny default-write");
    assert_verdict(policy, scene_file(OP_READ, SCENE_HOME "/a"), "deny default-read");
    assert_verdict(policy, scene_file(OP_WRITE, SCENE_WORKSPACE "/a"), "allow read-write");
    assert_verdict(policy, fetching("api.example.com", NULL, 443), "allow example-api");
    assert_verdict(policy, fetching("api.example.com", NULL, 80), "deny default-network");
    assert_verdict(policy, scene_connect("api.example.com", NULL, 443), "deny default-network");
    assert_verdict(policy, fetching("a.files.example.com", NULL, 80), "allow example-api-2");
    assert_verdict(policy, fetching("db.test", "10.1.2.3", 5432), "allow example-api-3");
    assert_verdict(policy, fetching("db.test", "10.2.2.3", 5432), "deny default-network");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lint_finds_each_kind_of_mistake_and_spares_its_twin),
        cmocka_unit_test(sandbox_runtime_settings_keep_their_meaning),
        cmocka_unit_test(an_openshell_policy_keeps_its_meaning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
