/* Layers, grants, and symlinks named by rules. */
#include "policy/util/alloc.h"
#include "tests/support/policy_scene.h"
#include "tests/support/unit.h"

#include <string.h>

#define RULE(name, decision) "{name: " name ", paths: /x, decision: " decision "}"
#define BASE "file_rules: [" RULE("d1", "deny") "," RULE("g1", "allow") "," RULE("d2", "deny") "]"

static void assert_order(const struct policy *policy, const char *expected)
{
    AUTO_BUF struct buf order = {0};
    for (size_t i = 0; i < policy_rule_count(policy); i++) {
        struct rule_info rule = rule_describe(policy_rule_at(policy, i));
        buf_printf(&order, "%s%s:%s", i ? " " : "", rule.name, decision_name(rule.decision));
    }
    assert_string_equal(order.data, expected);
}

TEST(new_rules_go_before_the_first_grant_and_known_ones_stay_in_place)
{
    AUTO_POLICY struct policy *policy = scene_policy_new();
    scene_policy_add(policy, BASE);
    scene_policy_add(policy,
                     "file_rules: [" RULE("n1", "allow") "," RULE("d2", "audit") "," RULE("n2", "deny") "]");
    assert_order(policy, "d1:deny n1:allow n2:deny g1:allow d2:audit");
    scene_policy_add(policy,
                     "merge: append\nfile_rules: [" RULE("last", "deny") "," RULE("d1", "approve") "]");
    assert_order(policy, "d1:approve n1:allow n2:deny g1:allow d2:audit last:deny");
}

TEST(an_untrusted_layer_only_adds_denials)
{
    static const char text[] =
        "{extends: observe, defaults: {write: allow}, nested_sandboxes: allow, env_inject: {A: b},"
        "file_rules: [" RULE("d1", "allow") "," RULE("d2", "deny") "," RULE("n", "audit") "]}";
    AUTO_POLICY struct policy *policy = scene_policy_new();
    struct error err;
    bool left_out = false;
    scene_policy_add(policy, BASE);
    assert_int_equal(policy_add_untrusted(policy, "r.yaml", text, strlen(text), &left_out, &err), 0);
    assert_true(left_out);
    assert_order(policy, "d2:deny d1:deny g1:allow d2:deny");
    assert_int_equal(policy_default(policy, KIND_FILE, OP_WRITE), DECISION_DENY);
    assert_false(policy_settings(policy)->nested_sandboxes);
    assert_int_equal(policy_settings(policy)->env_inject.count, 0);
}

static struct policy *with_untrusted(const char *text)
{
    struct policy *policy = scene_policy_new();
    struct error err;
    bool left_out = false;
    scene_policy_add(policy, BASE);
    assert_int_equal(policy_add_untrusted(policy, "r.yaml", text, strlen(text), &left_out, &err), 0);
    return policy;
}

TEST(an_untrusted_name_does_not_pull_a_later_rule_past_the_denials)
{
    AUTO_POLICY struct policy *policy = with_untrusted("file_rules: [" RULE("state", "deny") "]");
    scene_policy_add(policy, "file_rules: [" RULE("state", "allow") "]");
    assert_order(policy, "state:deny d1:deny state:allow g1:allow d2:deny");
}

TEST(an_untrusted_denial_cannot_pass_for_one_that_reports_leave_out)
{
    AUTO_POLICY struct policy *policy =
        with_untrusted("file_rules: [" RULE("agent-optional-keys", "deny") "]");
    assert_order(policy, "untrusted-agent-optional-keys:deny d1:deny g1:allow d2:deny");
}

static void grant(struct policy *policy, enum grant_kind kind, const char *pattern)
{
    struct error err;
    assert_int_equal(
        policy_grant(policy, &(struct grant){.kind = kind, .pattern = pattern, .name = "g"}, &err), 0);
}

static struct policy *granted(const char *yaml, enum grant_kind kind, const char *pattern)
{
    struct policy *policy = scene_policy_new();
    scene_policy_add(policy, yaml);
    grant(policy, kind, pattern);
    scene_policy_finish(policy);
    return policy;
}

TEST(a_grant_opens_a_protected_path_only_by_naming_it)
{
    static const struct {
        enum grant_kind kind;
        const char *pattern;
        enum operation operation;
        const char *path, *expected;
    } rows[] = {
        {GRANT_READ_ONLY, "~", OP_READ, SCENE_HOME "/.ssh/id", "deny credentials-keys"},
        {GRANT_READ_ONLY, "~/.*", OP_READ, SCENE_HOME "/.ssh/id", "deny credentials-keys"},
        {GRANT_READ_ONLY, "~/.ssh/", OP_READ, SCENE_HOME "/.ssh/id", "allow g"},
        {GRANT_READ_ONLY, "~/.ssh", OP_WRITE, SCENE_HOME "/.ssh/id", "deny credentials-keys"},
        {GRANT_READ_ONLY, "~/.ssh/config", OP_READ, SCENE_HOME "/.ssh/id", "deny credentials-keys"},
        {GRANT_WRITE, "~", OP_WRITE, SCENE_HOME "/.bashrc", "deny startup-home"},
        {GRANT_WRITE, "~", OP_WRITE, SCENE_HOME "/notes", "allow g"},
        {GRANT_WRITE, "~/.cfg*", OP_CREATE, SCENE_HOME "/.cfg.tmp.1", "allow g"},
        {GRANT_WRITE, ".git/hooks", OP_CREATE, SCENE_WORKSPACE "/.git/hooks/pre-push", "audit startup-hooks"},
        {GRANT_WRITE, ".vscode", OP_CREATE, SCENE_WORKSPACE "/.vscode/extensions.json", "allow g"},
        {GRANT_WRITE, "/srv", OP_DELETE, SCENE_WORKSPACE "/a", "soft_delete workspace"},
        {GRANT_READ_ONLY, "vendor", OP_WRITE, SCENE_WORKSPACE "/vendor/a", "deny g-no-write"},
        {GRANT_READ_ONLY, "/srv", OP_WRITE, SCENE_WORKSPACE "/a", "allow workspace"},
        {GRANT_READ_ONLY, "**/*.lock", OP_WRITE, SCENE_WORKSPACE "/a/b.lock", "deny g-no-write"},
        {GRANT_READ_ONLY, "**/*.lock", OP_WRITE, SCENE_WORKSPACE "/a/b", "allow workspace"},
        {GRANT_READ_ONLY, "/srv/*/vendor", OP_WRITE, SCENE_WORKSPACE "/vendor/a", "deny g-no-write"},
        {GRANT_READ_ONLY, "/srv/*", OP_WRITE, SCENE_WORKSPACE "/a", "allow workspace"},
        {GRANT_DENY, "**/*.pem", OP_READ, "/tmp/a.pem", "deny g"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_POLICY struct policy *policy = granted("extends: coding-agent", rows[i].kind, rows[i].pattern);
        assert_verdict(policy, scene_file(rows[i].operation, rows[i].path), rows[i].expected);
    }
}

TEST(a_grant_beats_a_closing_denial_but_not_a_narrower_one_further_down)
{
    AUTO_POLICY struct policy *policy = granted(
        "file_rules: [" RULE("first", "allow") ", {name: inner, paths: /d/s/**, "
                                               "decision: deny}, {name: rest, paths: '**', decision: deny}]",
        GRANT_WRITE, "/d");
    assert_verdict(policy, scene_file(OP_WRITE, "/d/a"), "allow g");
    assert_verdict(policy, scene_file(OP_WRITE, "/d/s/a"), "deny inner");
    assert_verdict(policy, scene_file(OP_WRITE, "/e"), "deny rest");
}

TEST(network_grants_and_modes)
{
    AUTO_POLICY struct policy *policy = scene_policy_new();
    scene_policy_add(
        policy,
        "{extends: coding-agent, network_rules: [{name: ads, domains: ads.example.com, decision: deny},"
        "{name: own, domains: own.test, decision: allow}, {name: all, domains: '*', decision: allow}]}");
    policy_set_network(policy, NETWORK_ALLOW);
    grant(policy, GRANT_DOMAIN, "example.com");
    grant(policy, GRANT_ADDRESS, "169.254.7.7");
    grant(policy, GRANT_ADDRESS, "169.0.0.0/8");
    scene_policy_finish(policy);
    assert_verdict(policy, scene_connect("a.b.example.com", NULL, 443), "allow g");
    assert_verdict(policy, scene_connect("ads.example.com", NULL, 443), "deny ads");
    assert_verdict(policy, scene_connect("own.test", NULL, 443), "allow own");
    assert_verdict(policy, scene_connect("notexample.com", NULL, 443), "deny default-network");
    assert_verdict(policy, scene_connect("example.com", "169.254.1.1", 443), "deny link-local");
    assert_verdict(policy, scene_connect(NULL, "169.254.7.7", 443), "allow g-3");

    AUTO_POLICY struct policy *offline = scene_policy_new();
    scene_policy_add(offline, "network_rules: [{name: own, domains: own.test, decision: allow}]");
    assert_true(policy_has_network_grants(offline));
    policy_set_network(offline, NETWORK_NONE);
    assert_false(policy_has_network_grants(offline));
}

TEST(a_grant_of_subdomains_lifts_their_denial_but_not_a_narrower_one)
{
    AUTO_POLICY struct policy *policy =
        granted("network_rules: [{name: one, domains: x.ads.test, decision: deny},"
                "{name: ads, domains: '**.ads.test', decision: deny}]",
                GRANT_HOST, "**.ads.test");
    assert_verdict(policy, scene_connect("a.ads.test", NULL, 443), "allow g");
    assert_verdict(policy, scene_connect("x.ads.test", NULL, 443), "deny one");

    AUTO_POLICY struct policy *wider = granted(
        "network_rules: [{name: ads, domains: '**.ads.test', decision: deny}]", GRANT_DOMAIN, "ads.test");
    assert_verdict(wider, scene_connect("a.ads.test", NULL, 443), "deny ads");
}

static struct policy *with_links(const char *links)
{
    AUTO_FREE char *bindings = xasprintf("{\"variables\": {\"HOME\": \"/h\", \"PROJECT_ROOT\": \"/w\", "
                                         "\"GIT_ROOT\": \"/w\"}, \"links\": {%s}}",
                                         links);
    struct policy *policy = NULL;
    struct error err;
    assert_int_equal(policy_new_recorded(bindings, &policy, &err), 0);
    scene_policy_add(policy, "extends: coding-agent");
    return policy;
}

TEST(a_rule_that_names_a_link_covers_its_target)
{
    AUTO_POLICY struct policy *policy = with_links("\"/h/.ssh\": \"../dots/ssh\", \"/dots\": \"/w/dots\", "
                                                   "\"/h/.bashrc\": \"/dots/rc\", \"/h/.aws\": \".aws\"");
    grant(policy, GRANT_READ, "~/.ssh/config");
    scene_policy_finish(policy);
    assert_verdict(policy, scene_file(OP_READ, "/w/dots/ssh/id"), "deny credentials-keys");
    assert_verdict(policy, scene_file(OP_READ, "/w/dots/ssh/config"), "allow g");
    assert_verdict(policy, scene_file(OP_WRITE, "/w/dots/rc"), "deny startup-home");
    assert_verdict(policy, scene_file(OP_WRITE, "/w/dots/other"), "allow workspace");
}

TEST(a_planted_link_does_not_turn_a_grant_against_a_denial)
{
    AUTO_POLICY struct policy *policy = with_links("\"/w/out\": \"/h/.ssh\"");
    grant(policy, GRANT_WRITE, "out");
    scene_policy_finish(policy);
    assert_verdict(policy, scene_file(OP_READ, "/h/.ssh/id"), "deny credentials-keys");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_rules_go_before_the_first_grant_and_known_ones_stay_in_place),
        cmocka_unit_test(an_untrusted_layer_only_adds_denials),
        cmocka_unit_test(an_untrusted_name_does_not_pull_a_later_rule_past_the_denials),
        cmocka_unit_test(an_untrusted_denial_cannot_pass_for_one_that_reports_leave_out),
        cmocka_unit_test(a_grant_opens_a_protected_path_only_by_naming_it),
        cmocka_unit_test(a_grant_beats_a_closing_denial_but_not_a_narrower_one_further_down),
        cmocka_unit_test(network_grants_and_modes),
        cmocka_unit_test(a_grant_of_subdomains_lifts_their_denial_but_not_a_narrower_one),
        cmocka_unit_test(a_rule_that_names_a_link_covers_its_target),
        cmocka_unit_test(a_planted_link_does_not_turn_a_grant_against_a_denial),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
