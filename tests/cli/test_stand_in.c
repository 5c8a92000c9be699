/* The shape of a secret's stand-in. */
#include "cli/run/secrets/stand_in.h"
#include "policy/glob.h"
#include "tests/support/unit.h"

#include <string.h>

TEST(a_stand_in_has_the_shape_and_none_of_the_secret)
{
    static const char *const rows[][2] = {
        {"sk-ant-api03-Abc123Def456_Ghi789-Jk", "sk-ant-api03-*[!_]_*-*"},
        {"AIzaSyAbc123Def456Ghi789", "AIza????????????????????"},
        {"0123456789abcdef-01", "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]*-[0-9a-f][0-9a-f]"},
        {"correct horse/battery+1", "* */*+?"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_FREE char *first = stand_in_make(rows[i][0]), *second = stand_in_make(rows[i][0]);
        assert_true(glob_match_once(rows[i][1], GLOB_TEXT, first));
        assert_int_equal(strlen(first), strlen(rows[i][0]));
        assert_string_not_equal(first, rows[i][0]);
        assert_string_not_equal(first, second);
        assert_null(strstr(first, "correct"));
    }
}

#define LONG_RANDOM "q7Vd2LmXo0Zr8TbK4nWc1HsYe6UjA9fPg3RiN5wDkB2xMv7CtE0yQh4SaJ8uFz6G"

TEST(only_a_key_that_claude_remembers_keeps_its_stand_in)
{
    AUTO_FREE char *first = stand_in_make("sk-ant-api03-" LONG_RANDOM);
    AUTO_FREE char *again = stand_in_make("sk-ant-api03-" LONG_RANDOM);
    AUTO_FREE char *other = stand_in_make("sk-ant-api03-" LONG_RANDOM "a");
    assert_string_equal(first, again);
    assert_string_not_equal(first, "sk-ant-api03-" LONG_RANDOM);
    assert_memory_not_equal(first, other, 24);

    AUTO_FREE char *password = stand_in_make(LONG_RANDOM), *next = stand_in_make(LONG_RANDOM);
    assert_string_not_equal(password, next);
}

TEST(a_short_value_has_none)
{
    assert_null(stand_in_make("abc-defg"));
    assert_null(stand_in_make("github_pat_abc"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stand_in_has_the_shape_and_none_of_the_secret),
        cmocka_unit_test(only_a_key_that_claude_remembers_keeps_its_stand_in),
        cmocka_unit_test(a_short_value_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
