#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/yaml.h"
#include "tests/support/unit.h"

#include <string.h>

#define WORDS(...) ((char *const *)(const char *const[]){__VA_ARGS__, NULL})

static struct profile *selected(const char *name, char *const *argv)
{
    struct profile *profile;
    struct error err;
    if (profile_select(name, argv, "/nonexistent", &profile, &err) < 0)
        fail_msg("%s", err.message);
    return profile;
}

static void assert_words(const struct strv *words, const char *expected)
{
    AUTO_FREE char *joined = strv_join(words, "|");
    assert_string_equal(joined, expected);
}

TEST(commands_are_seen_through_launchers)
{
    const struct {
        char *const *argv;
        const char *name;
        size_t index;
    } rows[] = {
        {WORDS("codex"), "codex", 0},
        {WORDS("/nonexistent/claude", "-p"), "claude", 0},
        {WORDS("/nonexistent/pi.agenttrace-real"), "pi", 0},
        {WORDS("npx", "-y", "@openai/codex@1.2.3", "exec"), "codex", 2},
        {WORDS("npx", "-p", "@google/gemini-cli", "gemini"), "gemini", 3},
        {WORDS("npm", "exec", "--", "opencode-ai@latest"), "opencode", 3},
        {WORDS("env", "A=1", "pnpm", "dlx", "@anthropic-ai/claude-code"), "claude", 4},
        {WORDS("npx", "@earendil-works/pi-coding-agent@latest"), "pi", 1},
        {WORDS("npx", "@openai/codex-other"), NULL, 0},
        {WORDS("npx", "cowsay", "codex"), NULL, 0},
        {WORDS("npm", "install", "@openai/codex"), NULL, 0},
        {WORDS("npx", "-p"), NULL, 0},
        {WORDS("npx", ""), NULL, 0},
        {WORDS(""), NULL, 0},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_PROFILE struct profile *profile = selected(NULL, rows[i].argv);
        assert_string_equal(profile ? profile->name : "none", rows[i].name ? rows[i].name : "none");
        assert_int_equal(profile ? profile->command_index : 0, rows[i].index);
    }
}

TEST(a_task_takes_the_agents_headless_form)
{
    const struct {
        char *const *argv;
        const char *expected;
    } rows[] = {
        {WORDS("codex", "-m", "big"), "codex|exec|-m|big|--|do it"},
        {WORDS("codex", "exec", "--json"), "codex|exec|--json|--|do it"},
        {WORDS("npx", "-y", "opencode-ai"), "npx|-y|opencode-ai|run|--|do it"},
        {WORDS("claude", "--allowedTools", "Bash"), "claude|--allowedTools|Bash|-p|--|do it"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_PROFILE struct profile *profile = selected(NULL, rows[i].argv);
        AUTO_STRV struct strv command = {0};
        struct error err;
        assert_int_equal(profile_task_command(profile, rows[i].argv, "do it", &command, &err), 0);
        assert_words(&command, rows[i].expected);
    }
}

TEST(supervision_arguments_are_needed_only_by_the_interface)
{
    const struct {
        char *const *argv;
        bool needed;
    } rows[] = {
        {WORDS("codex"), true},
        {WORDS("codex", "resume", "--last"), true},
        {WORDS("codex", "--", "--help"), true},
        {WORDS("codex", "--remote=unix://"), false},
        {WORDS("codex", "login"), false},
        {WORDS("sh", "-c", "codex"), false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_PROFILE struct profile *profile = selected("codex", rows[i].argv);
        assert_int_equal(profile_needs_supervision_args(profile, rows[i].argv), rows[i].needed);
    }
}

TEST(configured_base_urls_are_api_hosts)
{
    char home[] = "/tmp/profile-test-XXXXXX";
    assert_non_null(mkdtemp(home));
    AUTO_FREE char *path = xasprintf("%s/config.toml", home);
    const char *config = "# base_url = \"https://commented.test\"\r\n"
                         "base_url='https://user:word@one.test/v1'\r\n"
                         "other_base_url = \"https://other.test\"\n"
                         "x = {base_url = \"http://[::1]:8080\"}\n"
                         "base_url = \"https://*.test\"\n";
    struct error err;
    assert_int_equal(file_replace(path, config, strlen(config), 0600, &err), 0);
    setenv("CODEX_HOME", home, 1);
    setenv("OPENAI_BASE_URL", "http://two.test", 1);

    AUTO_PROFILE struct profile *profile = selected("codex", WORDS("true"));
    strv_free(&profile->api_hosts);
    AUTO_STRV struct strv hosts = {0};
    profile_api_hosts(profile, &hosts);
    unlink(path);
    rmdir(home);
    assert_words(&hosts, "two.test:80|one.test:443|[::1]:8080");
}

TEST(mistakes_in_a_profile_are_located)
{
    const char *const rows[][2] = {
        {"state: x\nlogin: {file: x}", "p.yaml:2"},
        {"settings: [/etc/passwd]", "not a path below the home"},
        {"shared: [a/../..]", "not a path below the home"},
        {"login: {urls: ['file:///x']}", "not an https:// URL"},
        {"task: {args: [-p]}", "must end with"},
        {"relocated_by: [A]", "must map variables"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct yaml_file *file;
        struct profile *profile;
        struct error err;
        assert_int_equal(yaml_parse("p.yaml", rows[i][0], strlen(rows[i][0]), &file, &err), 0);
        assert_int_equal(profile_load("p", "p.yaml", file, &profile, &err), -1);
        assert_non_null(strstr(err.message, rows[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(commands_are_seen_through_launchers),
        cmocka_unit_test(a_task_takes_the_agents_headless_form),
        cmocka_unit_test(supervision_arguments_are_needed_only_by_the_interface),
        cmocka_unit_test(configured_base_urls_are_api_hosts),
        cmocka_unit_test(mistakes_in_a_profile_are_located),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
