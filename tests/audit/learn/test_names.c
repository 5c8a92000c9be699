#include "audit/learn/names.h"

#include "policy/glob.h"
#include "tests/support/unit.h"

TEST(generated_names_become_patterns_and_words_stay)
{
    static const struct {
        const char *name;
        bool temporary;
        const char *glob;
    } cases[] = {
        {"ccA1b2C3.s", true, "cc??????.*"},
        {"ccabcdef.cdtor.c", true, "cc??????.*"},
        {"tmp.Xk3PqL09aZ", true, "tmp.*"},
        {"tmpab_cdefg", true, "tmp*"},
        {".tmpAbCdEf", true, ".tmp*"},
        {"pip-build-abcdefgh", true, "pip-*"},
        {"go-build123456789", true, "go-*"},
        {"npm-4711-0a1b2c3d", true, "npm-*"},
        {"out.txt", true, "out.txt"},
        {"sedabcdef", false, "sed??????"},
        {".claude.json.tmp.4711.1700000000", false, ".claude.json.tmp.*"},
        {"core.4711", false, "core.*"},
        {"0a1b2c3d.json", false, "????????.json"},
        {"strategy.c", false, "strategy.c"},
        {"README.md", false, "README.md"},
        {"CMakeLists.txt", false, "CMakeLists.txt"},
        {"python3", false, "python3"},
        {"package-lock.json", false, "package-lock.json"},
        {"tmp", false, "tmp"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF struct buf glob = {0};
        name_generalise(cases[i].name, cases[i].temporary, &glob);
        assert_string_equal(buf_str(&glob), cases[i].glob);
    }
}

TEST(every_name_matches_its_own_glob_and_not_the_whole_directory)
{
    static const char *const parts[] = {"cc", "tmp",  ".", "-",  "_", "4711", "aB3", "x",   "*",      "{",
                                        ",",  "\xff", "é", "\n", "$", "[",    "\\",  "sed", "abcdef", ".o"};
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUF struct buf name = {0}, glob = {0};
        for (int count = 1 + rand_r(&seed) % 6; count--;)
            buf_add_str(&name, parts[rand_r(&seed) % COUNT_OF(parts)]);
        name_generalise(name.data, round % 2, &glob);
        if (!glob_match_once(glob.data, GLOB_PATH, name.data) ||
            glob_match_once(glob.data, GLOB_PATH, "unrelated-file-with-a-name-longer-than-any-of-those.txt"))
            fail_msg("'%s' became '%s'", name.data, glob.data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(generated_names_become_patterns_and_words_stay),
        cmocka_unit_test(every_name_matches_its_own_glob_and_not_the_whole_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
