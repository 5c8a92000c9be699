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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lint_finds_each_kind_of_mistake_and_spares_its_twin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
