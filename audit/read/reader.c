#include "audit/read/reader_private.h"

#include "audit/record/database.h"
#include "audit/record/facts.h"
#include "audit/record/spool.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <sys/param.h>
#include <sys/stat.h>

int reader_fail(const struct reader *reader, struct error *err)
{
    return error_prefix(err, "cannot read %s", reader->path);
}

/* Callers size tables by the totals, so a forged count must not exceed what the file can hold. */
static int load_totals(struct reader *reader, struct error *err)
{
    int64_t pages, page_size;
    if (link_read_last(reader->db, &reader->link, err) < 0 ||
        sql_number(reader->db, "PRAGMA page_count", &pages, err) < 0 ||
        sql_number(reader->db, "PRAGMA page_size", &page_size, err) < 0)
        return -1;
    for (int table = 0; table < TABLE_COUNT; table++)
        reader->link.rows[table] = MIN(MAX(reader->link.rows[table], 0), pages * page_size);
    link_totals(&reader->link, &reader->session.totals);
    return 0;
}

static int load_revisions(struct reader *reader, struct error *err)
{
    struct session *session = &reader->session;
    AUTO_STATEMENT sqlite3_stmt *row = NULL;
    int found = reader->link.rows[TABLE_REVISIONS] ? reader_rows(reader, TABLE_REVISIONS, &row, err) : 0;
    while (row && (found = sql_step(row, err)) > 0) {
        struct revision *revision = ARRAY_PUSH(session->revisions, session->revision_count);
        revision->seq = sqlite3_column_int64(row, 1 + REVISION_SEQ);
        revision->policy = xstrdup(sql_text(row, 1 + REVISION_POLICY));
        revision->policy_state = xstrdup(sql_text(row, 1 + REVISION_STATE));
        strv_from_json(sql_text(row, 1 + REVISION_OPTIONS), &revision->options);
    }
    return found;
}

static void session_free(struct session *session)
{
    facts_free(&session->start, &session->end);
    for (size_t i = 0; i < session->revision_count; i++) {
        strv_free(&session->revisions[i].options);
        free(session->revisions[i].policy);
        free(session->revisions[i].policy_state);
    }
    free(session->revisions);
}

static int load(struct reader *reader, struct error *err)
{
    struct session *session = &reader->session;
    session_free(session);
    *session = (struct session){.database = reader->path};
    bool held = spool_is_held(reader->real_path);
    if (sql_run(reader->db, "BEGIN", err) < 0)
        return -1;
    int status = load_totals(reader, err) < 0 || load_revisions(reader, err) < 0
                     ? -1
                     : facts_load(reader->db, &session->start, &session->end, err);
    sqlite3_exec(reader->db, "ROLLBACK", NULL, NULL, NULL);
    session->live = status == 0 && held && !*session->end.cause;
    return status;
}

static int connect_and_load(struct reader *reader, struct error *err)
{
    bool was_held = spool_is_held(reader->real_path);
    if (database_open(reader->real_path, &reader->db, err) < 0 || load(reader, err) < 0)
        return reader_fail(reader, err);
    /* A supervisor that died just now left a spool to recover. */
    if (was_held && !reader->session.live && !*reader->session.end.cause)
        return reader_refresh(reader, err);
    return 0;
}

static void disconnect(struct reader *reader)
{
    scan_close(TAKE(reader->single));
    sqlite3_finalize(TAKE(reader->find_note));
    sqlite3_finalize(TAKE(reader->find_process));
    sqlite3_close(TAKE(reader->db));
}

int reader_open(const char *path, struct reader **out, struct error *err)
{
    AUTO_READER struct reader *reader = xcalloc(1, sizeof *reader);
    reader->path = xstrdup(path);
    reader->real_path = realpath(path, NULL);
    struct stat status;
    if (!reader->real_path || stat(path, &status) < 0 || access(path, R_OK) < 0)
        return error_set(err, errno, "cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_set(err, 0, "cannot read %s: not an agenttrace record: it is no regular file", path);
    if (connect_and_load(reader, err) < 0)
        return -1;
    *out = TAKE(reader);
    return 0;
}

/* A new connection, because recovery and the end of WAL mode both need the database to themselves. */
int reader_refresh(struct reader *reader, struct error *err)
{
    disconnect(reader);
    return connect_and_load(reader, err);
}

void reader_close(struct reader *reader)
{
    if (!reader)
        return;
    disconnect(reader);
    session_free(&reader->session);
    strv_free(&reader->process_argv);
    buf_free(&reader->process_program);
    buf_free(&reader->process_cwd);
    free(reader->path);
    free(reader->real_path);
    free(reader);
}

const struct session *reader_session(const struct reader *reader)
{
    return &reader->session;
}

int reader_rows(struct reader *reader, enum table table, sqlite3_stmt **out, struct error *err)
{
    AUTO_FREE char *sql = xasprintf("SELECT * FROM %s WHERE id BETWEEN 1 AND %lld ORDER BY id",
                                    record_tables[table].name, (long long)reader->link.rows[table]);
    return sql_prepare(reader->db, sql, out, err) < 0 ? reader_fail(reader, err) : 0;
}

int reader_event(struct reader *reader, int64_t seq, const struct recorded_event **event, struct error *err)
{
    if (!reader->single && scan_open(reader, NULL, &reader->single, err) < 0)
        return -1;
    return scan_fetch(reader->single, seq, event, err);
}

int reader_note(struct reader *reader, int64_t seq, enum note_kind kind, struct buf *text, struct error *err)
{
    static const char sql[] = "SELECT first FROM remarks WHERE seq = ? AND kind = ? ORDER BY id DESC";
    if (!reader->find_note && sql_prepare(reader->db, sql, &reader->find_note, err) < 0)
        return reader_fail(reader, err);
    AUTO_RESET sqlite3_stmt *row = reader->find_note;
    sqlite3_bind_int64(row, 1, seq);
    sqlite3_bind_int(row, 2, kind);
    int found = sql_step(row, err);
    buf_set(text, found > 0 ? sql_text(row, 0) : "");
    return found < 0 ? reader_fail(reader, err) : found;
}

static void load_process(struct reader *reader, sqlite3_stmt *row)
{
    buf_set(&reader->process_program, sql_text(row, IMAGE_PROGRAM));
    buf_set(&reader->process_cwd, sql_text(row, IMAGE_CWD));
    strv_free(&reader->process_argv);
    strv_from_json(sql_text(row, IMAGE_ARGV), &reader->process_argv);
    static const char *const no_words[] = {NULL};
    uint64_t id = sqlite3_column_int64(row, IMAGE_PROCESS), parent = sqlite3_column_int64(row, IMAGE_PARENT);
    reader->process = (struct recorded_process){
        .image.id = id,
        .image.parent_id = parent < id ? parent : 0,
        .image.pid = sqlite3_column_int(row, IMAGE_PID),
        .image.forked = sqlite3_column_int(row, IMAGE_FORKED),
        .image.start_ns = sqlite3_column_int64(row, IMAGE_START),
        .image.program = buf_str(&reader->process_program),
        .image.cwd = buf_str(&reader->process_cwd),
        .image.argv = reader->process_argv.count ? (const char *const *)reader->process_argv.items : no_words,
        .image.argc = reader->process_argv.count,
        .ended = sqlite3_column_type(row, IMAGE_COLUMNS) != SQLITE_NULL,
        .end_ns = sqlite3_column_int64(row, IMAGE_COLUMNS),
        .wait_status = sqlite3_column_int(row, IMAGE_COLUMNS + 1),
    };
}

static int find_process(struct reader *reader, uint64_t lowest, uint64_t highest,
                        const struct recorded_process **process, struct error *err)
{
    static const char sql[] = "SELECT i.process, parent, pid, forked, start_ns,"
                              " (SELECT text FROM strings WHERE id = program),"
                              " (SELECT text FROM strings WHERE id = argv),"
                              " (SELECT text FROM strings WHERE id = cwd), end_ns, status"
                              " FROM images i LEFT JOIN exits e ON e.process = i.process"
                              " WHERE i.process BETWEEN ? AND ? AND +i.id <= ? ORDER BY i.process LIMIT 1";
    if (lowest > INT64_MAX)
        return 0;
    if (!reader->find_process && sql_prepare(reader->db, sql, &reader->find_process, err) < 0)
        return reader_fail(reader, err);
    AUTO_RESET sqlite3_stmt *row = reader->find_process;
    sqlite3_bind_int64(row, 1, (int64_t)lowest);
    sqlite3_bind_int64(row, 2, (int64_t)highest);
    sqlite3_bind_int64(row, 3, reader->link.rows[TABLE_IMAGES]);
    int found = sql_step(row, err);
    if (found <= 0)
        return found < 0 ? reader_fail(reader, err) : 0;
    load_process(reader, row);
    *process = &reader->process;
    /* A damaged index must not send a caller's loop round in a circle. */
    return reader->process.image.id >= lowest && reader->process.image.id <= highest;
}

int reader_process(struct reader *reader, uint64_t id, const struct recorded_process **process,
                   struct error *err)
{
    return find_process(reader, id, id, process, err);
}

int reader_next_process(struct reader *reader, uint64_t after, const struct recorded_process **process,
                        struct error *err)
{
    return find_process(reader, after + 1, INT64_MAX, process, err);
}

bool approval_was_given(const char *answer)
{
    return text_equal(answer, "yes") || text_equal(answer, "always");
}

bool request_detail(const struct request *request, struct buf *out)
{
    if (request->kind != KIND_COMMAND) {
        buf_add_str(out, request->second ? request->second : "");
        return request->second != NULL;
    }
    for (size_t i = 0; i < request->argc; i++) {
        if (i)
            buf_add_char(out, ' ');
        buf_add_str(out, request->argv[i]);
    }
    return request->argc > 0;
}
