#include "policy/match/fold.h"
#include "tests/support/policy_scene.h"
#include "tests/support/unit.h"

TEST(a_pattern_respells_what_it_names_and_nothing_else)
{
    static const struct {
        const char *glob, *path;
        bool below;
        const char *expected;
    } cases[] = {
        {"/w/secrets/**", "/w/SECRETS/Key", false, "/w/secrets/Key"},
        {"/w/secrets/**", "/w/Secrets", false, "/w/secrets"},
        {"/w/secrets/**", "/w/secrets. /k.", false, "/w/secrets/k"},
        {"/w/secrets/**", "/w/SECRETS2", false, NULL},
        {"**/.env", "/Work/.ENV", false, "/Work/.env"},
        {"**/*.pem", "/Work/Key.PEM", false, "/Work/Key.pem"},
        {"**/Makefile", "/w/makefile", false, "/w/Makefile"},
        {"/w/id_[a-z]?a", "/w/ID_RSA", false, "/w/id_rSa"},
        {"/w/*", "/W/a/b", false, NULL},
        {"**/hooks", "/w/hoo\u212as", false, "/w/hooks"},
        {"**/.ssh", "/w/.\u00dfh", false, "/w/.ssh"},
        {"**/.git", "/w/.g\u200cit\u200c", false, "/w/.git"},
        {"/w/r\u00e9sum\u00e9", "/w/RE\u0301SUM\u00c9", false, "/w/r\u00e9sum\u00e9"},
        {"**/.env", "/Jos\u00e9/\xff/.Env", false, "/Jos\u00e9/\xff/.env"},
        {"**/.git/hooks/**", "/W/.GIT", false, NULL},
        {"**/.git/hooks/**", "/W/.GIT", true, "/W/.git"},
        {"**/.git/hooks/**", "/W/.GIT/x/.Git", true, "/W/.GIT/x/.git"},
        {"/w/a/b/c", "/W/A", true, "/w/a"},
        {"/w/ab/c", "/W/A", true, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        CLEANUP(pattern_free) struct pattern pattern = {0};
        CLEANUP(pattern_free) struct pattern folded = {0};
        AUTO_BUF struct buf text = {0};
        assert_int_equal(pattern_compile(cases[i].glob, GLOB_PATH, &pattern, &err), 0);
        bool found = pattern_respell(&pattern, cases[i].path, cases[i].below, &text);
        assert_string_equal(found ? text.data : "none", cases[i].expected ? cases[i].expected : "none");

        /* The quick test must let through whatever can be respelled. */
        fold_path(cases[i].path, &text);
        if (found && !cases[i].below)
            assert_true(pattern_match(pattern_fold(&pattern, &folded) ? &folded : &pattern, text.data));
    }
}

static struct request folding(struct request request)
{
    request.facts |= FACT_FOLDS_CASE;
    return request;
}

TEST(a_folding_name_gets_the_strictest_verdict_of_its_spellings)
{
    struct policy *policy = scene_policy_new();
    policy_protect(policy, &(struct protection){.path = "/w/state", .hidden = true});
    scene_policy_add(policy,
                     "defaults: {read: deny, write: deny, command: allow}\n"
                     "command_rules: [{name: no-curl, commands: [curl], decision: deny}]\n"
                     "file_rules:\n"
                     "- {name: public, paths: ['/w/secrets/public/**'], decision: allow}\n"
                     "- {name: secrets, paths: ['/w/secrets/**'], decision: deny}\n"
                     "- {name: hooks, paths: ['**/.git/hooks/**'], except: ['**/*.sample'], decision: deny}\n"
                     "- {name: work, paths: ['/w/**'], decision: allow}\n");
    scene_policy_finish(policy);
    assert_verdict(policy, scene_file(OP_READ, "/w/SECRETS/k"), "allow work");
    assert_verdict(policy, folding(scene_file(OP_READ, "/w/SECRETS/k")), "deny secrets");
    assert_verdict(policy, folding(scene_file(OP_READ, "/w/SECRETS/public/k")), "allow work");
    assert_verdict(policy, folding(scene_file(OP_CREATE, "/w/.git/HOOKS/a.sample")), "allow work");
    assert_verdict(policy, folding(scene_file(OP_READ, "/W/notes")), "deny default-read");
    assert_verdict(policy, folding(scene_file(OP_READ, "/w/STATE/audit.db")), "deny self-protection");
    assert_verdict(policy, folding(scene_move(OP_RENAME, "/w/SECRETS", "/w/x", FACT_DIRECTORY)),
                   "deny secrets");
    assert_verdict(policy, folding(scene_move(OP_RENAME, "/w/x", "/w/.GIT", FACT_DIRECTORY)), "deny hooks");
    assert_verdict(policy, folding(scene_move(OP_RENAME, "/w/x", "/w/Y", FACT_DIRECTORY)), "allow work");
    assert_verdict(policy, folding(SCENE_EXEC("/w/CURL", "CURL")), "deny no-curl");
    policy_free(policy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_respells_what_it_names_and_nothing_else),
        cmocka_unit_test(a_folding_name_gets_the_strictest_verdict_of_its_spellings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
