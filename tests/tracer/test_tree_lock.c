#include "policy/util/clock.h"
#include "tests/support/unit.h"
#include "tracer/pin/tree_lock.h"

#include <string.h>

/* "+PATH" changes the path's last entry, "+*" is a mount, and "*" a path through unknown symlinks. */
static bool take(struct tree_lock *lock, struct claim *claim, const char *call)
{
    struct tree_scope scope;
    tree_scope_clear(&scope);
    scope.changes.all = strcmp(call, "+*") == 0;
    scope.passes.all = strcmp(call, "*") == 0;
    if (call[0] == '+')
        tree_scope_change(&scope, call + 1);
    else
        tree_scope_pass(&scope, call);
    return tree_lock_take(lock, claim, &scope);
}

TEST(calls_conflict_when_one_changes_a_name_that_the_other_passes)
{
    static const struct {
        const char *one, *other;
        bool conflict;
    } rows[] = {
        {"/w/a/f", "/w/a/f", false},
        {"/w/a/f", "+/w/a", true},
        {"/w/a/f", "+/w/a/f", true},
        {"/w/a/f", "+/w/a/", true},
        {"/w/a/f", "+/w/b", false},
        {"/w/a", "+/w/a/f", false},
        {"+/w/a", "+/w/b", false},
        {"+/w/a", "+/w/a/f", true},
        {"/bound/a/f", "+/w/a", true},
        {"/w/A/f", "+/w/a", true},
        {"/w/a. /f", "+/w/a", true},
        {"/w/LONGNA~1", "+/w/longname", true},
        {"/w/backup~", "+/w/b", false},
        {"/jos\u00e9/f", "+/w/b", false},
        {"/JOSE\u0301/f", "+/jos\u00e9", true},
        {"/w/\u212a/f", "+/w/k", true},
        {"/w/k/f", "+/w/\u212a", true},
        {"./f", "+/w/a", false},
        {"*", "+/w/a", true},
        {"*", "*", false},
        {"/", "+*", true},
        {"+*", "+*", true},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        struct tree_lock lock = {0};
        struct claim first = {0}, second = {0};
        const char *calls[] = {rows[i / 2].one, rows[i / 2].other};
        assert_true(take(&lock, &first, calls[i % 2]));
        if (take(&lock, &second, calls[1 - i % 2]) == rows[i / 2].conflict)
            fail_msg("%s, then %s", calls[i % 2], calls[1 - i % 2]);
        assert_int_equal(tree_lock_is_wanted(&lock, &first), rows[i / 2].conflict);
    }
}

TEST(a_path_with_too_many_names_passes_them_all)
{
    struct tree_lock lock = {0};
    struct claim deep = {0}, rename = {0};
    char path[8 * SCOPE_NAMES_MAX];
    for (int i = 0, length = 0; i <= SCOPE_NAMES_MAX; i++)
        length += sprintf(path + length, "/d%d", i);
    assert_true(take(&lock, &deep, path));
    assert_false(take(&lock, &rename, "+/elsewhere"));
}

TEST(a_stream_of_opens_cannot_starve_a_rename)
{
    struct tree_lock lock = {0};
    struct claim open = {0}, rename = {0}, later = {0}, unrelated = {0};
    assert_true(take(&lock, &open, "/w/a/f"));
    assert_false(take(&lock, &rename, "+/w/a"));
    assert_false(take(&lock, &later, "/w/a/g"));
    assert_true(take(&lock, &unrelated, "+/w/b"));
    assert_null(tree_lock_next(&lock));

    tree_lock_release(&lock, &open);
    assert_ptr_equal(tree_lock_next(&lock), &rename);
    assert_true(take(&lock, &rename, "+/w/a"));
    assert_null(tree_lock_next(&lock));
    tree_lock_release(&lock, &rename);
    assert_ptr_equal(tree_lock_next(&lock), &later);

    tree_lock_release(&lock, &later);
    tree_lock_release(&lock, &unrelated);
    assert_true(!lock.first && !lock.last && !lock.waiting && !lock.changing);
}

TEST(those_behind_a_call_that_waits_for_a_hung_one_go_first)
{
    struct tree_lock lock = {0};
    struct claim hung = {0}, mount = {0}, open = {0};
    assert_true(take(&lock, &hung, "/dead/f"));
    assert_false(take(&lock, &mount, "+*"));
    assert_false(take(&lock, &open, "/w/f"));
    tree_lock_tick(&lock, NS_PER_SECOND);
    assert_null(tree_lock_next(&lock));
    tree_lock_tick(&lock, 2 * NS_PER_SECOND);
    assert_ptr_equal(tree_lock_next(&lock), &open);
    assert_true(take(&lock, &open, "/w/f"));

    tree_lock_release(&lock, &hung);
    tree_lock_tick(&lock, 3 * NS_PER_SECOND);
    assert_false(take(&lock, &hung, "/w/g"));
    tree_lock_release(&lock, &open);
    assert_ptr_equal(tree_lock_next(&lock), &mount);
}

TEST(a_holder_keeps_the_lock_until_a_new_scope_conflicts)
{
    struct tree_lock lock = {0};
    struct claim move = {0}, waiting = {0}, other = {0};
    assert_true(take(&lock, &move, "+/w/a"));
    assert_false(take(&lock, &waiting, "/w/a/f"));
    assert_true(take(&lock, &other, "/w/b/f"));
    assert_true(take(&lock, &move, "+/w/a"));

    assert_false(take(&lock, &move, "+/w/b"));
    assert_ptr_equal(tree_lock_next(&lock), &waiting);
}

TEST(the_history_tells_the_latest_change_on_a_path_and_errs_towards_one)
{
    static struct tree_history history;
    tree_history_note(&history, "/work/a", 1);
    tree_history_note(&history, "/work/b", 2);
    assert_int_equal(tree_history_latest(&history, "/work/a/f"), 1);
    assert_int_equal(tree_history_latest(&history, "/work/c"), 0);
    for (size_t i = 0; i < COUNT_OF(history.ring); i++)
        tree_history_note(&history, "/work/d", 3 + i);
    assert_int_equal(tree_history_latest(&history, "/work/b"), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_conflict_when_one_changes_a_name_that_the_other_passes),
        cmocka_unit_test(a_path_with_too_many_names_passes_them_all),
        cmocka_unit_test(a_stream_of_opens_cannot_starve_a_rename),
        cmocka_unit_test(those_behind_a_call_that_waits_for_a_hung_one_go_first),
        cmocka_unit_test(a_holder_keeps_the_lock_until_a_new_scope_conflicts),
        cmocka_unit_test(the_history_tells_the_latest_change_on_a_path_and_errs_towards_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
