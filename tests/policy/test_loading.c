/* Errors, limits, the ways people save files, and printing. */
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/units.h"
#include "policy/util/yaml.h"
#include "tests/support/policy_scene.h"
#include "tests/support/unit.h"

#include <fcntl.h>
#include <string.h>

static void assert_refused(const char *text, const char *expected)
{
    AUTO_POLICY struct policy *policy = scene_policy_new();
    struct error err = {0};
    if (policy_add_text(policy, "p.yaml", text, strlen(text), &err) == 0 || !strstr(err.message, expected))
        fail_msg("%.200s: got \"%s\", not \"%s\"", text, err.message, expected);
}

#define FILE_RULE "file_rules:\n- name: a\n  decision: deny\n"

TEST(errors_name_the_file_the_line_and_the_cause)
{
    static const char *const rows[][2] = {
        {"name: a\nfile_rule: []", "p.yaml:2: unknown key \"file_rule\"; did you mean \"file_rules\"?"},
        {"name: a\nname: b", "p.yaml:2: duplicate key \"name\" (first on line 1)"},
        {"name: a\nNAME: b", "p.yaml:2: duplicate key"},
        {"name: a\nfile_rules:\n", "p.yaml:2: file_rules has an empty value"},
        {"version: 2", "p.yaml:1: unknown version 2"},
        {"- a", "p.yaml:1: expected lines"},
        {"name: a\n---\nname: b", "p.yaml:3: a second YAML document"},
        {"name: a\ndescription: \xe9t\xe9\n", "p.yaml:2: not UTF-8"},
        {"extends: strcit", "did you mean \"strict\"?"},
        {"extends: ./other.yaml", "p.yaml:1: no built-in policy"},
        {"filesystem_policy: {}", "policy import"},
        {"defaults: {read: absorb}", "unknown read \"absorb\""},
        {"resource_limits:\n  idle_timeout: soon", "p.yaml:2: idle_timeout: \"soon\" is not a duration"},
        {FILE_RULE, "p.yaml:2: rule \"a\" has no paths"},
        {FILE_RULE "  paths:", "p.yaml:4: paths has an empty value"},
        {FILE_RULE "  paths: []", "p.yaml:4: paths has an empty value"},
        {FILE_RULE "  paths:\n  - /a\n  - ''", "p.yaml:6: paths has an empty value"},
        {FILE_RULE "  paths:\n  - /a\n  - ${NONE}/b", "p.yaml:6: the variable ${NONE} is undefined"},
        {FILE_RULE "  paths: ${EMPTY}/**", "p.yaml:4: the variable ${EMPTY} is undefined or empty"},
        {FILE_RULE "  paths: /a[", "p.yaml:4: bad glob"},
        {FILE_RULE "  paths: ~root/a", "another user's home"},
        {FILE_RULE "  paths: **/a", "put quotes around"},
        {"name:\u00a0a\nversion: 1", "no-break space"},
        {"{\n// mine\n\"version\": 1}", "not //"},
        {FILE_RULE "  paths: \"/a\\0\"", "NUL"},
        {FILE_RULE "  paths: /a\n  operations: [wirte]",
         "p.yaml:5: unknown operation \"wirte\"; did you mean \"write\"?"},
        {FILE_RULE "  domains: a", "p.yaml:4: unknown key \"domains\""},
        {"file_rules:\n- {name: a, paths: /a}", "p.yaml:2: rule \"a\" has no decision"},
        {"file_rules:\n- {paths: /a, decision: block}", "p.yaml:2: unknown decision \"block\""},
        {"file_rules:\n- {paths: /a, decision: absorb}", "cannot be used in file_rules"},
        {"file_rules:\n- {paths: /a, decision: redirect}", "has no redirect_to"},
        {"command_rules:\n- {args_patterns: '(', decision: deny}", "p.yaml:2: bad regular expression"},
        {"command_rules:\n- {args_patterns: '*x*', decision: deny}", "not a glob"},
        {"network_rules:\n- {cidrs: 10.0.0.0/33, decision: deny}", "not an address or a CIDR"},
        {"network_rules:\n- {ports: 65536, decision: deny}", "not a port"},
        {"network_rules:\n- {domains: [], decision: allow}", "domains has an empty value"},
        {"network_rules:\n- {domains: 'https://a.test', decision: deny}", "a host name alone"},
        {"signal_rules:\n- {signals: SIGKIL, decision: deny}", "did you mean \"SIGKILL\"?"},
        {"signal_rules:\n- {target: {type: process}, decision: deny}", "needs a pattern"},
        {"a: &a [*a]", "has no anchor"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_refused(rows[i][0], rows[i][1]);
}

TEST(limits_refuse_what_would_explode)
{
    AUTO_BUF struct buf text = {0};
    buf_set(&text, "metadata:\n  a0: &a0 [x, x]\n");
    for (int i = 1; i < 40; i++)
        buf_printf(&text, "  a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    assert_refused(text.data, "with aliases expanded");

    buf_set(&text, "metadata: ");
    for (int i = 0; i < 10000; i++)
        buf_add_char(&text, '[');
    assert_refused(text.data, "nested deeper than 32");

    buf_set(&text, FILE_RULE "  paths:\n");
    for (int i = 0; i < 300; i++)
        buf_add_str(&text, "  - /*{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}\n");
    assert_refused(text.data, "expands too far");

    while (text.length <= YAML_MAX_BYTES)
        buf_add_str(&text, "# padding, padding, padding\n");
    assert_refused(text.data, "the limit is 4 MiB");
}

static void assert_means_the_same(const char *text, size_t length)
{
    AUTO_POLICY struct policy *policy = scene_policy_new();
    struct error err;
    if (policy_add_text(policy, "p.yaml", text, length, &err) < 0)
        fail_msg("%s", err.message);
    scene_policy_finish(policy);
    assert_verdict(policy, scene_file(OP_READ, "/a/b"), "deny a");
    assert_verdict(policy, scene_file(OP_LIST, "/a/b"), "allow default-read");
    assert_verdict(policy, scene_file(OP_READ, "/b"), "allow default-read");
}

TEST(files_as_people_save_them_mean_the_same)
{
    static const char *const spellings[] = {
        FILE_RULE "  paths: [/a/**]\n  operations: [read]\n",
        "\xEF\xBB\xBF---\r\nfile_rules:\r\n- name: a\r\n  decision: deny\r\n  paths: /a/**\r\n  operations: "
        "read\r\n...\r\n",
        "File_Rules: {Name: a, Decision: DENY, Paths: /a//**/, Operations: Read}\n---\n",
        "metadata: [&p [/a/**], &r {decision: deny, operations: write}]\n"
        "file_rules: [{<<: *r, name: a, paths: *p, operations: read}]",
        "{\n\t\"description\": "
        "\"\\ud83d\\ude00\",\n\t\"file_rules\":[{\"name\":\"a\",\"paths\":[\"\\/a/**\"],"
        "\"operations\":[\"read\"],\"decision\":\"deny\"}]\n}",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        assert_means_the_same(spellings[i], strlen(spellings[i]));
    for (int variant = 0; variant < 4; variant++) {
        bool big_endian = variant & 1;
        AUTO_BUF struct buf wide = {0};
        if (variant & 2)
            buf_add_str(&wide, big_endian ? "\xFE\xFF" : "\xFF\xFE");
        for (const char *at = spellings[0]; *at; at++)
            buf_add(&wide, (char[]){0, *at, 0} + !big_endian, 2);
        assert_means_the_same(wide.data, wide.length);
    }
}

TEST(durations_and_sizes)
{
    static const struct {
        const char *text;
        int64_t milliseconds, bytes; /* -1: refused */
    } rows[] = {
        {"90", 90000, 90},
        {"1h30m", 5400000, -1},
        {"0.1s", 100, -1},
        {"1us", 1, -1},
        {"2 Days", 172800000, -1},
        {"1.5G", -1, 1610612736},
        {"2kib", -1, 2048},
        {"1m", 60000, 1048576},
        {"", -1, -1},
        {"-1", -1, -1},
        {"1h30", -1, -1},
        {"1e3", -1, -1},
        {"99999999999999999999", -1, -1},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct error err;
        int64_t milliseconds = 0;
        uint64_t bytes = 0;
        assert_int_equal(duration_parse(rows[i].text, &milliseconds, &err) < 0 ? -1 : milliseconds,
                         rows[i].milliseconds);
        assert_int_equal(size_parse(rows[i].text, &bytes, &err) < 0 ? -1 : (int64_t)bytes, rows[i].bytes);
    }
}

/* Through the record's form, which also keeps each rule's origin: so the texts are equal. */
static struct policy *reload(const struct policy *policy)
{
    AUTO_BUF struct buf printed = {0};
    AUTO_BUF struct buf bindings = {0};
    AUTO_BUF struct buf reprinted = {0};
    struct policy *again = NULL;
    struct error err;
    policy_print(policy, &printed);
    policy_print_bindings(policy, &bindings);
    assert_int_equal(policy_new_recorded(bindings.data, &again, &err), 0);
    scene_policy_add(again, printed.data);
    scene_policy_finish(again);
    policy_print(again, &reprinted);
    assert_string_equal(reprinted.data, printed.data);
    return again;
}

TEST(every_key_survives_printing)
{
    AUTO_BUF struct buf text = {0};
    assert_int_equal(file_read_at(AT_FDCWD, TESTS_DIR "/policy/samples/everything.yaml", 1 << 20, &text), 0);
    AUTO_POLICY struct policy *policy = scene_policy(text.data);
    AUTO_POLICY struct policy *again = reload(policy);
    assert_int_equal(policy_rule_count(again), 14);
    assert_int_equal(policy_settings(again)->idle_timeout_ms, 1500);
    assert_true(policy_connect_redirect(again, "a.example.org:443")->retry_original);
}

static unsigned seed = 1;
#define PICK(array) (array)[rand_r(&seed) % COUNT_OF(array)]

static const char *const names[] = {
    "/srv/project/a", "/srv/project/a/b", "/srv/project/.git/hooks",   "/home/user/.ssh",
    "/home/user",     "/opt/tool/a",      "/srv/odd \"'#: [*]{,}$x\\", "/srv/\n\x1b\xff"};

static void add_random_layer(struct policy *policy, int layer)
{
    static const char *const globs[] = {"a/**",     "'**/b'", "'${TOOL}/*'", "'~/{.ssh,x}/**'",
                                        "'/srv/*'", "'**'"};
    static const char *const operations[] = {"read", "[write, rename]", "'*'", "open"};
    static const char *const decisions[] = {"allow",   "deny",        "audit",
                                            "approve", "soft_delete", "allow, grant: true"};
    static const char *const extras[] = {"", ", programs: cat", ", except: a/b", ", message: 'no: #\"x\"'"};
    AUTO_BUF struct buf yaml = {0};
    buf_printf(&yaml, "merge: %s\nfile_rules:\n", rand_r(&seed) % 3 ? "insert" : "append");
    for (int i = 0; i < 3; i++)
        buf_printf(&yaml, "- {name: r%d, paths: %s, operations: %s, decision: %s%s}\n", layer * 2 + i,
                   PICK(globs), PICK(operations), PICK(decisions), PICK(extras));
    scene_policy_add(policy, yaml.data);
}

TEST(a_printed_policy_gives_the_same_verdicts)
{
    for (int round = 0; round < 150; round++) {
        AUTO_POLICY struct policy *policy = scene_policy_new();
        struct error err;
        scene_policy_add(policy, round % 5 ? "name: 'null'" : "extends: coding-agent");
        for (int layer = 0; layer < 2; layer++) {
            add_random_layer(policy, layer);
            struct grant grant = {
                .kind = rand_r(&seed) % (GRANT_DENY + 1), .pattern = PICK(names), .literal = true};
            assert_int_equal(policy_grant(policy, &grant, &err), 0);
        }
        scene_policy_finish(policy);
        AUTO_POLICY struct policy *again = reload(policy);
        for (int i = 0; i < 100; i++) {
            struct request request = scene_move(rand_r(&seed) % (OP_MKNOD + 1), PICK(names), PICK(names),
                                                i % 2 ? FACT_DIRECTORY : 0);
            request.program = i % 3 ? NULL : "/bin/cat";
            AUTO_FREE char *expected = xstrdup(scene_verdict(policy, request));
            assert_verdict(again, request, expected);
        }
    }
}

TEST(a_domain_that_no_request_can_spell_gets_a_warning)
{
    AUTO_POLICY struct policy *policy =
        scene_policy("network_rules: [{domains: [b\u00fccher.test, xn--bcher-kva.test], decision: deny}]");
    assert_int_equal(policy_warnings(policy)->count, 1);
    assert_non_null(strstr(policy_warnings(policy)->items[0], "xn-- form"));
    assert_verdict(policy, scene_connect("xn--bcher-kva.test", NULL, 443), "deny test.yaml:1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_name_the_file_the_line_and_the_cause),
        cmocka_unit_test(limits_refuse_what_would_explode),
        cmocka_unit_test(files_as_people_save_them_mean_the_same),
        cmocka_unit_test(durations_and_sizes),
        cmocka_unit_test(every_key_survives_printing),
        cmocka_unit_test(a_printed_policy_gives_the_same_verdicts),
        cmocka_unit_test(a_domain_that_no_request_can_spell_gets_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
