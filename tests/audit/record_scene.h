/* One record in a scratch directory, for a test program that writes and reads it. */
#pragma once

#include "audit/read/reader.h"
#include "audit/read/verify.h"
#include "audit/record/recorder.h"
#include "policy/util/alloc.h"
#include "policy/util/tree.h"
#include "tests/support/unit.h"

#include <string.h>

#define SECRET "swordfish-42"

static char directory[64];
static char database[96];
static char spool[112];
static struct error err;
static struct recorder *recorder;
static struct event_sink sink;
static struct reader *reader;

#define OK(call)                         \
    do {                                 \
        if ((call) < 0)                  \
            fail_msg("%s", err.message); \
    } while (0)

static inline int set_up(void **state __attribute__((unused)))
{
    snprintf(directory, sizeof directory, "/tmp/record ?#%%.XXXXXX");
    assert_non_null(mkdtemp(directory));
    snprintf(database, sizeof database, "%s/a.db", directory);
    snprintf(spool, sizeof spool, "%s-spool", database);
    return 0;
}

static inline int tear_down(void **state __attribute__((unused)))
{
    reader_close(TAKE(reader));
    recorder_free(TAKE(recorder));
    return tree_remove(directory, &err);
}

static inline int try_start(struct session_start start)
{
    start.id = "test";
    char *environment[] = {(char[]){"MY_TOKEN=" SECRET}, NULL};
    struct recorder_options options = {.database = database, .start = start, .environment = environment};
    if (recorder_create(&options, &recorder, &err) < 0)
        return -1;
    sink = recorder_sink(recorder);
    return 0;
}

static inline void start(void)
{
    OK(try_start((struct session_start){0}));
}

static inline const struct session *reopen(void)
{
    reader_close(TAKE(reader));
    OK(reader_open(database, &reader, &err));
    return reader_session(reader);
}

static inline void assert_verifies(void)
{
    struct session_totals totals;
    if (record_verify(reader, &totals, &err) != 1)
        fail_msg("%s", err.message);
    assert_string_equal(totals.digest, reader_session(reader)->totals.digest);
}

static inline const struct session *finish(void)
{
    struct session_totals totals;
    OK(recorder_finish(recorder, &(struct session_end){.cause = "exited", .exit_status = 3}, &totals, &err));
    assert_int_equal(access(spool, F_OK), -1);
    assert_string_equal(reopen()->totals.digest, totals.digest);
    assert_verifies();
    return reader_session(reader);
}

static inline int64_t add_file(const char *path, enum decision decision)
{
    struct event event = {.request.target = path,
                          .verdict = {.decision = decision, .rule_name = "rule"},
                          .result = RESULT_NOT_OBSERVED};
    struct error own;
    return sink.event(sink.context, &event, &own);
}

static inline int64_t add_numbered(int64_t number)
{
    AUTO_FREE char *path = xasprintf("/work/%lld/file-%lld", (long long)number / 7, (long long)number);
    return add_file(path, DECISION_ALLOW);
}

/* Returns how many events there are. */
static inline int64_t assert_numbered(void)
{
    AUTO_SCAN struct scan *scan = NULL;
    OK(scan_open(reader, NULL, &scan, &err));
    const struct recorded_event *event;
    int64_t count = 0;
    int found;
    while ((found = scan_next(scan, &event, &err)) > 0) {
        assert_int_equal(event->seq, ++count);
        assert_int_equal(strtoll(strrchr(event->request.target, '-') + 1, NULL, 10), count);
    }
    OK(found);
    assert_int_equal(count, reader_session(reader)->totals.events);
    return count;
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
