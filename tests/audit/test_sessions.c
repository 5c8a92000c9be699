/* Finding sessions, and choosing which to prune. */
#include "audit/record/recorder.h"
#include "audit/sessions/prune.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/tree.h"
#include "tests/support/unit.h"

#include <string.h>

#define DAY_MS INT64_C(86400000)

static char sessions[] = "/tmp/sessions.XXXXXX";
static struct recorder *running;
static struct error err;

static struct recorder *start(const char *id, const char *workspace, int64_t retention_days)
{
    struct recorder_options options = {
        .sessions = sessions, .start = {.id = id, .workspace = workspace, .retention_days = retention_days}};
    struct recorder *recorder = NULL;
    assert_int_equal(recorder_create(&options, &recorder, &err), 0);
    return recorder;
}

static void finish(struct recorder *recorder)
{
    struct session_totals totals;
    assert_int_equal(recorder_finish(recorder, &(struct session_end){.cause = "exited"}, &totals, &err), 0);
    recorder_free(recorder);
}

/* Oldest first. */
static int set_up(void **state __attribute__((unused)))
{
    assert_non_null(mkdtemp(sessions));
    running = start("aa11", "/one", 1);
    finish(start("aa22", "/one", 0));
    finish(start("bb33", "/two", 7));
    finish(start("cc44", "/two", 0));
    return recorder_flush(running, &err);
}

static int tear_down(void **state __attribute__((unused)))
{
    recorder_free(running);
    return tree_remove(sessions, &err);
}

TEST(a_name_finds_its_session_or_says_why_not)
{
    AUTO_FREE char *directory = xasprintf("%s/bb33", sessions);
    AUTO_FREE char *database = xasprintf("%s/audit.db", directory);
    const struct {
        struct session_query query;
        const char *id;
        const char *error;
    } rows[] = {
        {{NULL, "/one", false}, "aa22", NULL},
        {{"last", "/elsewhere", false}, "cc44", NULL},
        {{NULL, "/two", true}, "aa11", NULL},
        {{"b", NULL, false}, "bb33", NULL},
        {{database, NULL, false}, "bb33", NULL},
        {{directory, NULL, false}, "bb33", NULL},
        {{"aa", NULL, false}, NULL, "ambiguous"},
        {{"bb33", NULL, true}, NULL, "not running"},
        {{"dd", NULL, false}, NULL, "no session"},
        {{"", NULL, false}, NULL, "no session"},
        {{"/missing.db", NULL, false}, NULL, "No such file"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_SESSION_ENTRY struct session_entry entry = {0};
        assert_int_equal(sessions_find(sessions, &rows[i].query, &entry, &err), rows[i].id ? 0 : -1);
        if (rows[i].id)
            assert_string_equal(entry.id, rows[i].id);
        else
            assert_non_null(strstr(err.message, rows[i].error));
    }
}

static bool finds_live(const char *name, const char *id)
{
    AUTO_SESSION_ENTRY struct session_entry entry = {0};
    assert_int_equal(sessions_find(sessions, &(struct session_query){name, "/db", false}, &entry, &err), 0);
    assert_string_equal(entry.id, id);
    return entry.live;
}

TEST(a_session_stays_itself_when_its_database_moves)
{
    AUTO_FREE char *path = xasprintf("%s/.mine.db", sessions), *moved = xasprintf("%s/.moved.db", sessions);
    struct recorder_options options = {sessions, path, .start = {.id = "ee55", .workspace = "/db"}};
    struct recorder *recorder = NULL;
    finish(start("ee44", "/db", 0));
    assert_int_equal(recorder_create(&options, &recorder, &err), 0);
    finish(recorder);
    assert_int_equal(rename(path, moved), 0);
    assert_false(finds_live("last", "ee55"));

    options.start.id = "ee66";
    assert_int_equal(recorder_create(&options, &recorder, &err), 0);
    assert_int_equal(recorder_flush(recorder, &err), 0);
    assert_false(finds_live("ee55", "ee55"));
    assert_true(finds_live("last", "ee66"));
    assert_int_equal(rename(path, moved), 0);
    assert_true(finds_live("last", "ee66"));
    recorder_free(recorder);

    finish(start("ee77", "/db", 0));
    AUTO_FREE char *usual = xasprintf("%s/ee77/" SESSION_DATABASE, sessions);
    assert_int_equal(rename(usual, moved), 0);
    assert_false(finds_live("last", "ee77"));
}

/* One letter for each session, newest first: Keep, Retention, Age or Size. */
static void assert_pruned(const struct session_list *list, int64_t days_later, int64_t older_than_ms,
                          uint64_t max_bytes, const char *expected)
{
    struct prune_limits limits = {clock_wall_ns() + days_later * DAY_MS * NS_PER_MS, older_than_ms,
                                  max_bytes};
    AUTO_FREE struct prune_verdict *verdicts = prune_choose(list, &limits);
    char letters[8] = "";
    for (size_t i = 0; i < list->count; i++)
        letters[i] = "KRAS"[verdicts[i].reason];
    assert_string_equal(letters, expected);
}

TEST(prune_goes_by_retention_age_and_size_and_spares_the_live)
{
    AUTO_SESSION_LIST struct session_list list = {0};
    assert_int_equal(sessions_list(sessions, &list, &err), 0);
    assert_pruned(&list, 6, -1, UINT64_MAX, "KKKK");
    assert_pruned(&list, 7, -1, UINT64_MAX, "KRKK");
    assert_pruned(&list, 2, 3 * DAY_MS, UINT64_MAX, "KKKK");
    assert_pruned(&list, 4, 3 * DAY_MS, UINT64_MAX, "AAAK");
    uint64_t total = 0;
    for (size_t i = 0; i < list.count; i++)
        total += tree_size(list.items[i].directory);
    assert_pruned(&list, 0, -1, total, "KKKK");
    assert_pruned(&list, 0, -1, total - 1, "KKSK");
    assert_pruned(&list, 0, -1, 0, "SSSK");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_finds_its_session_or_says_why_not),
        cmocka_unit_test(prune_goes_by_retention_age_and_size_and_spares_the_live),
        cmocka_unit_test(a_session_stays_itself_when_its_database_moves),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
