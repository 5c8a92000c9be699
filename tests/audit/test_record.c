/* The recorder and the reader together. */
#include "audit/export/export.h"
#include "audit/format/listing.h"
#include "audit/mask/mask.h"
#include "audit/record/sql.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/resource.h"
#include "policy/util/text.h"
#include "policy/util/thread.h"
#include "tests/audit/record_scene.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <signal.h>

#define AWKWARD "a \"b\"\\\n\t\033\xff é"

static const struct recorded_event *event_at(int64_t seq)
{
    const struct recorded_event *event = NULL;
    assert_int_equal(reader_event(reader, seq, &event, &err), 1);
    return event;
}

TEST(every_field_of_an_event_comes_back)
{
    const char *const argv[] = {"tool", "", AWKWARD};
    const struct event given = {
        .time_ns = 1234567890123456789,
        .process_id = 7,
        .pid = 4000000,
        .request = {KIND_COMMAND,
                    OP_EXEC,
                    FACT_REPEAT | FACT_MISSING,
                    REFUSAL_LIMIT,
                    "/bin/sh",
                    "/" AWKWARD,
                    "dir/",
                    "/bin/perl",
                    argv,
                    3,
                    2,
                    {AF_INET6, {0x20, 1, 0xd, 0xb8, [15] = 1}},
                    65535,
                    SIGTERM,
                    -5,
                    RELATION_USER},
        .verdict = {.decision = DECISION_DENY, .rule_name = AWKWARD, .fixed = true},
        .enforced = true,
        .result = EACCES,
    };
    start();
    assert_int_equal(sink.event(sink.context, &given, &err), 1);
    assert_int_equal(add_file("", DECISION_ALLOW), 2);
    assert_int_equal(finish()->totals.denials, 1);

    const struct recorded_event *event = event_at(1);
    struct request got = event->request;
    assert_true(event->time_ns == given.time_ns && event->process_id == 7 && event->pid == given.pid);
    assert_true(event->decision == DECISION_DENY && event->fixed && event->enforced && !event->masked);
    assert_int_equal(event->result, EACCES);
    assert_string_equal(event->rule, AWKWARD);
    assert_true(got.kind == KIND_COMMAND && got.operation == OP_EXEC && got.facts == given.request.facts);
    assert_true(got.refusal == REFUSAL_LIMIT && got.depth == 2 && got.port == 65535 && got.argc == 3);
    assert_true(got.signal == SIGTERM && got.recipient == -5 && got.relations == RELATION_USER);
    assert_memory_equal(&got.address, &given.request.address, sizeof got.address);
    assert_string_equal(got.program, "/bin/sh");
    assert_string_equal(got.target, "/" AWKWARD);
    assert_string_equal(got.second, "dir/");
    assert_string_equal(got.interpreter, "/bin/perl");
    for (size_t i = 0; i < 3; i++)
        assert_string_equal(got.argv[i], argv[i]);

    got = event_at(2)->request;
    assert_string_equal(got.target, "");
    assert_true(!got.program && !got.second && !got.argv && !got.address.family);
    assert_int_equal(reader_event(reader, 3, &event, &err), 0);
    assert_int_equal(reader_event(reader, 0, &event, &err), 0);
}

TEST(the_session_and_its_processes_come_back)
{
    char *words[] = {(char[]){"tool"}, (char[]){"--token"}, (char[]){"abc"}, NULL};
    char *phrases[] = {(char[]){"something"}, (char[]){"something"}, NULL};
    OK(try_start((struct session_start){
        .command = {words, 3}, .not_recorded = {phrases, 2}, .policy = "a: " SECRET, .retention_days = 9}));
    const char *const argv[] = {"sh", AWKWARD};
    sink.image_started(sink.context, &(struct process_image){1, 0, 10, false, "/bin/sh", argv, 2, "/w", 5});
    sink.image_started(sink.context, &(struct process_image){.id = 3, .parent_id = 1, .forked = true});
    sink.image_ended(sink.context, 1, 6, IMAGE_REPLACED);
    const struct session *session = finish();
    assert_string_equal(session->start.command.items[2], MASK_TEXT);
    assert_string_equal(session->start.policy, "a: " MASK_TEXT);
    assert_string_equal(session->start.agent, "");
    assert_int_equal(session->start.not_recorded.count, 1);
    assert_true(session->start.retention_days == 9 && session->end.exit_status == 3 && !session->live);

    const struct recorded_process *process;
    assert_int_equal(reader_next_process(reader, 0, &process, &err), 1);
    assert_true(process->ended && process->end_ns == 6 && process->wait_status == IMAGE_REPLACED);
    assert_string_equal(process->image.argv[1], AWKWARD);
    assert_string_equal(process->image.cwd, "/w");
    assert_int_equal(reader_next_process(reader, 1, &process, &err), 1);
    assert_true(process->image.id == 3 && process->image.parent_id == 1 && !process->ended);
    assert_string_equal(process->image.program, "");
    assert_int_equal(reader_next_process(reader, 3, &process, &err), 0);
    assert_int_equal(reader_process(reader, 2, &process, &err), 0);
}

static void assert_scan(struct scan_filter filter, const char *expected)
{
    AUTO_SCAN struct scan *scan = NULL;
    AUTO_BUF struct buf seen = {0};
    OK(scan_open(reader, &filter, &scan, &err));
    for (const struct recorded_event *event; scan_next(scan, &event, &err) > 0;)
        buf_printf(&seen, "%d:%d ", (int)event->seq, event->result);
    assert_string_equal(buf_str(&seen), expected);
}

TEST(results_and_notes_may_come_late_and_the_last_wins)
{
    start();
    add_file("/a", DECISION_ALLOW);
    add_file("/b", DECISION_APPROVE);
    add_file("/c", DECISION_DENY);
    add_file("/d", DECISION_ALLOW);
    sink.result(sink.context, 1, EINTR);
    sink.result(sink.context, 3, EACCES);
    sink.traffic(sink.context, 1, 1, 2);
    OK(recorder_flush(recorder, &err));
    assert_true(reopen()->live);
    assert_scan((struct scan_filter){0}, "1:4 2:-1 3:13 4:-1 ");
    assert_verifies();
    reader_close(TAKE(reader));

    sink.result(sink.context, 2, EPERM);
    sink.result(sink.context, 1, EIO);
    sink.result(sink.context, 1, 0);
    sink.traffic(sink.context, 1, 10, 20);
    sink.note(sink.context, 2, NOTE_APPROVAL, "timeout");
    assert_int_equal(finish()->totals.denials, 2);
    assert_scan((struct scan_filter){0}, "1:0 2:1 3:13 4:-1 ");
    assert_scan((struct scan_filter){.backwards = true}, "4:-1 3:13 2:1 1:0 ");
    assert_scan((struct scan_filter){.decisions = DECISIONS_REFUSING}, "2:1 3:13 ");
    assert_scan((struct scan_filter){.decisions = 1U << DECISION_ALLOW, .first_seq = 2}, "4:-1 ");
    assert_scan((struct scan_filter){.kinds = 1U << KIND_UNIX}, "");
    assert_int_equal(event_at(1)->received, 20);
    assert_int_equal(event_at(2)->notes, 1U << NOTE_APPROVAL);
    AUTO_BUF struct buf note = {0};
    assert_int_equal(reader_note(reader, 2, NOTE_APPROVAL, &note, &err), 1);
    assert_string_equal(note.data, "timeout");
    assert_int_equal(reader_note(reader, 2, NOTE_STACK, &note, &err), 0);
}

TEST(the_view_and_the_listing_agree)
{
    start();
    const char *const argv[] = {"tool", "", AWKWARD};
    for (int i = 0; i < KIND_COUNT * DECISION_COUNT; i++) {
        struct event event = {
            .request = {.kind = i % KIND_COUNT, .operation = i % OP_COUNT, .target = "/a/b"},
            .verdict = {.decision = i / KIND_COUNT, .rule_name = "rule"},
            .result = i % 3 - 1};
        event.request.second = i % 4 ? "/c/d" : NULL;
        event.request.argv = event.request.kind == KIND_COMMAND ? argv : NULL;
        event.request.argc = event.request.argv ? 3 : 0;
        OK(sink.event(sink.context, &event, &err));
    }
    OK(recorder_flush(recorder, &err));
    sink.result(sink.context, 1, EIO);
    sink.result(sink.context, 1, ENOENT);
    sink.note(sink.context, 2, NOTE_APPROVAL, "yes");
    finish();

    AUTO_DATABASE sqlite3 *db = NULL;
    AUTO_STATEMENT sqlite3_stmt *view = NULL;
    AUTO_SCAN struct scan *scan = NULL;
    AUTO_LISTING_ROW struct listing_row row = {0};
    assert_int_equal(sqlite3_open(database, &db), SQLITE_OK);
    OK(sql_prepare(db, "SELECT * FROM events", &view, &err));
    assert_int_equal(sqlite3_column_count(view), COLUMN_COUNT);
    OK(scan_open(reader, NULL, &scan, &err));
    while (sql_step(view, &err) > 0) {
        assert_int_equal(listing_next(reader, scan, &row, &err), 1);
        for (int column = 0; column < COLUMN_COUNT; column++) {
            struct cell cell = row.cells[column];
            assert_string_equal(sqlite3_column_name(view, column), listing_columns[column]);
            assert_int_equal(sqlite3_column_type(view, column), cell.is_number ? SQLITE_INTEGER
                                                                : cell.text    ? SQLITE_TEXT
                                                                               : SQLITE_NULL);
            if (cell.text)
                assert_string_equal(sql_text(view, column), cell.text);
            else
                assert_int_equal(sqlite3_column_int64(view, column), cell.number);
        }
    }
    assert_int_equal(listing_next(reader, scan, &row, &err), 0);
}

TEST(a_secret_reaches_neither_the_spool_nor_the_database)
{
    OK(try_start((struct session_start){.task = SECRET, .cwd = "/" SECRET}));
    const char *const argv[] = {"x" SECRET};
    struct event event = {
        .request = {.program = SECRET, .target = SECRET, .second = SECRET, .argv = argv, .argc = 1}};
    OK(sink.event(sink.context, &event, &err));
    sink.note(sink.context, 1, NOTE_REASON, SECRET);
    sink.image_started(sink.context, &(struct process_image){1, 0, 1, false, SECRET, argv, 1, SECRET, 0});
    AUTO_BUF struct buf bytes = {0};
    assert_int_equal(file_read_at(AT_FDCWD, spool, SIZE_MAX / 2, &bytes), 0);
    assert_non_null(memmem(bytes.data, bytes.length, MASK_TEXT, strlen(MASK_TEXT)));
    assert_null(memmem(bytes.data, bytes.length, SECRET, strlen(SECRET)));
    finish();
    assert_true(event_at(1)->masked);
    assert_int_equal(file_read_at(AT_FDCWD, database, SIZE_MAX / 2, &bytes), 0);
    assert_null(memmem(bytes.data, bytes.length, SECRET, strlen(SECRET)));
}

TEST(allowed_calls_can_be_left_out_and_the_record_says_so)
{
    OK(try_start((struct session_start){.skip_allowed = true}));
    assert_int_equal(add_file("/a", DECISION_ALLOW), 0);
    sink.result(sink.context, 0, EIO);
    assert_int_equal(add_file("/b", DECISION_AUDIT), 1);
    const struct session *session = finish();
    assert_int_equal(session->totals.events, 1);
    assert_non_null(strstr(session->start.not_recorded.items[0], "log_allowed"));
}

TEST(an_entry_larger_than_the_spool_is_kept_whole)
{
    enum {
        SIZE = 3 << 20
    };
    AUTO_FREE char *word = memset(xcalloc(SIZE + 1, 1), '"', SIZE);
    struct event event = {.request = {.target = "/x", .argv = (const char *[]){word}, .argc = 1}};
    start();
    add_file("/before", DECISION_ALLOW);
    assert_int_equal(sink.event(sink.context, &event, &err), 2);
    add_file("/after", DECISION_ALLOW);
    finish();
    assert_true(text_equal(event_at(2)->request.argv[0], word));
    assert_string_equal(event_at(3)->request.target, "/after");
}

/* Long names overflow the spool, and the caches of both the writer and the reader, many times. */
TEST(more_text_than_the_caches_hold_comes_back)
{
    enum {
        COUNT = 12000
    };
    start();
    for (int i = 1; i <= COUNT; i++) {
        AUTO_FREE char *path = xasprintf("/%d/%3000d-%d", i % 5, i, i);
        assert_int_equal(add_file(path, DECISION_ALLOW), i);
    }
    finish();
    assert_int_equal(assert_numbered(), COUNT);
}

enum {
    EVENTS_PER_THREAD = 10000
};

static void *add_from_thread(void *name)
{
    for (int i = 0; i < EVENTS_PER_THREAD; i++)
        sink.result(sink.context, add_file(name, DECISION_ALLOW), *(char *)name);
    return NULL;
}

TEST(each_thread_gets_the_seq_of_its_own_event)
{
    char names[][2] = {"a", "b", "c"};
    pthread_t threads[COUNT_OF(names)];
    start();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        OK(thread_start(&threads[i], add_from_thread, names[i], &err));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(finish()->totals.events, COUNT_OF(names) * EVENTS_PER_THREAD);
    AUTO_SCAN struct scan *scan = NULL;
    OK(scan_open(reader, NULL, &scan, &err));
    for (const struct recorded_event *event; scan_next(scan, &event, &err) > 0;)
        assert_int_equal(event->result, event->request.target[0]);
}

TEST(an_existing_file_is_never_overwritten)
{
    OK(file_replace(database, "mine", 4, 0600, &err));
    assert_int_equal(try_start((struct session_start){0}), -1);
    assert_int_equal(err.code, EEXIST);
    AUTO_BUF struct buf bytes = {0};
    assert_int_equal(file_read_at(AT_FDCWD, database, 100, &bytes), 0);
    assert_string_equal(bytes.data, "mine");
}

TEST(a_copy_of_a_live_session_is_complete_in_itself)
{
    start();
    add_numbered(1);
    OK(recorder_flush(recorder, &err));
    reopen();
    AUTO_FREE char *copy = xasprintf("%s/copy.db", directory);
    OK(export_database(reader, copy, &err));
    assert_int_equal(export_database(reader, copy, &err), -1);
    reader_close(TAKE(reader));
    OK(reader_open(copy, &reader, &err));
    assert_string_equal(reader_session(reader)->end.cause, CAUSE_SNAPSHOT);
    assert_int_equal(assert_numbered(), 1);
    assert_verifies();
}

/* Readers compare definitions byte for byte, so a changed statement would lock out every older record. */
TEST(the_schema_is_that_of_format_1)
{
    struct sha256_ctx hash;
    sha256_init(&hash);
    for (const char *at = resource_find("audit/data/schema-1.sql"); (at = strstr(at, "\nCREATE ")); at++)
        sha256_update(&hash, strcspn(at, ";"), (const uint8_t *)at);
    uint8_t digest[8];
    char text[2 * sizeof digest + 1] = "";
    sha256_digest(&hash, sizeof digest, digest);
    base16_encode_update(text, sizeof digest, digest);
    assert_string_equal(text, "5d2450a7cd2efc3f");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_field_of_an_event_comes_back),
        CASE(the_session_and_its_processes_come_back),
        CASE(results_and_notes_may_come_late_and_the_last_wins),
        CASE(the_view_and_the_listing_agree),
        CASE(a_secret_reaches_neither_the_spool_nor_the_database),
        CASE(allowed_calls_can_be_left_out_and_the_record_says_so),
        CASE(an_entry_larger_than_the_spool_is_kept_whole),
        CASE(more_text_than_the_caches_hold_comes_back),
        CASE(each_thread_gets_the_seq_of_its_own_event),
        CASE(an_existing_file_is_never_overwritten),
        CASE(a_copy_of_a_live_session_is_complete_in_itself),
        cmocka_unit_test(the_schema_is_that_of_format_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
