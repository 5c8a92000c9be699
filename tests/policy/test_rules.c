/* The meaning of each key of the format. */
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "tests/support/policy_scene.h"
#include "tests/support/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

static struct policy *everything(void)
{
    AUTO_BUF struct buf text = {0};
    assert_int_equal(file_read_at(AT_FDCWD, TESTS_DIR "/policy/samples/everything.yaml", 1 << 20, &text), 0);
    return scene_policy(text.data);
}

static struct request by(const char *program, struct request request)
{
    request.program = program;
    return request;
}

static struct request at_depth(unsigned depth, struct request request)
{
    request.depth = depth;
    return request;
}

TEST(with_no_rules_the_defaults_hold)
{
    AUTO_POLICY struct policy *policy = scene_policy("version: 1");
    assert_verdict(policy, scene_file(OP_READ, "/a"), "allow default-read");
    assert_verdict(policy, scene_file(OP_LIST, "/"), "allow default-read");
    assert_verdict(policy, scene_file(OP_CHMOD, "/a"), "deny default-write");
    assert_verdict(policy, SCENE_EXEC("/bin/ls", "ls"), "deny default-command");
    assert_verdict(policy, scene_socket("/run/a", 0), "deny default-unix");
    assert_verdict(policy, scene_socket("/run/a", FACT_OWN_PEER), "allow own-peer");
    assert_verdict(policy, scene_signal(SIGKILL, RELATION_SESSION), "allow default-signal");
    assert_verdict(policy, scene_signal(SIGKILL, RELATION_EXTERNAL), "deny default-signal");
    assert_false(policy_allows_outside_signals(policy));

    struct request request = scene_connect(NULL, "127.0.0.1", 80);
    assert_verdict(policy, request, "deny default-network");
    request.facts = FACT_OWN_PEER;
    assert_verdict(policy, request, "allow own-peer");
    request.operation = OP_BIND;
    assert_verdict(policy, request, "allow default-bind");
    memset(request.address.bytes, 0, sizeof request.address.bytes);
    assert_verdict(policy, request, "audit default-bind");
}

TEST(file_rules)
{
    AUTO_POLICY struct policy *policy = everything();
    assert_verdict(policy, scene_file(OP_READ, SCENE_WORKSPACE "/a/.env.local"), "deny dotenv");
    assert_verdict(policy, scene_file(OP_READ, SCENE_WORKSPACE "/.env.example"), "allow project");
    assert_verdict(policy, scene_file(OP_DELETE, SCENE_WORKSPACE "/a"), "soft_delete project");
    assert_verdict(policy, scene_file(OP_MKDIR, "/var/scratch"), "allow project");
    assert_verdict(policy, scene_file(OP_WRITE, SCENE_WORKSPACE "2/a"), "deny default-write");
    struct request note = scene_file(OP_READ, SCENE_HOME "/notes/a.md");
    assert_verdict(policy, note, "audit default-read");
    assert_verdict(policy, by("/usr/bin/cat", note), "approve notes");
    assert_verdict(policy, by("/usr/bin/viewer", note), "audit default-read");
    note.program = "/opt/x/viewer";
    assert_int_equal(policy_decide(policy, &note).timeout_ms, 90000);

    AUTO_BUF struct buf text = {0};
    struct request report = scene_file(OP_CREATE, "/var/reports/2/a.csv");
    struct verdict verdict = policy_decide(policy, &report);
    assert_int_equal(verdict.decision, DECISION_REDIRECT);
    verdict_redirect_path(&verdict, &report, &text);
    assert_string_equal(text.data, SCENE_WORKSPACE "/out/var/reports/2/a.csv");
}

TEST(a_descriptor_that_also_reads_needs_read)
{
    AUTO_POLICY struct policy *policy =
        scene_policy("file_rules: [{name: blind, paths: /log, operations: read, decision: deny}, {name: all, "
                     "paths: '**', decision: allow}]");
    assert_verdict(policy, scene_file(OP_WRITE, "/log"), "allow all");
    assert_verdict(policy, scene_move(OP_WRITE, "/log", NULL, FACT_ALSO_READS), "deny blind");
    assert_verdict(policy, scene_move(OP_READ, "/log", NULL, FACT_SCRATCH), "allow scratch");
    assert_verdict(policy, scene_move(OP_READ, "/log", NULL, FACT_FUTILE), "allow no-effect");
}

TEST(variables_are_literal_text)
{
    AUTO_POLICY struct policy *policy =
        scene_policy("file_rules: [{name: x, decision: deny, paths: ['${ODD}/*', '${EMPTY:-~/e}', "
                     "'${NONE:-${TOOL}/{a,b}}', "
                     "'$TOOL/bare', '/\\$\\{TOOL}', '${PATH[@]}/ls', '${NONE[@]}/**', '${NONE:-}/**', "
                     "'../up/./x//', /proc/self/maps]}]");
    static const char *const denied[] = {"/data/[x]*{a,b}/f", "/home/user/e", "/opt/tool/b", "/opt/tool/bare",
                                         "/${TOOL}",          "/usr/bin/ls",  "/srv/up/x",   "/proc/77/maps"};
    for (size_t i = 0; i < COUNT_OF(denied); i++)
        assert_verdict(policy, scene_file(OP_READ, denied[i]), "deny x");
    assert_verdict(policy, scene_file(OP_READ, "/data/xa/f"), "allow default-read");
    assert_verdict(policy, scene_file(OP_READ, SCENE_WORKSPACE "/ls"), "allow default-read");
    assert_non_null(strstr(policy_warnings(policy)->items[0], "NONE is not set"));
}

TEST(command_rules)
{
    AUTO_POLICY struct policy *policy = everything();
    assert_verdict(policy, SCENE_EXEC("/usr/bin/git", "git", "push", "--force-with-lease"), "allow shallow");
    assert_verdict(policy, SCENE_EXEC("/usr/bin/git", "./other", "push", "\n", "--force"),
                   "redirect force-push");
    assert_verdict(policy, SCENE_EXEC("/opt/busybox", "/opt/["), "allow shallow");
    assert_verdict(policy, SCENE_EXEC("/usr/bin/curl", "curl"), "allow shallow");
    assert_verdict(policy, at_depth(1, SCENE_EXEC("/usr/bin/curl", "curl")), "deny nested-curl");
    assert_verdict(policy, at_depth(4, SCENE_EXEC("/usr/bin/ls", "ls")), "approve default-command");
    struct request script = at_depth(1, SCENE_EXEC("/opt/script", "script"));
    script.interpreter = "/usr/bin/curl";
    assert_verdict(policy, script, "deny nested-curl");
    assert_false(policy_reads_arguments(policy, &script));

    AUTO_BUF struct buf words = {0};
    struct request push = SCENE_EXEC("/usr/bin/git", "git", "push", "--force");
    struct verdict verdict = policy_decide(policy, &push);
    static const char expected[] = "echo\0blocked\0\0push\0--force\0end";
    verdict_redirect_command(&verdict, &push, &words);
    assert_int_equal(words.length, sizeof expected);
    assert_memory_equal(words.data, expected, sizeof expected);
    assert_true(policy_reads_arguments(policy, &push));
}

TEST(a_regex_that_gives_up_denies)
{
    AUTO_POLICY struct policy *policy =
        scene_policy("{defaults: {command: allow}, command_rules: [{name: slow, commands: x, args_patterns: "
                     "'^(a+)+$', decision: audit}]}");
    assert_verdict(policy, SCENE_EXEC("/x", "x", "aaaa"), "audit slow");
    assert_verdict(policy, SCENE_EXEC("/x", "x", "aaaa!"), "allow default-command");
    assert_verdict(policy, SCENE_EXEC("/x", "x", "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"),
                   "deny slow");
}

TEST(long_arguments_do_not_exhaust_an_ordinary_regex)
{
    AUTO_POLICY struct policy *policy =
        scene_policy("{defaults: {command: allow}, command_rules: [{name: r, commands: x, "
                     "args_patterns: ['.*777.*', 'push.*--force'], decision: audit}]}");
    AUTO_FREE char *script = xcalloc(100001, 1);
    memset(script, '7', 100000);
    for (size_t i = 0; i < 100000; i += 2)
        script[i] = ' ';
    assert_verdict(policy, SCENE_EXEC("/x", "x", script), "allow default-command");
    assert_verdict(policy, SCENE_EXEC("/x", "x", script, "777"), "audit r");
}

TEST(messages_are_filled_in)
{
    AUTO_POLICY struct policy *policy =
        scene_policy("command_rules: [{name: r, decision: deny, message: '{{.Command}} {{ .Args }} at "
                     "{{.Path}} {{.Other}} {{'}]");
    AUTO_BUF struct buf text = {0};
    struct request request = SCENE_EXEC("/bin/dash", "/bin/sh", "-c", "{{.Path}}");
    struct verdict verdict = policy_decide(policy, &request);
    verdict_message(&verdict, &request, &text);
    assert_string_equal(text.data, "sh -c {{.Path}} at /bin/dash {{.Other}} {{");
}

TEST(network_rules_work_with_a_name_an_address_or_both)
{
    AUTO_POLICY struct policy *policy = everything();
    assert_verdict(policy, scene_connect("a.example.com", NULL, 443), "allow docs");
    assert_verdict(policy, scene_connect("a.example.com", "192.0.2.1", 8050), "allow docs");
    assert_verdict(policy, scene_connect("a.example.com", NULL, 80), "deny default-network");
    assert_verdict(policy, scene_connect("example.com", NULL, 443), "deny default-network");
    assert_verdict(policy, scene_connect(NULL, "192.0.2.1", 443), "deny default-network");
    assert_verdict(policy, scene_connect("a.example.com", "::ffff:10.0.0.1", 443), "deny private");
    assert_verdict(policy, scene_connect(NULL, "fd00::1", 443), "deny private");
    assert_verdict(policy, scene_connect("a.example.com", "192.168.0.1", 443), "deny internal-address");
    assert_string_equal(policy_dns_redirect(policy, "api.example.net")->name, "staging");
    assert_null(policy_dns_redirect(policy, "api.example.com.test"));
    assert_string_equal(policy_connect_redirect(policy, "a.example.org:443")->to, "mirror.test:8443");
    assert_null(policy_connect_redirect(policy, "a.example.org:4433"));
}

TEST(a_name_leads_inside_only_where_a_rule_opens_that_address_and_port)
{
    AUTO_POLICY struct policy *policy =
        scene_policy("network_rules: [{name: site, domains: example.com, decision: allow}, "
                     "{name: local, domains: localhost, ports: 5432, decision: allow}, "
                     "{name: lan, cidrs: 10.0.0.0/16, ports: 8080, decision: allow}, "
                     "{name: db, domains: db.test, cidrs: 10.1.0.0/16, decision: allow}, "
                     "{name: ask, cidrs: 10.2.0.0/16, decision: approve}, "
                     "{name: tool, cidrs: 10.3.0.0/16, programs: /opt/tool, decision: allow}]");
    assert_verdict(policy, scene_connect("example.com", "127.0.0.1", 5432), "allow site");
    assert_verdict(policy, scene_connect("example.com", "127.0.0.1", 443), "deny internal-address");
    assert_verdict(policy, scene_connect("example.com", "::1", 80), "deny internal-address");
    assert_verdict(policy, scene_connect("localhost", "127.0.0.1", 5432), "allow local");
    assert_verdict(policy, scene_connect("example.com", "10.0.0.1", 8080), "allow site");
    assert_verdict(policy, scene_connect("example.com", "10.0.0.1", 443), "deny internal-address");
    assert_verdict(policy, scene_connect("db.test", "10.1.0.1", 443), "allow db");
    assert_verdict(policy, scene_connect("example.com", "10.1.0.1", 443), "deny internal-address");
    assert_verdict(policy, scene_connect("example.com", "10.2.0.1", 443), "deny internal-address");
    struct request request = scene_connect("example.com", "10.3.0.1", 443);
    assert_verdict(policy, request, "deny internal-address");
    request.program = "/opt/tool";
    assert_verdict(policy, request, "allow site");
}

TEST(a_closing_denial_covers_addresses_but_not_the_session_itself)
{
    AUTO_POLICY struct policy *policy =
        scene_policy("network_rules: [{name: both, domains: Db.Test., cidrs: 10.1.0.0/16, decision: allow}, "
                     "{name: rest, domains: '*', decision: deny}]");
    struct request request = scene_connect("db.test", NULL, 1);
    assert_verdict(policy, request, "deny rest");
    assert_true(policy_needs_address(policy, &request));
    assert_verdict(policy, scene_connect("db.test", "10.1.0.9", 1), "allow both");
    assert_verdict(policy, scene_connect(NULL, "10.1.0.9", 1), "deny rest");
    request = scene_connect(NULL, "127.0.0.1", 1);
    assert_verdict(policy, request, "deny rest");
    request.facts = FACT_OWN_PEER;
    assert_verdict(policy, request, "allow own-peer");
    request.second = POLICY_GATE_HOST;
    assert_verdict(policy, request, "allow gate");
}

TEST(a_rule_for_every_host_is_no_allow_list)
{
    AUTO_POLICY struct policy *policy =
        scene_policy("network_rules: {name: all, domains: '*', decision: audit}");
    assert_verdict(policy, scene_connect("intranet.test", "192.168.0.1", 443), "audit all");
}

TEST(socket_and_signal_rules)
{
    AUTO_POLICY struct policy *policy = everything();
    assert_verdict(policy, scene_socket("/run/db/main.sock", 0), "audit database");
    assert_verdict(policy, scene_socket("@db-1", 0), "audit database");
    assert_verdict(policy, scene_socket("@other", 0), "deny default-unix");

    struct request request = scene_signal(SIGKILL, RELATION_CHILD | RELATION_SESSION);
    struct verdict verdict = policy_decide(policy, &request);
    assert_int_equal(verdict.decision, DECISION_REDIRECT);
    assert_int_equal(verdict_redirect_signal(&verdict), SIGTERM);
    assert_verdict(policy, scene_signal(SIGKILL, RELATION_SIBLING), "deny default-signal");
    assert_verdict(policy, scene_signal(SIGKILL, RELATION_SELF), "allow default-signal");
    request = scene_signal(SIGHUP, RELATION_EXTERNAL);
    request.second = "/usr/bin/postgres-15";
    assert_verdict(policy, request, "absorb quiet");
    request.signal = SIGINT;
    request.recipient = 99;
    assert_verdict(policy, request, "deny low-pids");
}

TEST(each_signal_target_means_its_relation)
{
    static const struct {
        const char *type;
        uint32_t yes, no;
    } rows[] = {
        {"self", RELATION_SELF, RELATION_SESSION},         {"children", RELATION_CHILD, RELATION_DESCENDANT},
        {"descendants", RELATION_CHILD, RELATION_SIBLING}, {"siblings", RELATION_SIBLING, RELATION_CHILD},
        {"session", RELATION_SESSION, RELATION_EXTERNAL},  {"parent", RELATION_PARENT, RELATION_SESSION},
        {"external", RELATION_EXTERNAL, RELATION_SESSION}, {"system", RELATION_SYSTEM, RELATION_EXTERNAL},
        {"user", RELATION_USER, RELATION_EXTERNAL},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_FREE char *yaml = xasprintf(
            "signal_rules: [{name: r, signals: ['@fatal', usr1], target: {type: %s}, decision: audit}]",
            rows[i].type);
        AUTO_POLICY struct policy *policy = scene_policy(yaml);
        assert_verdict(policy, scene_signal(SIGABRT, rows[i].yes), "audit r");
        assert_verdict(policy, scene_signal(SIGUSR1, rows[i].yes), "audit r");
        assert_string_not_equal(scene_verdict(policy, scene_signal(SIGINT, rows[i].yes)), "audit r");
        assert_string_not_equal(scene_verdict(policy, scene_signal(SIGABRT, rows[i].no)), "audit r");
    }
}

TEST(refusals_and_nested_sandboxes)
{
    AUTO_POLICY struct policy *open = scene_policy("extends: observe");
    AUTO_POLICY struct policy *closed = scene_policy("extends: coding-agent");
    struct request request = {
        .kind = KIND_SYSCALL, .operation = OP_SYSCALL, .target = "", .facts = FACT_SANDBOX};
    assert_verdict(open, request, "allow nested-sandbox");
    assert_verdict(closed, request, "deny nested-sandbox");
    for (request.refusal = 1; request.refusal < REFUSAL_COUNT; request.refusal++) {
        AUTO_BUF struct buf text = {0};
        struct verdict verdict = policy_decide(open, &request);
        verdict_message(&verdict, &request, &text);
        assert_int_equal(verdict.decision, DECISION_DENY);
        assert_int_equal(verdict.fixed, request.refusal != REFUSAL_FOREIGN_PROCESS &&
                                            request.refusal != REFUSAL_FILE_CAPABILITY);
        assert_true(text.length > 0);
    }
}

TEST(settings_are_read)
{
    AUTO_POLICY struct policy *policy = everything();
    const struct policy_settings *settings = policy_settings(policy);
    assert_true(settings->nested_sandboxes && settings->private_home && !settings->log_allowed);
    assert_int_equal(settings->session_timeout_ms, 5400000);
    assert_int_equal(settings->idle_timeout_ms, 1500);
    assert_int_equal(settings->max_memory_mb, 2048);
    assert_string_equal(settings->env_inject.items[1], "EMPTY=");
    assert_int_equal(policy_warnings(policy)->count, 1);
    assert_string_equal(policy_warnings(policy)->items[0],
                        "these policy keys are not enforced: env_policy.block_iteration, metadata, "
                        "redirect_to.environment, command_rules.env_allow, signal_rules.fallback");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_rules_the_defaults_hold),
        cmocka_unit_test(file_rules),
        cmocka_unit_test(a_descriptor_that_also_reads_needs_read),
        cmocka_unit_test(variables_are_literal_text),
        cmocka_unit_test(command_rules),
        cmocka_unit_test(a_regex_that_gives_up_denies),
        cmocka_unit_test(long_arguments_do_not_exhaust_an_ordinary_regex),
        cmocka_unit_test(messages_are_filled_in),
        cmocka_unit_test(network_rules_work_with_a_name_an_address_or_both),
        cmocka_unit_test(a_name_leads_inside_only_where_a_rule_opens_that_address_and_port),
        cmocka_unit_test(a_closing_denial_covers_addresses_but_not_the_session_itself),
        cmocka_unit_test(a_rule_for_every_host_is_no_allow_list),
        cmocka_unit_test(socket_and_signal_rules),
        cmocka_unit_test(each_signal_target_means_its_relation),
        cmocka_unit_test(refusals_and_nested_sandboxes),
        cmocka_unit_test(settings_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
