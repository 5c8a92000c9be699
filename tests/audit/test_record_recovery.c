/* What the record keeps when its supervisor is killed, or its file cannot grow. */
#include "audit/record/sql.h"
#include "policy/util/file.h"
#include "tests/audit/record_scene.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

/* A child records until it has `count` events or one is refused, and is then killed or finishes. Returns how
 * many events it was told were kept. */
static int64_t record_in_child(int64_t count, rlim_t file_limit, bool killed)
{
    int64_t *kept = mmap(NULL, sizeof *kept, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (child == 0) {
        if (file_limit)
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){file_limit, file_limit});
        if (try_start((struct session_start){0}) < 0)
            _exit(1);
        while (*kept < count && add_numbered(*kept + 1) > 0)
            ++*kept;
        struct session_totals totals;
        if (!killed)
            (void)!recorder_finish(recorder, &(struct session_end){.cause = "exited"}, &totals, &err);
        raise(SIGKILL);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, SIGKILL);
    int64_t result = *kept;
    munmap(kept, sizeof *kept);
    return result;
}

TEST(every_event_survives_kill_at_any_point)
{
    static const int64_t counts[] = {0, 1, 30, 300, 3000, 5000, 9000, 20000};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        assert_int_equal(record_in_child(counts[i], 0, true), counts[i]);
        assert_string_equal(reopen()->end.cause, CAUSE_INTERRUPTED);
        assert_int_equal(assert_numbered(), counts[i]);
        assert_verifies();
        assert_int_equal(access(spool, F_OK), -1);
        assert_int_equal(unlink(database), 0);
    }
}

TEST(a_torn_spool_is_recovered_up_to_the_tear_and_says_so)
{
    start();
    OK(recorder_flush(recorder, &err));
    /* While this holds the write lock, the events stay in the spool. */
    AUTO_DATABASE sqlite3 *db = NULL;
    assert_int_equal(sqlite3_open(database, &db), SQLITE_OK);
    OK(sql_run(db, "BEGIN IMMEDIATE", &err));
    for (int i = 1; i <= 3; i++)
        add_numbered(i);
    AUTO_FREE char *copy = xasprintf("%s/copy.db", directory);
    static const char *const suffixes[] = {"", "-wal", "-spool"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        AUTO_BUF struct buf bytes = {0};
        AUTO_FREE char *from = xasprintf("%s%s", database, suffixes[i]);
        AUTO_FREE char *to = xasprintf("%s%s", copy, suffixes[i]);
        assert_int_equal(file_read_at(AT_FDCWD, from, SIZE_MAX / 2, &bytes), 0);
        char *last = memmem(buf_str(&bytes), bytes.length, "file-3", strlen("file-3"));
        if (last)
            *last = 'X';
        OK(file_replace(to, buf_str(&bytes), bytes.length, 0600, &err));
    }
    OK(sql_run(db, "ROLLBACK", &err));
    OK(reader_open(copy, &reader, &err));
    assert_int_equal(assert_numbered(), 2);
    assert_non_null(strstr(reader_session(reader)->end.message, "missing"));
}

TEST(when_the_file_cannot_grow_events_are_refused_and_none_is_lost)
{
    int64_t kept = record_in_child(INT64_MAX, 512 << 10, false);
    assert_true(kept > 1000);
    reopen();
    assert_int_equal(assert_numbered(), kept);
    assert_verifies();
}

TEST(the_spool_of_a_deleted_database_does_not_leak_into_a_new_one)
{
    record_in_child(50, 0, true);
    assert_int_equal(unlink(database), 0);
    start();
    assert_int_equal(finish()->totals.events, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_event_survives_kill_at_any_point),
        CASE(a_torn_spool_is_recovered_up_to_the_tear_and_says_so),
        CASE(when_the_file_cannot_grow_events_are_refused_and_none_is_lost),
        CASE(the_spool_of_a_deleted_database_does_not_leak_into_a_new_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
