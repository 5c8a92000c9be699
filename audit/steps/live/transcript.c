#include "audit/steps/live/transcript.h"

#include "audit/record/sql.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/map.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define LOG_SUFFIX "-wal"
#define MAX_FILES 1000
#define MAX_ENTRIES 200000
#define MAX_LINE (32 << 20) /* pasted pictures are in it */
#define CHUNK (256 << 10)

/* No transcript may keep the session from ending. */
#define READ_LIMIT_NS (3 * NS_PER_SECOND)
#define BUSY_MS 100

/* A database's row can be committed a while after the time that it bears. */
#define OVERLAP_NS (30 * NS_PER_SECOND)

struct file {
    struct stat seen; /* when it was last read to its end */
    off_t offset;
    struct buf line; /* the part of one that has been read */
    bool skipping;   /* the rest of a line that is too long */
    char *first_line;
    int64_t read_ns;
};

struct transcripts {
    struct transcript_options options;
    struct map files;
    struct map ids[TRANSCRIPT_QUERIES];
    sqlite3 *scratch; /* runs the queries on lines */
    sqlite3_stmt *on_line[TRANSCRIPT_QUERIES];
    int64_t deadline_ns;
    char *problem;
};

struct transcripts *transcripts_new(const struct transcript_options *options)
{
    struct transcripts *transcripts = xmalloc(sizeof *transcripts);
    *transcripts = (struct transcripts){.options = *options};
    return transcripts;
}

void transcripts_add(struct transcripts *transcripts, const char *path)
{
    if (transcripts->files.count < MAX_FILES && !map_get_str(&transcripts->files, path))
        map_entry_str(&transcripts->files, path)->value = xcalloc(1, sizeof(struct file));
}

static int is_late(void *context)
{
    return clock_steady_ns() > ((const struct transcripts *)context)->deadline_ns;
}

/* A time is an ISO 8601 text, or milliseconds since 1970. */
static sqlite3_stmt *prepare(struct transcripts *transcripts, sqlite3 *db, enum transcript_query query)
{
    const char *text = transcripts->options.queries[query];
    if (!text)
        return NULL;
    AUTO_FREE char *sql =
        xasprintf("WITH entry(id, time, text%s) AS (%s\n) SELECT id, CASE typeof(time) WHEN 'text'"
                  " THEN round((julianday(time) - 2440587.5) * 86400000) ELSE time END AS ms, text%s"
                  " FROM entry ORDER BY ms",
                  query == TRANSCRIPT_CALLS ? ", tool, input" : "", text,
                  query == TRANSCRIPT_CALLS ? ", tool, input" : "");
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK) {
        free(transcripts->problem);
        transcripts->problem = xstrdup(sqlite3_errmsg(db));
    }
    return statement;
}

static void bind_text(sqlite3_stmt *statement, const char *name, const char *text)
{
    sqlite3_bind_text(statement, sqlite3_bind_parameter_index(statement, name), text, -1, SQLITE_STATIC);
}

static void bind_time(sqlite3_stmt *statement, const char *name, int64_t time_ns)
{
    sqlite3_bind_int64(statement, sqlite3_bind_parameter_index(statement, name), time_ns / NS_PER_MS);
}

/* Returns whether the query ran to its end. */
static bool run(struct transcripts *transcripts, enum transcript_query query, sqlite3_stmt *statement)
{
    const struct transcript_options *options = &transcripts->options;
    struct map *ids = &transcripts->ids[query];
    bind_text(statement, ":workspace", options->workspace);
    bind_time(statement, ":start", options->start_ns);
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        int64_t ms = sqlite3_column_int64(statement, 1);
        AUTO_FREE char *key = xasprintf("%.200s %lld", sql_text(statement, 0), (long long)ms);
        if (ms < options->start_ns / NS_PER_MS || ms > INT64_MAX / NS_PER_MS || ids->count >= MAX_ENTRIES ||
            map_get_str(ids, key))
            continue;
        map_entry_str(ids, key)->value = transcripts;
        bool call = query == TRANSCRIPT_CALLS;
        options->found(options->context, query,
                       &(struct transcript_entry){.id = sql_text(statement, 0),
                                                  .time_ns = ms * NS_PER_MS,
                                                  .text = sql_text(statement, 2),
                                                  .tool = call ? sql_text(statement, 3) : "",
                                                  .input = call ? sql_text(statement, 4) : ""});
    }
    sqlite3_reset(statement);
    return status == SQLITE_DONE;
}

static void take_line(struct transcripts *transcripts, struct file *file)
{
    if (!transcripts->scratch && sqlite3_open(":memory:", &transcripts->scratch) == SQLITE_OK)
        for (enum transcript_query query = 0; query < TRANSCRIPT_QUERIES; query++)
            transcripts->on_line[query] = prepare(transcripts, transcripts->scratch, query);
    if (!file->first_line)
        file->first_line = xstrdup(buf_str(&file->line));
    for (enum transcript_query query = 0; query < TRANSCRIPT_QUERIES; query++) {
        sqlite3_stmt *statement = transcripts->on_line[query];
        if (!statement)
            continue;
        bind_text(statement, ":line", buf_str(&file->line));
        bind_text(statement, ":first_line", file->first_line);
        run(transcripts, query, statement);
    }
}

static void take_bytes(struct transcripts *transcripts, struct file *file, const char *at, const char *end)
{
    while (at < end) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        file->skipping |= file->line.length > MAX_LINE;
        if (!file->skipping)
            buf_add(&file->line, at, (size_t)((newline ?: end) - at));
        if (!newline)
            return;
        if (!file->skipping)
            take_line(transcripts, file);
        file->skipping = false;
        buf_free(&file->line);
        at = newline + 1;
    }
}

/* Both of these return whether they got to the end. */
static bool read_lines(struct transcripts *transcripts, const char *path, struct file *file)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    /* An agent may write the whole conversation anew. */
    if (status.st_ino != file->seen.st_ino || status.st_size < file->offset) {
        buf_free(&file->line);
        free(file->first_line);
        *file = (struct file){.seen.st_ino = status.st_ino};
    }
    AUTO_FREE char *chunk = xmalloc(CHUNK);
    ssize_t length = 0;
    while (!is_late(transcripts) && (length = pread(fd, chunk, CHUNK, file->offset)) > 0) {
        file->offset += length;
        take_bytes(transcripts, file, chunk, chunk + length);
    }
    return file->offset >= status.st_size;
}

/* It is open only for a moment, so that the agent can clear its log away when it ends. */
static bool read_database(struct transcripts *transcripts, const char *path, struct file *file)
{
    AUTO_DATABASE sqlite3 *db = NULL;
    struct error ignored;
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        sql_open(path, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOFOLLOW, NULL, &db, &ignored) < 0)
        return false;
    sqlite3_busy_timeout(db, BUSY_MS);
    sqlite3_progress_handler(db, 10000, is_late, transcripts);
    free(TAKE(transcripts->problem));
    int64_t now = clock_wall_ns();
    for (enum transcript_query query = 0; query < TRANSCRIPT_QUERIES; query++) {
        AUTO_STATEMENT sqlite3_stmt *statement = prepare(transcripts, db, query);
        if (statement)
            bind_time(statement, ":since", file->read_ns - OVERLAP_NS);
        if (transcripts->options.queries[query] && (!statement || !run(transcripts, query, statement)))
            return false;
    }
    file->read_ns = now;
    return true;
}

void transcripts_read(struct transcripts *transcripts)
{
    transcripts->deadline_ns = clock_steady_ns() + READ_LIMIT_NS;
    for (struct map_entry *entry = NULL; (entry = map_next(&transcripts->files, entry));) {
        struct file *file = entry->value;
        bool is_log = text_ends_with(entry->key, LOG_SUFFIX);
        AUTO_FREE char *path = xstrndup(entry->key, entry->key_length - (is_log ? strlen(LOG_SUFFIX) : 0));
        struct stat now;
        if (lstat(entry->key, &now) < 0 && lstat(path, &now) < 0)
            continue;
        /* A commit shows only after its log was written, so a database is read once more after a change. */
        bool settled = !is_log || file->read_ns > (now.st_mtim.tv_sec + 2) * NS_PER_SECOND;
        if (settled && now.st_size == file->seen.st_size && now.st_ino == file->seen.st_ino &&
            memcmp(&now.st_mtim, &file->seen.st_mtim, sizeof now.st_mtim) == 0)
            continue;
        if (is_log ? read_database(transcripts, path, file) : read_lines(transcripts, path, file))
            file->seen = now;
    }
}

const char *transcripts_problem(const struct transcripts *transcripts)
{
    return transcripts->problem;
}

static void file_free(void *pointer)
{
    struct file *file = pointer;
    buf_free(&file->line);
    free(file->first_line);
    free(file);
}

void transcripts_free(struct transcripts *transcripts)
{
    for (enum transcript_query query = 0; query < TRANSCRIPT_QUERIES; query++) {
        sqlite3_finalize(transcripts->on_line[query]);
        map_free(&transcripts->ids[query], NULL);
    }
    sqlite3_close(transcripts->scratch);
    map_free(&transcripts->files, file_free);
    free(transcripts->problem);
    free(transcripts);
}
