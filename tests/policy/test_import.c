#include "policy/import.h"
#include "policy/lint.h"
#include "policy/util/alloc.h"
#include "tests/support/policy_scene.h"
#include "tests/support/unit.h"

#include <string.h>

#define SAMPLES TESTS_DIR "/policy/samples/"
#define WORK SCENE_WORKSPACE

/* `lost` is NULL-terminated, and has a part of each line that the import must list. */
static struct policy *import_sample(const char *path, const char *const *lost)
{
    AUTO_YAML struct yaml_file *file = NULL;
    AUTO_IMPORT struct import import = {0};
    struct error err;
    assert_int_equal(yaml_read(path, &file, &err), 0);
    assert_int_equal(policy_import(file, &import, &err), 0);
    size_t line = 0;
    while (lost[line] && line < import.lost.count && strstr(import.lost.items[line], lost[line]))
        line++;
    if (lost[line] || line < import.lost.count)
        fail_msg("line %zu of what was lost differs:\n%s", line, import.yaml.data);
    struct policy *policy = scene_policy(import.yaml.data);
    AUTO_STRV struct strv shadowed = {0};
    policy_find_shadowed_denials(policy, &shadowed);
    assert_int_equal(shadowed.count, 0);
    return policy;
}

static struct request binding(const char *address)
{
    struct request request = scene_connect(NULL, address, 8000);
    request.operation = OP_BIND;
    return request;
}

TEST(sandbox_runtime_settings_keep_their_meaning)
{
    AUTO_POLICY struct policy *policy = import_sample(
        SAMPLES "sandbox-runtime.json",
        YAML_WORDS("enableWeakerNestedSandbox", "APP_KEY is withheld", "~/*.log", "all of git.test is closed",
                   "--socket /run/db.sock", "/dev/shm", "clone", "private address"));
    assert_verdict(policy, scene_file(OP_READ, SCENE_HOME "/private/a"), "deny denyRead");
    assert_verdict(policy, scene_file(OP_READ, SCENE_HOME "/private/shared/a"), "allow allowRead");
    assert_verdict(policy, scene_file(OP_READ, WORK "/a/.env"), "deny hidden");
    assert_verdict(policy, scene_file(OP_READ, WORK "/app/[id]/key"), "deny hidden");
    assert_verdict(policy, scene_file(OP_READ, WORK "/token.json"), "deny hidden");
    assert_verdict(policy, scene_file(OP_WRITE, WORK "/token.json"), "deny hidden");
    assert_verdict(policy, scene_file(OP_READ, SCENE_HOME "/.env"), "allow default-read");
    assert_verdict(policy, scene_file(OP_WRITE, SCENE_HOME "/a.log"), "deny default-write");
    assert_verdict(policy, scene_file(OP_CREATE, WORK "/a/b"), "allow allowWrite");
    assert_verdict(policy, scene_file(OP_CREATE, WORK "/node_modules/.vscode/a"), "allow allowWrite");
    assert_verdict(policy, scene_file(OP_CREATE, WORK "/.vscode/a"), "deny always-denied");
    assert_verdict(policy, scene_file(OP_WRITE, WORK "/config/production.json"), "deny denyWrite");
    assert_verdict(policy, scene_file(OP_CREATE, "/dev/shm/sem.a"), "allow shared-memory");
    assert_verdict(policy, scene_file(OP_READ, "/dev/sda"), "deny other-devices");
    assert_verdict(policy, scene_connect("a.b.example.org", NULL, 22), "allow allowedDomains");
    assert_verdict(policy, scene_connect("example.org", NULL, 443), "deny default-network");
    assert_verdict(policy, scene_connect("a.example.com", NULL, 443), "deny default-network");
    assert_verdict(policy, scene_connect("ads.example.org", NULL, 443), "deny deniedDomains");
    assert_verdict(policy, scene_connect("git.test", NULL, 443), "deny deniedDomains");
    assert_verdict(policy, scene_connect("db.test", NULL, 5432), "allow allowedDomains-3");
    assert_verdict(policy, scene_connect("db.test", NULL, 443), "deny default-network");
    assert_verdict(policy, binding("127.0.0.1"), "allow loopback-servers");
    assert_verdict(policy, binding("0.0.0.0"), "deny other-servers");
    assert_verdict(policy, scene_socket("/run/db.sock", 0), "deny default-unix");
    assert_verdict(policy, SCENE_EXEC("/bin/ls", "ls"), "allow default-command");
    assert_verdict(policy, SCENE_EXEC(SCENE_HOME "/private/tool", "tool"), "deny hidden-program");
    assert_true(strv_contains(&policy_settings(policy)->env_deny, "APP_KEY"));
}

TEST(claude_code_settings_keep_their_meaning)
{
    AUTO_POLICY struct policy *policy = import_sample(
        SAMPLES "claude-code.json", YAML_WORDS("model", "excludedCommands", "wget * | sh", "Write(~/never",
                                               "own questions", "/dev/shm", "clone", "private address"));
    assert_verdict(policy, scene_file(OP_READ, WORK "/.env"), "deny hidden");
    assert_verdict(policy, scene_file(OP_CREATE, WORK "/a/secrets/b"), "deny hidden");
    assert_verdict(policy, scene_file(OP_READ, SCENE_HOME "/private/a"), "deny denyRead");
    assert_verdict(policy, scene_file(OP_WRITE, WORK "/docs/a"), "deny denyWrite");
    assert_verdict(policy, scene_file(OP_WRITE, WORK "/locked"), "deny denyWrite");
    assert_verdict(policy, scene_file(OP_WRITE, WORK "/a/docs/a"), "allow allowWrite");
    assert_verdict(policy, scene_file(OP_WRITE, WORK "/a/b.lock"), "approve ask-to-edit");
    assert_verdict(policy, scene_file(OP_WRITE, SCENE_HOME "/notes/a"), "allow allowWrite");
    assert_verdict(policy, scene_file(OP_WRITE, "/srv/shared/a"), "allow allowWrite");
    assert_verdict(policy, scene_file(OP_WRITE, "/var/build/a"), "allow allowWrite");
    assert_verdict(policy, scene_file(OP_WRITE, SCENE_HOME "/never/a"), "deny default-write");
    assert_verdict(policy, scene_file(OP_WRITE, WORK "/.claude/settings.json"), "deny claude-settings");
    assert_verdict(policy, scene_file(OP_WRITE, SCENE_HOME "/.claude/CLAUDE.md"), "deny claude-settings");
    assert_verdict(policy, SCENE_EXEC("/bin/curl", "curl"), "deny Bash(curl:*)");
    assert_verdict(policy, SCENE_EXEC("/bin/curlie", "curlie"), "allow default-command");
    assert_verdict(policy, SCENE_EXEC("/bin/git", "git", "push", "a", "--force"),
                   "deny Bash(git push * --force)");
    assert_verdict(policy, SCENE_EXEC("/bin/git", "git", "commit", "--no-verify"),
                   "deny Bash(* --no-verify *)");
    assert_verdict(policy, SCENE_EXEC("/bin/git", "git", "-C", ".", "push"), "approve Bash(git push *)");
    assert_verdict(policy, SCENE_EXEC("/bin/git", "git", "pushed"), "allow default-command");
    assert_verdict(policy, SCENE_EXEC("/bin/npm", "npm", "publish"), "approve Bash(npm publish)");
    assert_verdict(policy, SCENE_EXEC("/bin/npm", "npm", "publish", "--dry-run"), "allow default-command");
    assert_verdict(policy, SCENE_EXEC("/bin/terraform", "terraform", "apply"), "approve Bash(terra*)");
    assert_verdict(policy, scene_connect("a.b.example.org", NULL, 443), "allow allowedDomains");
    assert_verdict(policy, scene_connect("ads.example.org", NULL, 443), "deny deniedDomains");
    assert_verdict(policy, scene_connect("other.test", NULL, 443), "deny default-network");
}

static struct request fetching(const char *host, const char *address, uint16_t port)
{
    struct request request = scene_connect(host, address, port);
    request.program = "/opt/fetch";
    return request;
}

static struct request asking(const char *program, const char *method, const char *target)
{
    return (struct request){KIND_HTTP, OP_REQUEST, .program = program, .target = target, .second = method};
}

static struct policy *import_openshell_sample(void)
{
    return import_sample(SAMPLES "openshell.yaml", YAML_WORDS("kind: sandbox", "process", "allows nothing",
                                                              "uploads-3 need", "uploads-4 stays"));
}

TEST(an_openshell_policy_keeps_its_files_and_hosts)
{
    AUTO_POLICY struct policy *policy = import_openshell_sample();
    assert_verdict(policy, scene_file(OP_READ, "/usr/lib/a"), "allow read-only");
    assert_verdict(policy, scene_file(OP_READ, "/dev/urandom"), "allow read-only");
    assert_verdict(policy, scene_file(OP_CREATE, "/tmp/a"), "allow read-write");
    assert_verdict(policy, scene_file(OP_WRITE, "/usr/lib/a"), "deny default-write");
    assert_verdict(policy, scene_file(OP_READ, SCENE_HOME "/a"), "deny default-read");
    assert_verdict(policy, scene_file(OP_WRITE, WORK "/a"), "allow read-write");
    assert_verdict(policy, SCENE_EXEC("/usr/bin/git", "git"), "allow default-command");
    assert_verdict(policy, SCENE_EXEC(SCENE_HOME "/git", "git"), "deny hidden-program");
    AUTO_POLICY struct policy *granted =
        scene_policy("{exec_needs_read: true, defaults: {read: deny}, command_rules: {name: a, grant: true, "
                     "decision: allow}}");
    assert_verdict(granted, SCENE_EXEC(SCENE_HOME "/git", "git"), "allow a");
    assert_verdict(policy, fetching("api.example.com", NULL, 443), "allow example-api");
    assert_verdict(policy, fetching("api.example.com", "10.0.0.1", 443), "allow example-api-private");
    assert_verdict(policy, fetching("api.example.com", "127.0.0.1", 443), "deny internal-address");
    assert_verdict(policy, fetching("api.example.com", NULL, 80), "deny default-network");
    assert_verdict(policy, fetching("a.files.example.com", NULL, 80), "allow example-api-2");
    assert_verdict(policy, fetching("a.files.example.com", "10.0.0.1", 80), "deny internal-address");
    assert_verdict(policy, fetching("db.test", "10.1.2.3", 5432), "allow example-api-3");
    assert_verdict(policy, fetching("db.test", "10.2.2.3", 5432), "deny default-network");

    struct request helper = scene_connect("api.example.com", NULL, 443);
    AUTO_FREE char *posing = ancestors_extend("/bin/sh\n", "/tmp/a\n/opt/fetch");
    AUTO_FREE char *real = ancestors_extend(posing, "/opt/fetch");
    helper.ancestors = posing;
    assert_verdict(policy, helper, "deny default-network");
    helper.ancestors = real;
    assert_verdict(policy, helper, "allow example-api");
    AUTO_POLICY struct policy *plain = scene_policy("network_rules: {programs: /opt/fetch, decision: allow}");
    assert_verdict(plain, helper, "deny default-network");
}

TEST(an_openshell_policy_keeps_its_limits_on_requests)
{
    AUTO_POLICY struct policy *policy = import_openshell_sample();
    assert_verdict(policy, asking("/opt/fetch", "GET", "api.example.com:443/a"),
                   "allow example-api-read-only");
    assert_verdict(policy, asking("/opt/fetch", "HEAD", "api.example.com:443/admin/a/b"),
                   "deny example-api-deny-1");
    assert_verdict(policy, asking("/opt/fetch", "PUT", "api.example.com:443/files/a"),
                   "deny example-api-rest");
    assert_verdict(policy, asking("/opt/upload", "PUT", "api.example.com:443/files/a"),
                   "allow uploads-allow-1");
    assert_verdict(policy, asking("/opt/upload", "PUT", "api.example.com:443/files/a/b"),
                   "deny uploads-rest");
    assert_verdict(policy, asking("/opt/upload", "POST", "api.example.com:443/search"), "deny uploads-rest");
    assert_verdict(policy, asking("/opt/upload", "POST", "watched.test:443/"), "audit uploads-2-rest");
    assert_verdict(policy, asking("/opt/plain", "DELETE", "api.example.com:443/a"), "allow plain-any");
    struct request request = scene_connect("graph.test", NULL, 443);
    request.program = "/opt/upload";
    assert_verdict(policy, request, "deny default-network");
}

TEST(an_agentsh_policy_gets_agentshs_meaning_only_when_imported)
{
    AUTO_POLICY struct policy *imported =
        import_sample(SAMPLES "agentsh.yaml", YAML_WORDS("cpu_quota_percent", "env_deny now holds"));
    assert_verdict(imported, scene_file(OP_CREATE, WORK "/vendor/a"), "deny frozen");
    assert_verdict(imported, scene_file(OP_CREATE, WORK "/a"), "allow project");
    assert_verdict(imported, SCENE_EXEC("/bin/curl", "curl"), "deny no-fetching");
    assert_verdict(imported, SCENE_EXEC("/bin/Rscript", "Rscript"), "deny no-fetching");
    assert_verdict(imported, SCENE_EXEC("/bin/ls", "ls"), "allow tools");
    assert_non_null(policy_dns_redirect(imported, "eu.api.test"));
    assert_int_equal(policy_settings(imported)->pids_max, 100);

    AUTO_POLICY struct policy *loaded = scene_policy_new();
    struct error err;
    assert_int_equal(policy_add_file(loaded, SAMPLES "agentsh.yaml", &err), 0);
    scene_policy_finish(loaded);
    assert_verdict(loaded, scene_file(OP_CREATE, WORK "/vendor/a"), "allow project");
    assert_verdict(loaded, SCENE_EXEC("/bin/curl", "curl"), "allow tools");
}

TEST(other_formats_are_refused_by_name)
{
    static const char *const rows[][2] = {
        {"{meta: {name: a}, filesystem: {allow: [.]}, network: {block: true}}", "a nono profile"},
        {"{extends: default, workdir: {access: read}}", "a nono profile"},
        {"{network: {allowedDomains: [a.test]}, command: {deny: [ls]}}", "Fence settings"},
        {"{permissions: {allow: [Shell(ls)], deny: []}}", "Cursor settings"},
        {"{permission: {bash: ask}}", "opencode settings"},
        {"{schemaVersion: '1', kind: mixin, network: {allowedDomains: [a.test]}}", "a Docker Sandboxes kit"},
        {"{defaultAction: SCMP_ACT_ERRNO}", "a seccomp profile"},
        {"{apiVersion: v1, kind: NetworkPolicy}", "a Kubernetes object"},
        {"{extends: strict}", "agenttrace policy already"},
        {"{filesystem: {readonly: [/]}, network: {mode: none}}", "no known format"},
        {"[a]", "no known format"},
        {"", "no known format"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_YAML struct yaml_file *file = NULL;
        AUTO_IMPORT struct import import = {0};
        struct error err = {0};
        assert_int_equal(yaml_parse("f", rows[i][0], strlen(rows[i][0]), &file, &err), 0);
        if (policy_import(file, &import, &err) == 0 || !strstr(err.message, rows[i][1]))
            fail_msg("%s: got \"%s\"", rows[i][0], err.message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sandbox_runtime_settings_keep_their_meaning),
        cmocka_unit_test(claude_code_settings_keep_their_meaning),
        cmocka_unit_test(an_openshell_policy_keeps_its_files_and_hosts),
        cmocka_unit_test(an_openshell_policy_keeps_its_limits_on_requests),
        cmocka_unit_test(an_agentsh_policy_gets_agentshs_meaning_only_when_imported),
        cmocka_unit_test(other_formats_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
