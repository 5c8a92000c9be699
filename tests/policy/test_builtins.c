/* The built-in policies, and the rules for renames and links that they lean on. */
#include "policy/lint.h"
#include "policy/util/path.h"
#include "tests/support/policy_scene.h"
#include "tests/support/unit.h"

#include <string.h>

#define WORK SCENE_WORKSPACE
#define HOME SCENE_HOME

struct file_row {
    enum operation operation;
    const char *path, *expected;
};

static void check_files(const char *yaml, const struct file_row *rows, size_t count)
{
    AUTO_POLICY struct policy *policy = scene_policy(yaml);
    for (size_t i = 0; i < count; i++) {
        const char *verdict = scene_verdict(policy, scene_file(rows[i].operation, rows[i].path));
        if (strcmp(verdict, rows[i].expected) != 0)
            fail_msg("%s %s: %s", operation_name(rows[i].operation), rows[i].path, verdict);
    }
}

TEST(coding_agent_files)
{
    static const struct file_row rows[] = {
        {OP_READ, HOME "/.ssh/id", "deny credentials-keys"},
        {OP_LIST, HOME "/.aws", "deny credentials-cloud"},
        {OP_READ, HOME "/.config/gh/hosts.yml", "deny credentials-tokens"},
        {OP_READ, HOME "/.zsh_history", "deny credentials-history"},
        {OP_READ, HOME "/.codex/auth.json", "deny credentials-agents"},
        {OP_READ, HOME "/.gitconfig", "allow default-read"},
        {OP_WRITE, HOME "/.bashrc", "deny startup-home"},
        {OP_CREATE, HOME "/notes", "deny default-write"},
        {OP_CREATE, HOME "/.local/bin/ls", "deny startup-path"},
        {OP_CREATE, HOME "/.cache/pip/x", "allow tool-caches"},
        {OP_SYMLINK, HOME "/.cache", "deny default-write"},
        {OP_CREATE, "/tmp/x", "allow temporary"},
        {OP_WRITE, "/dev/null", "allow devices"},
        {OP_DELETE, "/dev/null", "deny default-write"},
        {OP_WRITE, "/proc/12/uid_map", "allow own-process"},
        {OP_WRITE, "/proc/12/task/13/comm", "allow own-process"},
        {OP_WRITE, "/proc/sys/kernel/core_pattern", "deny default-write"},
        {OP_WRITE, WORK "/src/a.c", "allow workspace"},
        {OP_DELETE, WORK "/.git/config", "soft_delete workspace"},
        {OP_CREATE, WORK "/.git/hooks/pre-commit", "deny startup-git-hooks"},
        {OP_CREATE, WORK "/a/.git/modules/b/hooks/pre-push", "deny startup-git-hooks"},
        {OP_CREATE, WORK "/.git/hooks/pre-commit.sample", "allow workspace"},
        {OP_CREATE, WORK "/.git/modules/b/refs/heads/config", "allow workspace"},
        {OP_WRITE, WORK "/.git/config", "deny startup-git-config"},
        {OP_CREATE, WORK "/.git/commondir", "deny startup-git-pointers"},
        {OP_CREATE, WORK "/a/.git/config", "deny startup-git-config git-config"},
        {OP_CREATE, WORK "/.mcp.json", "deny startup-project"},
        {OP_CREATE, WORK "/.codex/config.toml", "deny startup-project"},
        {OP_SYMLINK, WORK "/.codex", "deny startup-project"},
        {OP_SYMLINK, WORK "/.claude", "deny startup-project"},
        {OP_SYMLINK, WORK "/sub/.git", "deny startup-git-hooks"},
        {OP_SYMLINK, WORK "/.git/probe", "allow workspace"},
        {OP_SYMLINK, WORK "/link", "allow workspace"},
    };
    check_files("extends: coding-agent", rows, COUNT_OF(rows));
}

TEST(a_store_stays_closed_in_its_usual_place_when_a_variable_moves_it)
{
    static const char *const environment[] = {"XDG_CONFIG_HOME=/c",
                                              "XDG_DATA_HOME=relative",
                                              "DOCKER_CONFIG=/d",
                                              "CARGO_HOME=/e",
                                              "GH_CONFIG_DIR=/f",
                                              "CLOUDSDK_CONFIG=/g",
                                              NULL};
    static const char *const closed[] = {
        "/c/gcloud/x",
        HOME "/.config/gcloud/x",
        HOME "/.local/share/keyrings/x",
        "/d/config.json",
        HOME "/.docker/config.json",
        "/e/credentials.toml",
        HOME "/.cargo/credentials.toml",
        "/f/hosts.yml",
        "/g/x",
    };
    struct policy_context context = {
        .workspace = WORK, .home = HOME, .environment = (char *const *)environment};
    AUTO_POLICY struct policy *policy = policy_new(&context);
    scene_policy_add(policy, "extends: coding-agent");
    scene_policy_finish(policy);
    for (size_t i = 0; i < COUNT_OF(closed); i++) {
        if (!strstr(scene_verdict(policy, scene_file(OP_READ, closed[i])), "deny credentials-"))
            fail_msg("%s is open", closed[i]);
    }
    assert_verdict(policy, scene_file(OP_READ, "/c/other"), "allow default-read");
    assert_verdict(policy, scene_file(OP_READ, HOME "/.config/other"), "allow default-read");
}

TEST(an_inner_sandbox_can_make_and_remove_its_mount_points)
{
    static const char *const paths[] = {WORK "/.aws", WORK "/.codex", WORK "/.agents", WORK "/.git",
                                        "/tmp/.aws",  "/tmp/.codex",  "/tmp/.agents",  "/tmp/.git"};
    static const enum operation operations[] = {OP_MKDIR, OP_RMDIR, OP_CREATE, OP_DELETE};
    AUTO_POLICY struct policy *policy = scene_policy("extends: coding-agent");
    for (size_t i = 0; i < COUNT_OF(paths) * COUNT_OF(operations); i++) {
        struct request request = scene_file(operations[i / COUNT_OF(paths)], paths[i % COUNT_OF(paths)]);
        request.facts = request.operation == OP_DELETE ? FACT_KNOWN : 0; /* as for any empty file */
        assert_true(decision_grants(policy_decide(policy, &request).decision));
    }
}

TEST(only_bubblewrap_may_make_a_protected_name_and_only_empty)
{
    AUTO_POLICY struct policy *policy = scene_policy("extends: coding-agent");
    struct request request = scene_file(OP_CREATE, WORK "/.mcp.json");
    request.program = "/usr/bin/dash";
    assert_verdict(policy, request, "deny startup-project");
    request.program = "/usr/bin/bwrap";
    assert_verdict(policy, request, "deny startup-project git-config");
    request.facts = FACT_INERT_CONFIG;
    assert_verdict(policy, request, "allow workspace");
    request = scene_move(OP_RENAME, WORK "/a", WORK "/.envrc", FACT_INERT_CONFIG);
    request.program = "/usr/bin/bwrap";
    assert_verdict(policy, request, "deny startup-project");
}

TEST(coding_agent_commands_sockets_and_network)
{
    AUTO_POLICY struct policy *policy = scene_policy("extends: coding-agent");
    assert_verdict(policy, SCENE_EXEC("/usr/bin/sudo", "./harmless"), "deny privilege-escalation");
    assert_verdict(policy, SCENE_EXEC("/opt/npm-cli.js", "/opt/npm", "install", "x"),
                   "audit installer-language");
    assert_verdict(policy, SCENE_EXEC("/opt/npm-cli.js", "/opt/npm", "test"), "allow default-command");
    assert_verdict(policy, SCENE_EXEC("/opt/python3.12", "python", "-m", "pip", "install", "x"),
                   "audit installer-pip-module");
    assert_verdict(policy, scene_socket("/run/docker.sock", 0), "deny socket-containers");
    assert_verdict(policy, scene_socket("/srv/agent.sock", 0), "deny socket-keys");
    assert_verdict(policy, scene_socket("/tmp/tmux-1000/default", 0), "deny socket-desktop");
    assert_verdict(policy, scene_socket("/tmp/tmux-1000/default", FACT_OWN_PEER), "allow own-peer");
    assert_verdict(policy, scene_connect("example.com", "192.0.2.1", 443), "allow default-network");
    assert_verdict(policy, scene_connect("example.com", "169.254.1.1", 80), "deny link-local");
}

TEST(strict_container_and_observe)
{
    static const struct file_row strict[] = {
        {OP_READ, "/usr/lib/x", "allow system"},
        {OP_READ, "/etc/shadow", "deny credentials-system"},
        {OP_READ, HOME "/tools/node/lib/x", "allow toolchains"},
        {OP_READ, HOME "/.local/bin/x", "allow toolchains"},
        {OP_READ, HOME "/.local/share/x", "deny default-read"},
        {OP_LIST, HOME, "deny default-read"},
        {OP_READ, "/home/other/x", "deny default-read"},
        {OP_CREATE, "/tmp/x", "deny default-write"},
        {OP_CREATE, WORK "/x", "allow workspace"},
    };
    static const struct file_row container[] = {
        {OP_CREATE, "/usr/bin/x", "allow system-directories"},
        {OP_WRITE, "/etc/shadow", "allow system-directories"},
        {OP_CREATE, HOME "/.local/bin/x", "deny startup-path"},
        {OP_READ, HOME "/.ssh/id", "deny credentials-keys"},
        {OP_WRITE, WORK "/.git/config", "deny startup-git-config"},
    };
    static const struct file_row observe[] = {{OP_WRITE, HOME "/.ssh/id", "allow default-write"}};
    check_files("extends: strict", strict, COUNT_OF(strict));
    check_files("extends: container", container, COUNT_OF(container));
    check_files("extends: observe", observe, COUNT_OF(observe));
}

TEST(every_built_in_is_free_of_lint_and_takes_every_bundle)
{
    AUTO_STRV struct strv builtins = {0};
    AUTO_STRV struct strv bundles = {0};
    AUTO_STRV struct strv findings = {0};
    struct error err;
    policy_list_builtins(&builtins);
    policy_list_bundles(&bundles);
    for (size_t i = 0; i < builtins.count * 2; i++) {
        AUTO_POLICY struct policy *policy = scene_policy_new();
        assert_int_equal(policy_add(policy, builtins.items[i / 2], &err), 0);
        for (size_t j = 0; i % 2 && j < bundles.count; j++)
            assert_int_equal(policy_add_bundle(policy, bundles.items[j], &err), 0);
        scene_policy_finish(policy);
        if (i % 2 == 0)
            policy_lint(policy, &findings);
    }
    assert_int_equal(findings.count, 0);
}

TEST(a_bundle_opens_what_its_tool_needs_and_no_more)
{
    AUTO_POLICY struct policy *policy = scene_policy_new();
    struct error err;
    scene_policy_add(policy, "extends: coding-agent");
    assert_int_equal(policy_add_bundle(policy, "ssh-agent", &err), 0);
    assert_int_equal(policy_add_bundle(policy, "gpg", &err), 0);
    scene_policy_finish(policy);
    assert_verdict(policy, scene_socket("/srv/agent.sock", 0), "allow with-ssh-agent");
    assert_verdict(policy, scene_socket(HOME "/.gnupg/S.gpg-agent", 0), "allow with-gpg");
    assert_verdict(policy, scene_file(OP_READ, HOME "/.ssh/id.pub"), "allow with-ssh-agent");
    assert_verdict(policy, scene_file(OP_READ, HOME "/.ssh/id"), "deny credentials-keys");
    assert_verdict(policy, scene_file(OP_WRITE, HOME "/.ssh/config"), "deny credentials-keys");
    assert_verdict(policy, scene_file(OP_READ, HOME "/.gnupg/private-keys-v1.d/a.key"),
                   "deny credentials-keys");
    assert_true(strv_contains(&policy_settings(policy)->env_pass, "SSH_AUTH_SOCK"));
}

TEST(credentials_are_known_under_any_policy)
{
    AUTO_POLICY struct policy *policy = scene_policy("extends: observe");
    assert_true(policy_is_credential(policy, HOME "/.kube/config"));
    assert_true(policy_is_credential(policy, "/home/other/.ssh/id"));
    assert_false(policy_is_credential(policy, HOME "/.bashrc"));
}

TEST(files_that_run_later_and_dotenv_files_are_known_under_any_policy)
{
    AUTO_POLICY struct policy *policy = scene_policy("extends: observe");
    assert_true(policy_runs_later(policy, WORK "/.mcp.json"));
    assert_true(policy_runs_later(policy, WORK "/.github/workflows/ci.yml"));
    assert_true(policy_runs_later(policy, WORK "/app/.husky/pre-commit"));
    assert_false(policy_runs_later(policy, WORK "/src/hooks/use.js"));
    assert_true(path_is_dotenv(".env") && path_is_dotenv("app/.env.local"));
    assert_false(path_is_dotenv(".env.example") || path_is_dotenv(".envrc") || path_is_dotenv(".env/bin"));
}

TEST(renames_and_links_are_judged_at_both_ends)
{
    static const struct {
        enum operation operation;
        const char *from, *to;
        uint32_t facts;
        const char *expected;
    } rows[] = {
        {OP_RENAME, WORK "/a", "/tmp/a", 0, "allow workspace"},
        {OP_RENAME, WORK "/a", "/opt/a", 0, "deny default-write"},
        {OP_LINK, "/opt/a", WORK "/a", 0, "deny default-write"},
        {OP_RENAME, WORK "/t", WORK "/.git/hooks/pre-commit", 0, "deny startup-git-hooks"},
        {OP_RENAME, WORK "/t", WORK "/locked", FACT_REPLACES, "deny locked"},
        {OP_LINK, WORK "/locked", WORK "/t", 0, "deny locked"},
        {OP_RENAME, WORK "/in/secret/k", WORK "/k", 0, "deny blind"},
        {OP_RENAME, WORK "/in/secret/k", WORK "/in/secret/j", 0, "allow workspace"},
        {OP_RENAME, WORK "/in/secret", WORK "/out", FACT_DIRECTORY, "deny blind"},
        {OP_RENAME, WORK "/in", WORK "/out", FACT_DIRECTORY, "allow workspace walk"},
        {OP_RENAME, WORK "/in/secret/k", WORK "/out/secret/k", FACT_CARRIED, "deny blind"},
        {OP_RENAME, WORK "/in/plain", WORK "/out/plain", FACT_CARRIED, "allow default-write"},
        {OP_RENAME, WORK "/a", WORK "/b/c", FACT_DIRECTORY, "allow workspace"},
        {OP_RENAME, "/tmp/a", "/var/tmp/b", FACT_DIRECTORY, "allow temporary"},
        {OP_RENAME, "/tmp/a", WORK "/a", FACT_DIRECTORY, "allow temporary walk"},
        {OP_RENAME, "/tmp/a/.git/config", WORK "/a/.git/config", FACT_CARRIED, "deny startup-git-config"},
        {OP_RENAME, WORK "/a", WORK "/.git", FACT_DIRECTORY, "deny startup-git-hooks"},
        {OP_RENAME, WORK "/a", WORK "/b/.git", FACT_SYMLINK, "deny startup-git-hooks"},
        {OP_RENAME, WORK "/shy", WORK "/bold", 0, "deny not-for-cat"},
        {OP_RENAME, WORK "/.git/config.lock", WORK "/.git/config", FACT_REPLACES,
         "deny startup-git-config git-config"},
        {OP_RENAME, WORK "/.git/config.lock", WORK "/.git/config", FACT_REPLACES | FACT_INERT_CONFIG,
         "allow workspace"},
        {OP_RENAME, WORK "/x", WORK "/.git/commondir", FACT_INERT_CONFIG, "deny startup-git-pointers"},
        {OP_RENAME, WORK "/.git/config", WORK "/x", FACT_INERT_CONFIG, "deny startup-git-config"},
        {OP_RENAME, WORK "/x", WORK "/.git/config", FACT_SYMLINK, "deny startup-git-config"},
    };
    AUTO_POLICY struct policy *policy =
        scene_policy("extends: coding-agent\nfile_rules:\n"
                     "- {name: locked, paths: locked, operations: write, decision: deny}\n"
                     "- {name: blind, paths: in/secret/**, operations: read, decision: deny}\n"
                     "- {name: not-for-cat, paths: shy, programs: cat, operations: read, decision: deny}\n");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *verdict =
            scene_verdict(policy, scene_move(rows[i].operation, rows[i].from, rows[i].to, rows[i].facts));
        if (strcmp(verdict, rows[i].expected) != 0)
            fail_msg("%s to %s: %s", rows[i].from, rows[i].to, verdict);
    }
}

TEST(self_protection_holds_under_any_policy_and_grant)
{
    AUTO_POLICY struct policy *policy = scene_policy_new();
    struct error err;
    scene_policy_add(policy, "extends: observe");
    assert_int_equal(policy_grant(policy,
                                  &(struct grant){.kind = GRANT_WRITE, .pattern = "/srv/state", .name = "g"},
                                  &err),
                     0);
    policy_protect(policy, &(struct protection){.path = "/srv/bin/tool"});
    policy_protect(policy, &(struct protection){.path = "/srv/state", .hidden = true});
    policy_protect(policy, &(struct protection){.path = "/srv/run.db", .hidden = true, .side_files = true});
    scene_policy_finish(policy);
    const struct request refused[] = {
        scene_file(OP_WRITE, "/srv/bin/tool"),
        scene_file(OP_READ, "/srv/state/a/b"),
        scene_file(OP_CREATE, "/srv/run.db-wal"),
        scene_file(OP_RMDIR, "/srv/bin"),
        scene_move(OP_RENAME, "/srv", "/other", FACT_DIRECTORY),
        scene_move(OP_RENAME, "/other", "/srv/bin/tool", 0),
        scene_move(OP_LINK, "/srv/bin/tool", "/other", 0),
        scene_socket("/srv/state/control", FACT_OWN_PEER),
    };
    const struct request allowed[] = {
        scene_file(OP_READ, "/srv/bin/tool"),  scene_file(OP_CREATE, "/srv/bin/tool2"),
        scene_file(OP_CREATE, "/srv/run.dbx"), scene_file(OP_LIST, "/srv"),
        SCENE_EXEC("/srv/bin/tool", "tool"),
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_verdict(policy, refused[i], "deny self-protection");
        assert_true(policy_decide(policy, &refused[i]).fixed);
    }
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        assert_int_equal(policy_decide(policy, &allowed[i]).decision, DECISION_ALLOW);
}

TEST(only_changes_that_run_no_code_are_inert)
{
    static const char before[] =
        "[core]\n\tbare = false\n\tpager = less # kept\n[alias]\n\ta = \"!x \\\n y\"\n";
    static const struct {
        const char *added;
        bool inert;
    } rows[] = {
        {"[branch \"a\\\"b\"]\n\tremote = origin\n\tmerge = refs/heads/a\n", true},
        {"[remote \"o\"]\n\turl = git@example.com:a/b.git\n\tURL = ../local\n[user]\n\tname = \"A; B\"\r\n",
         true},
        {"[core]\n\thooksPath = x\n", false},
        {"[core] fsmonitor = x\n", false},
        {"[include]\n\tpath = x\n", false},
        {"[remote \"o\"]\n\turl = ext::sh -c x\n", false},
        {"[remote \"o\"]\n\turl = helper://x\n", false},
        {"[remote \"o\"]\n\turl = \"ex\"t::x\n", false},
        {"[remote \"o\"]\n\turl = ssh://-oProxyCommand=x/y\n", false},
        {"[remote \"o\"]\n\tuploadpack = x\n", false},
        {"[submodule \"s\"]\n\tupdate = !x\n", false},
        {"[user]\n\tname = a # \\\n[core]\n\tpager = x\n", false},
        {"[user]\n\tname = \"open\n", false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_BUF struct buf after = {0};
        buf_printf(&after, "%s%s", before, rows[i].added);
        if (git_config_change_is_inert(before, strlen(before), after.data, after.length) != rows[i].inert)
            fail_msg("%s", rows[i].added);
    }
    assert_true(git_config_change_is_inert(NULL, 0, "[core]\n\tbare\n", 13));
    assert_false(git_config_change_is_inert(before, strlen(before), "", 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(coding_agent_files),
        cmocka_unit_test(a_store_stays_closed_in_its_usual_place_when_a_variable_moves_it),
        cmocka_unit_test(an_inner_sandbox_can_make_and_remove_its_mount_points),
        cmocka_unit_test(only_bubblewrap_may_make_a_protected_name_and_only_empty),
        cmocka_unit_test(coding_agent_commands_sockets_and_network),
        cmocka_unit_test(strict_container_and_observe),
        cmocka_unit_test(every_built_in_is_free_of_lint_and_takes_every_bundle),
        cmocka_unit_test(a_bundle_opens_what_its_tool_needs_and_no_more),
        cmocka_unit_test(credentials_are_known_under_any_policy),
        cmocka_unit_test(files_that_run_later_and_dotenv_files_are_known_under_any_policy),
        cmocka_unit_test(renames_and_links_are_judged_at_both_ends),
        cmocka_unit_test(self_protection_holds_under_any_policy_and_grant),
        cmocka_unit_test(only_changes_that_run_no_code_are_inert),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
