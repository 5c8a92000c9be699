#include "audit/report/changes.h"

#include "policy/util/alloc.h"
#include "tests/support/unit.h"

static const struct places places = {"/w", "/h", ""};

struct step {
    enum operation operation;
    const char *target; /* NULL ends the steps */
    const char *second;
    uint32_t facts;
};

static void add(struct change_tracker *tracker, struct step step)
{
    changes_add(
        tracker,
        &(struct request){
            .operation = step.operation, .target = step.target, .second = step.second, .facts = step.facts},
        true);
}

TEST(only_the_net_effect_counts)
{
    static const struct {
        struct step steps[5];
        const char *expected[CHANGE_COUNT];
    } cases[] = {
        {{{OP_CREATE, .target = "/w/a"}, {OP_WRITE, .target = "/w/a"}}, {"/w/a", "", ""}},
        {{{OP_CREATE, .target = "/w/a"}, {OP_DELETE, .target = "/w/a"}}, {"", "", ""}},
        {{{OP_DELETE, .target = "/w/a"}, {OP_CREATE, .target = "/w/a"}}, {"", "/w/a", ""}},
        {{{OP_WRITE, .target = "/w/a"}, {OP_DELETE, .target = "/w/a"}}, {"", "", "/w/a"}},
        {{{OP_CREATE, .target = "/w/a.tmp"}, {OP_RENAME, "/w/a.tmp", "/w/a", FACT_REPLACES}},
         {"", "/w/a", ""}},
        {{{OP_RENAME, "/w/a", "/w/b", 0}}, {"/w/b", "", "/w/a"}},
        {{{OP_RENAME, "/w/a", "/w/b", FACT_EXCHANGE}}, {"", "/w/a /w/b", ""}},
        {{{OP_RENAME, "/w/d", "/w/e", FACT_DIRECTORY}}, {"/w/e/", "", "/w/d/"}},
        {{{OP_MKDIR, .target = "/w/d"},
          {OP_CREATE, .target = "/w/d/f"},
          {OP_RENAME, "/w/d", "/w/e", FACT_DIRECTORY}},
         {"/w/e/f", "", ""}},
        {{{OP_RENAME, "/w/d", "/w/e", FACT_DIRECTORY}, {OP_DELETE, .target = "/w/e/f"}},
         {"/w/e/", "", "/w/d/f"}},
        {{{OP_RENAME, "/w/d", "/w/e", FACT_DIRECTORY}, {OP_WRITE, .target = "/w/e/f"}},
         {"/w/e/f", "", "/w/d/f"}},
        {{{OP_RENAME, "/w/d", "/w/e", FACT_DIRECTORY}, {OP_RENAME, "/w/e/f", "/w/g", 0}},
         {"/w/e/ /w/g", "", "/w/d/f"}},
        {{{OP_RENAME, "/w/d", "/w/e", FACT_DIRECTORY},
          {OP_RENAME, "/w/e/s", "/w/t", FACT_DIRECTORY},
          {OP_RENAME, "/w/t", "/w/u", FACT_DIRECTORY},
          {OP_DELETE, .target = "/w/u/f"}},
         {"/w/e/ /w/u/", "", "/w/d/s/f"}},
        {{{OP_RENAME, "/w/d", "/w/p/e", FACT_DIRECTORY},
          {OP_RENAME, "/w/p", "/w/q", FACT_DIRECTORY},
          {OP_DELETE, .target = "/w/q/e/f"}},
         {"/w/q/e/", "", "/w/d/f /w/p/"}},
        {{{OP_RENAME, "/w/d", "/w/e", FACT_DIRECTORY},
          {OP_RENAME, "/w/e", "/w/d", FACT_DIRECTORY},
          {OP_WRITE, .target = "/w/d/f"}},
         {"", "/w/d/f", ""}},
        {{{OP_RENAME, "/w/d", "/w/e", FACT_DIRECTORY | FACT_SECOND_DIRECTORY | FACT_EXCHANGE},
          {OP_DELETE, .target = "/w/d/f"}},
         {"", "/w/d/ /w/e/", "/w/e/f"}},
        {{{OP_LINK, "/w/a", "/w/b", 0}, {OP_SYMLINK, "/w/c", "/w/a", 0}}, {"/w/b /w/c", "", ""}},
        {{{OP_CREATE, .target = "/a"}, {OP_CREATE, .target = "/w/z"}}, {"/w/z /a", "", ""}},
        {{{OP_WRITE, "/dev/null", NULL, FACT_SPECIAL}, {OP_CREATE, "/tmp/#tmpfile", NULL, FACT_UNNAMED}},
         {"", "", ""}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct change_tracker *tracker = changes_new();
        for (const struct step *step = cases[i].steps; step->target; step++)
            add(tracker, *step);
        for (enum change_kind change = 0; change < CHANGE_COUNT; change++) {
            struct change_list list = {0};
            changes_list(tracker, &(struct change_sorter){.places = &places}, change, &list);
            AUTO_FREE char *paths = strv_join(&list.paths, " ");
            assert_string_equal(paths, cases[i].expected[change]);
            assert_int_equal(list.count, list.paths.count);
            change_list_free(&list);
        }
        changes_free(tracker);
    }
}

TEST(a_crowded_directory_is_one_group)
{
    struct change_tracker *tracker = changes_new();
    add(tracker, (struct step){OP_CREATE, .target = "/w/notes"});
    for (int i = 0; i < 30; i++) {
        AUTO_FREE char *path = xasprintf("/w/build/objects/%d/%d.o", i % 3, i);
        add(tracker, (struct step){OP_CREATE, .target = path});
    }
    struct change_list list = {0};
    changes_list(tracker, &(struct change_sorter){.places = &places}, CHANGE_CREATED, &list);
    assert_int_equal(list.count, 31);
    assert_int_equal(list.group_count, 2);
    assert_string_equal(list.groups[0].path, "/w/build/objects/");
    assert_int_equal(list.groups[0].count, 30);
    change_list_free(&list);
    changes_free(tracker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_net_effect_counts),
        cmocka_unit_test(a_crowded_directory_is_one_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
