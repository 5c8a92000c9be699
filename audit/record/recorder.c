#include "audit/record/recorder.h"

#include "audit/record/entry.h"
#include "audit/record/facts.h"
#include "audit/record/spool.h"
#include "audit/record/writer.h"
#include "audit/sessions/sessions.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"

#include <fcntl.h>
#include <sys/utsname.h>

#define USUAL_ENTRY_SIZE 512

struct recorder {
    char *database;
    struct masker *masker;
    struct writer *writer;
    bool skip_allowed;
    _Atomic bool may_hold_denial;
    struct strv not_recorded;
};

void record_files(const char *database, struct strv *out)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-journal", SPOOL_SUFFIX};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        strv_add_owned(out, xasprintf("%s%s", database, suffixes[i]));
}

static int64_t on_event(void *context, const struct event *event, struct error *err)
{
    struct recorder *recorder = context;
    if (recorder->skip_allowed && event->verdict.decision == DECISION_ALLOW)
        return writer_check(recorder->writer, err);
    if (event->verdict.decision == DECISION_DENY || event->verdict.decision == DECISION_APPROVE)
        recorder->may_hold_denial = true;
    AUTO_BUF struct buf entry = {0};
    buf_reserve(&entry, USUAL_ENTRY_SIZE);
    entry_add_event(&entry, recorder->masker, event);
    return writer_append_call(recorder->writer, &entry, err);
}

/* Takes the entry. */
static void append(struct recorder *recorder, struct buf *entry)
{
    writer_append(recorder->writer, entry);
    buf_free(entry);
}

static void on_result(void *context, int64_t seq, int code)
{
    if (seq <= 0)
        return;
    struct buf entry = {0};
    entry_add_result(&entry, seq, code);
    append(context, &entry);
}

static void on_note(void *context, int64_t seq, enum note_kind kind, const char *text)
{
    struct recorder *recorder = context;
    if (seq <= 0)
        return;
    if (kind == NOTE_REASON)
        recorder->may_hold_denial = true;
    struct buf entry = {0};
    entry_add_note(&entry, recorder->masker, seq, kind, text);
    append(recorder, &entry);
}

static void on_traffic(void *context, int64_t seq, uint64_t sent, uint64_t received)
{
    if (seq <= 0)
        return;
    struct buf entry = {0};
    entry_add_traffic(&entry, seq, sent, received);
    append(context, &entry);
}

static void on_image_started(void *context, const struct process_image *image)
{
    struct recorder *recorder = context;
    struct buf entry = {0};
    entry_add_image(&entry, recorder->masker, image);
    append(recorder, &entry);
}

static void on_image_ended(void *context, uint64_t id, int64_t end_ns, int wait_status)
{
    struct buf entry = {0};
    entry_add_exit(&entry, id, end_ns, wait_status);
    append(context, &entry);
}

void recorder_add_row(struct recorder *recorder, enum table table, enum mask_scope scope,
                      const struct value *columns)
{
    struct buf entry = {0};
    entry_add_row(&entry, recorder->masker, scope, table, columns);
    append(recorder, &entry);
}

struct event_sink recorder_sink(struct recorder *recorder)
{
    return (struct event_sink){
        .context = recorder,
        .event = on_event,
        .result = on_result,
        .note = on_note,
        .traffic = on_traffic,
        .image_started = on_image_started,
        .image_ended = on_image_ended,
    };
}

const char *recorder_database(const struct recorder *recorder)
{
    return recorder->database;
}

const struct strv *recorder_omissions(const struct recorder *recorder)
{
    return &recorder->not_recorded;
}

bool recorder_may_hold_denial(const struct recorder *recorder)
{
    return recorder->may_hold_denial;
}

static void learn_secrets(struct masker *masker, const struct recorder_options *options)
{
    masker_add_environment(masker, options->environment);
    masker_add_environment(masker, options->start.variables.items);
    for (size_t i = 0; i < options->secrets.count; i++)
        masker_add(masker, options->secrets.items[i]);
}

static void encode_opening(struct recorder *recorder, struct session_start start, struct buf *opening)
{
    for (size_t i = 0; i < start.not_recorded.count; i++)
        strv_add_unique(&recorder->not_recorded, start.not_recorded.items[i]);
    if (start.skip_allowed)
        strv_add_unique(&recorder->not_recorded, "allowed calls (log_allowed: false)");
    start.not_recorded = recorder->not_recorded;

    /* The user's name is the environment's: the password database can be a network away. */
    struct utsname system;
    AUTO_FREE char *uid = xasprintf("%u", getuid());
    start.user = getenv("USER") ? getenv("USER") : uid;
    start.hostname = uname(&system) == 0 ? system.nodename : NULL;
    start.supervisor_pid = getpid();
    start.version = AGENTTRACE_VERSION;
    facts_encode_start(opening, recorder->masker, &start);
}

static int claim_database(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(err, errno, "cannot create the record %s", path);

    /* The spool of a killed session whose database has since been deleted continues nothing. */
    AUTO_SPOOL struct spool *stale = NULL;
    struct error ignored;
    if (spool_open_orphan(path, &stale, &ignored) > 0)
        spool_remove(stale);
    return 0;
}

static int start_writing(struct recorder *recorder, const struct recorder_options *options, const char *usual,
                         const struct session_start *start, struct error *err)
{
    if (claim_database(recorder->database, err) < 0)
        return -1;
    AUTO_BUF struct buf opening = {0};
    encode_opening(recorder, *start, &opening);
    int status = options->database && usual && symlink(options->database, usual) < 0
                     ? error_set(err, errno, "cannot create %s", usual)
                     : writer_start(recorder->database, start->id, &opening, &recorder->writer, err);
    if (status < 0)
        unlink(recorder->database);
    return status;
}

int recorder_create(const struct recorder_options *options, struct recorder **out, struct error *err)
{
    struct session_start start = options->start;
    start.start_ns = clock_wall_ns();
    AUTO_FREE char *usual = NULL;
    if (options->sessions) {
        if (session_directory_make(options->sessions, start.id, start.workspace, start.start_ns, err) < 0)
            return -1;
        usual = xasprintf("%s/%s/" SESSION_DATABASE, options->sessions, start.id);
    }

    struct recorder *recorder = xmalloc(sizeof *recorder);
    *recorder = (struct recorder){
        .database = xstrdup(options->database ? options->database : usual),
        .masker = masker_new(),
        .skip_allowed = start.skip_allowed,
    };
    learn_secrets(recorder->masker, options);
    if (start_writing(recorder, options, usual, &start, err) < 0) {
        struct error ignored;
        if (options->sessions)
            (void)!session_remove(options->sessions, start.id, &ignored);
        recorder_free(recorder);
        return -1;
    }
    *out = recorder;
    return 0;
}

int recorder_flush(struct recorder *recorder, struct error *err)
{
    return writer_flush(recorder->writer, err);
}

int recorder_finish(struct recorder *recorder, const struct session_end *end, struct session_totals *totals,
                    struct error *err)
{
    struct session_end timed = *end;
    timed.end_ns = clock_wall_ns();
    AUTO_BUF struct buf closing = {0};
    facts_encode_end(&closing, recorder->masker, &timed);
    return writer_finish(recorder->writer, &closing, totals, err);
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    writer_free(recorder->writer);
    masker_free(recorder->masker);
    strv_free(&recorder->not_recorded);
    free(recorder->database);
    free(recorder);
}
