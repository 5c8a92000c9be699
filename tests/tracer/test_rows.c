#include "tests/support/unit.h"
#include "tracer/call/rows.h"

#include <string.h>

/* What the hooks were told, as text. */
static struct buf told;

static void tell_result(void *context, int64_t seq, int code)
{
    buf_printf(context, "result %d=%d;", (int)seq, code);
}

static void tell_withdrawal(void *context, uint64_t ticket)
{
    buf_printf(context, "withdraw %d;", (int)ticket);
}

static const struct event_sink sink = {.context = &told, .result = tell_result};
static const struct approval_hook approval = {.context = &told, .withdraw = tell_withdrawal};

static void assert_told(const char *expected)
{
    assert_string_equal(buf_str(&told), expected);
    buf_free(&told);
}

static struct event touch(void)
{
    static const char *const argv[] = {"touch", "ab", "c"};
    return (struct event){.process_id = 1,
                          .request = {.kind = KIND_COMMAND,
                                      .operation = OP_EXEC,
                                      .target = "/bin/touch",
                                      .argv = argv,
                                      .argc = 3},
                          .verdict.rule_name = "ask"};
}

TEST(a_kept_row_is_continued_only_by_the_very_same_request)
{
    static const char *const regrouped[] = {"touch", "a", "bc"};
    struct event others[] = {touch(), touch(), touch(), touch(), touch(), touch(), touch(), touch(), touch()};
    others[0].request.argv = regrouped;
    others[1].request.argc = 2;
    others[2].request.target = "/tmp/touch";
    others[3].request.second = "";
    others[4].request.interpreter = "/bin/sh";
    others[5].request.address.bytes[15] = 1;
    others[6].request.facts = FACT_MISSING;
    others[7].process_id = 2;
    others[8].verdict.rule_name = "another";

    struct rows rows = {0};
    char target[] = "/bin/touch";
    struct event first = touch();
    first.request.target = target;
    rows_add(&rows, &first, 7, 1)->consent = CONSENT_GIVEN;
    rows_keep(&rows, &approval, false);
    /* The row has its own copy. */
    strcpy(target, "/tmp/touch");
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_null(rows_continue(&rows, &others[i], 2));

    const struct event same = touch();
    const struct row *row = rows_continue(&rows, &same, 9);
    assert_true(row && row->seq == 7 && row->consent == CONSENT_GIVEN);
    rows_free(&rows, &approval);
    assert_told("");
}

TEST(consent_ends_with_the_call)
{
    struct rows rows = {0};
    const struct event event = touch();
    rows_add(&rows, &event, 7, 1)->consent = CONSENT_GIVEN;
    rows_keep(&rows, &approval, false);
    assert_non_null(rows_continue(&rows, &event, 2));
    assert_null(rows_continue(&rows, &event, 3));
    rows_conclude(&rows, &sink, EACCES);
    assert_told("result 7=13;");
    assert_null(rows_continue(&rows, &event, 4));
    rows_free(&rows, &approval);
}

TEST(a_failed_shortcut_is_continued_only_while_its_paths_are_unchanged)
{
    struct rows rows = {0};
    const struct event event = touch();
    rows_add(&rows, &event, 7, 10);
    rows_keep(&rows, &approval, true);
    assert_null(rows_continue(&rows, &event, 11));
    assert_non_null(rows_continue(&rows, &event, 10));
    rows_conclude(&rows, &sink, RESULT_NOT_OBSERVED);
    assert_told("");
    rows_free(&rows, &approval);
}

TEST(open_questions_are_withdrawn_when_their_rows_go)
{
    struct rows rows = {0};
    const struct event event = touch();
    for (uint64_t ticket = 1; ticket <= 1000; ticket++) {
        struct row *row = rows_add(&rows, &event, 1, ticket);
        row->ticket = ticket;
        row->consent = ticket == 1 || ticket == 1000 ? CONSENT_AWAITED : CONSENT_REFUSED;
        rows_keep(&rows, &approval, false);
    }
    assert_told("withdraw 1;");
    assert_null(rows_find_ticket(&rows, 1));
    assert_non_null(rows_find_ticket(&rows, 1000));
    rows_free(&rows, &approval);
    assert_told("withdraw 1000;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kept_row_is_continued_only_by_the_very_same_request),
        cmocka_unit_test(consent_ends_with_the_call),
        cmocka_unit_test(a_failed_shortcut_is_continued_only_while_its_paths_are_unchanged),
        cmocka_unit_test(open_questions_are_withdrawn_when_their_rows_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
