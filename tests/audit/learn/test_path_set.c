#include "audit/learn/path_set.h"

#include "policy/util/alloc.h"
#include "tests/support/unit.h"

#include <string.h>

static const struct places usual = {"/home/u/src/app", "/home/u", ""};

/* Paths and globs are separated by spaces. A path that ends in "+" was made as a directory. */
static struct path_set *set_of(const struct places *places, enum path_use use, const char *paths)
{
    struct path_set *set = path_set_new(use);
    AUTO_FREE char *copy = xstrdup(paths);
    char *rest = copy;
    for (char *path; (path = strsep(&rest, " "));) {
        char *mark = strchr(path, '+');
        if (mark)
            *mark = '\0';
        path_set_add(set, places, path, mark);
    }
    return set;
}

static void expect_globs(const struct path_set *set, const struct path_set *except, const char *expected)
{
    AUTO_STRV struct strv globs = {0};
    path_set_globs(set, except, &globs);
    AUTO_FREE char *text = strv_join(&globs, " ");
    assert_string_equal(text, expected);
}

static void expect(const struct places *places, enum path_use use, const char *paths, const char *expected)
{
    struct path_set *set = set_of(places, use, paths);
    expect_globs(set, NULL, expected);
    path_set_free(set);
}

TEST(reads_generalise_to_the_workspace_and_to_installed_software)
{
    expect(&usual, PATH_READ, "/home/u/src/app/a.c /usr/include/stdio.h /etc/passwd /etc/hosts /etc/ssl/x/y",
           "${PROJECT_ROOT}/** /usr/** /etc/ssl/** /etc/{hosts,passwd}");
    expect(&usual, PATH_READ, "/ /home/u", "${HOME} /");
}

TEST(writes_stay_narrow)
{
    expect(&usual, PATH_WRITE, "/home/u/src/app/build/a/b.o /home/u/src/app/app /tmp/ccAb12Cd.s",
           "${PROJECT_ROOT}/build/** ${PROJECT_ROOT}/app /tmp/cc??????.*");
    expect(&usual, PATH_WRITE, "/home/u/.cache/tool/a/b /home/u/notes/a /srv/out/log",
           "${HOME}/.cache/tool/** ${HOME}/notes/a /srv/out/log");
    expect(&usual, PATH_WRITE, "/srv/out/a /srv/out/b /srv/out/c /srv/new+", "/srv/{new,out}/**");
}

TEST(shared_directories_are_never_granted_whole)
{
    static const char *const directories[] = {
        "", "/tmp", "/home", "/home/u", "/home/u/.config", "/home/u/src", "/dev", "/var/lib"};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        for (enum path_use use = PATH_READ; use <= PATH_WRITE; use++) {
            struct path_set *set = path_set_new(use);
            for (int letter = 'a'; letter <= 't'; letter++) {
                AUTO_FREE char *path = xasprintf("%s/%c", directories[i], letter);
                path_set_add(set, &usual, path, false);
            }
            path_set_add(set, &usual, directories[i], true);
            while (path_set_widen(set))
                continue;
            AUTO_STRV struct strv globs = {0};
            path_set_globs(set, NULL, &globs);
            for (size_t at = 0; at < globs.count; at++)
                assert_null(strchr(globs.items[at], '*'));
            path_set_free(set);
        }
    }
}

TEST(a_workspace_that_is_the_home_is_not_granted_whole)
{
    expect(&(struct places){"/home/u", "/home/u", ""}, PATH_READ, "/home/u/a /home/u/b /home/u/c /home/u/d/e",
           "${PROJECT_ROOT}/{a,b,c} ${PROJECT_ROOT}/d/e");
}

TEST(a_neighbour_of_a_workspace_in_tmp_is_no_scratch_space)
{
    expect(&(struct places){"/tmp/job-12345/work", "/tmp/job-12345/home", "/scratch"}, PATH_WRITE,
           "/tmp/job-12345/other/file /scratch/tmp.AbCdEfGhIj/x",
           "${TMPDIR:-/tmp}/tmp.*/** /tmp/job-12345/other/file");
}

TEST(reads_that_writes_cover_are_left_out)
{
    struct path_set *reads = set_of(&usual, PATH_READ, "/tmp/ccAb12Cd.s /srv/out/a/b /srv/in");
    struct path_set *writes = set_of(&usual, PATH_WRITE, "/tmp/ccZz99Yy.o /srv/out+");
    expect_globs(reads, writes, "/srv/in");
    path_set_free(reads);
    path_set_free(writes);
}

TEST(widening_takes_the_deepest_directories_first)
{
    struct path_set *set = set_of(&usual, PATH_READ, "/srv/a/b/c/one /srv/a/b/d/two");
    assert_true(path_set_widen(set));
    expect_globs(set, NULL, "/srv/a/b/{c,d}/**");
    path_set_free(set);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_generalise_to_the_workspace_and_to_installed_software),
        cmocka_unit_test(writes_stay_narrow),
        cmocka_unit_test(shared_directories_are_never_granted_whole),
        cmocka_unit_test(a_workspace_that_is_the_home_is_not_granted_whole),
        cmocka_unit_test(a_neighbour_of_a_workspace_in_tmp_is_no_scratch_space),
        cmocka_unit_test(reads_that_writes_cover_are_left_out),
        cmocka_unit_test(widening_takes_the_deepest_directories_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
