#include "policy/util/alloc.h"
#include "policy/util/buf.h"
#include "policy/util/error.h"
#include "policy/util/map.h"
#include "policy/util/strv.h"
#include "policy/util/text.h"
#include "tests/support/unit.h"

TEST(errors_gain_context)
{
    struct error err;
    assert_int_equal(error_set(&err, ENOENT, "cannot open %s", "a"), -1);
    assert_int_equal(error_prefix(&err, "line %d", 7), -1);
    assert_string_equal(err.message, "line 7: cannot open a: No such file or directory");
    assert_int_equal(err.code, ENOENT);
}

TEST(buffers_grow)
{
    AUTO_BUF struct buf buf = {0};
    assert_string_equal(buf_str(&buf), "");
    buf_add_str(&buf, "a");
    buf_printf(&buf, "%1000s", "z");
    assert_int_equal(buf.length, 1001);
    assert_true(text_ends_with(buf.data, " z"));
}

TEST(lists_stay_terminated)
{
    AUTO_STRV struct strv list = {0};
    for (int i = 0; i < 100; i++) {
        strv_add_owned(&list, xasprintf("%d", i));
        assert_null(list.items[list.count]);
    }
    strv_add_unique(&list, "5");
    assert_int_equal(list.count, 100);
}

TEST(maps_find_what_was_put)
{
    static int values[1000];
    struct map map = {0};
    for (int i = 0; i < 1000; i++)
        map_entry(&map, &i, sizeof i)->value = &values[i];
    for (int i = 0; i < 1000; i += 2)
        assert_ptr_equal(map_remove(&map, &i, sizeof i), &values[i]);
    for (int i = 0; i < 1000; i++)
        assert_ptr_equal(map_get(&map, &i, sizeof i), i % 2 ? &values[i] : NULL);
    size_t seen = 0;
    for (const struct map_entry *entry = NULL; (entry = map_next(&map, entry));)
        seen++;
    assert_int_equal(seen, 500);
    map_free(&map, NULL);
}

TEST(paths_nest_by_component)
{
    assert_string_equal(path_below("/a/b", "/a"), "/b");
    assert_string_equal(path_below("/a", "/a"), "");
    assert_string_equal(path_below("/a", "/"), "/a");
    assert_null(path_below("/ab", "/a"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_gain_context),     cmocka_unit_test(buffers_grow),
        cmocka_unit_test(lists_stay_terminated),   cmocka_unit_test(maps_find_what_was_put),
        cmocka_unit_test(paths_nest_by_component),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
