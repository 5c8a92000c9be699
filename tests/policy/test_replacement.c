/* No built-in policy allows half of a replacement. */
#include "policy/model.h"
#include "policy/util/alloc.h"
#include "tests/support/policy_scene.h"
#include "tests/support/unit.h"

#include <string.h>

/* Names that a pattern matches or just misses: its sample, each directory above that, and a file in each. */
static void add_names_around(const char *sample, struct strv *names)
{
    AUTO_FREE char *path = xstrdup(sample);
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        strv_add(names, path);
        strv_add_owned(names, xasprintf("%s/other", path));
    }
}

static void list_names(const struct policy *policy, struct strv *names)
{
    for (size_t i = 0; i < policy->files.count; i++) {
        AUTO_BUF struct buf sample = {0};
        pattern_sample(policy->files.entries[i].pattern, &sample);
        add_names_around(buf_str(&sample), names);
    }
}

static bool is_allowed(const struct policy *policy, enum operation operation, const char *name,
                       uint32_t facts)
{
    struct request request = scene_file(operation, name);
    request.facts = facts;
    return decision_grants(policy_decide(policy, &request).decision);
}

/* The first name that can be deleted and not made again, even with its own contents; or NULL. */
static char *find_half_replacement(const struct policy *policy, size_t *deletable)
{
    AUTO_STRV struct strv names = {0};
    list_names(policy, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        bool deletes =
            is_allowed(policy, OP_DELETE, name, 0) || is_allowed(policy, OP_DELETE, name, FACT_KNOWN);
        *deletable += deletes;
        /* fnm's directory holds nothing but symlinks. */
        enum operation making = strstr(name, "/fnm_multishells/") ? OP_SYMLINK : OP_CREATE;
        if ((deletes && !is_allowed(policy, making, name, FACT_KNOWN)) ||
            (is_allowed(policy, OP_RMDIR, name, 0) && !is_allowed(policy, OP_MKDIR, name, 0)))
            return xstrdup(name);
    }
    return NULL;
}

static void check(const char *builtin, const char *bundle, size_t *deletable)
{
    struct error err;
    AUTO_POLICY struct policy *policy = scene_policy_new();
    if (policy_add(policy, builtin, &err) < 0 || (bundle && policy_add_bundle(policy, bundle, &err) < 0))
        fail_msg("%s", err.message);
    scene_policy_finish(policy);
    AUTO_FREE char *name = find_half_replacement(policy, deletable);
    if (name)
        fail_msg("%s, with %s: %s can be deleted but not put back", builtin, bundle ?: "no bundle", name);
}

TEST(what_a_builtin_lets_go_can_be_put_back)
{
    AUTO_STRV struct strv builtins = {0};
    AUTO_STRV struct strv bundles = {0};
    policy_list_builtins(&builtins);
    policy_list_bundles(&bundles);
    size_t deletable = 0;
    for (size_t i = 0; i < builtins.count; i++)
        check(builtins.items[i], NULL, &deletable);
    for (size_t i = 0; i < bundles.count; i++)
        check(POLICY_DEFAULT, bundles.items[i], &deletable);
    assert_true(deletable > 1000);
}

TEST(the_search_finds_a_rule_that_forgets_deleting)
{
    AUTO_POLICY struct policy *policy =
        scene_policy("extends: coding-agent\n"
                     "file_rules: [{paths: '**/*.cfg', operations: [create, write], decision: deny},\n"
                     "             {paths: 'a/*.cfg', operations: [create, write], decision: deny}]");
    size_t deletable = 0;
    AUTO_FREE char *name = find_half_replacement(policy, &deletable);
    assert_non_null(name);
    assert_non_null(strstr(name, ".cfg"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_a_builtin_lets_go_can_be_put_back),
        cmocka_unit_test(the_search_finds_a_rule_that_forgets_deleting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
