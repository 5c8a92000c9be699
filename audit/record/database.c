#include "audit/record/database.h"

#include "audit/record/facts.h"
#include "audit/record/journal.h"
#include "audit/record/spool.h"
#include "audit/record/sql.h"
#include "audit/record/store.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define SQLITE_MAGIC "SQLite format 3"
#define STARTING_PATIENCE_MS 5000
#define STARTING_RETRY_MS 2

/* Offsets in an SQLite file's header. */
enum {
    HEADER_PAGE_SIZE = 16,
    HEADER_PAGE_COUNT = 28,
    HEADER_SIZE = 100,
};

static bool has_wal(const char *path)
{
    AUTO_FREE char *wal = xasprintf("%s-wal", path);
    return access(wal, F_OK) == 0;
}

static uint64_t big_endian(const unsigned char *bytes, size_t length)
{
    uint64_t number = 0;
    while (length--)
        number = number << 8 | *bytes++;
    return number;
}

/* SQLite itself would read a file that lacks part of its last page. */
static int check_whole(const char *path, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    unsigned char header[HEADER_SIZE] = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || read(fd, header, sizeof header) < 0)
        return error_set(err, errno, "cannot open it");
    if (status.st_size == 0)
        return error_set(err, 0, "not an agenttrace record: the file is empty");
    if (memcmp(header, SQLITE_MAGIC, sizeof SQLITE_MAGIC) != 0)
        return error_set(err, 0, "not an agenttrace record: it is no SQLite database");
    if (status.st_size < HEADER_SIZE)
        return error_set(err, 0, "it is truncated: only %lld bytes are there", (long long)status.st_size);
    uint64_t size = big_endian(header + HEADER_PAGE_SIZE, 2) * big_endian(header + HEADER_PAGE_COUNT, 4);
    if ((uint64_t)status.st_size < size)
        return error_set(err, 0, "it is truncated: %lld of its %llu bytes are there",
                         (long long)status.st_size, (unsigned long long)size);
    return 0;
}

/* Returns schema_is_blank()'s answer. */
static int try_reading(const char *path, const char *parameters, sqlite3 **out, struct error *err)
{
    AUTO_DATABASE sqlite3 *db = NULL;
    if (sql_open(path, SQLITE_OPEN_READONLY, parameters, &db, err) < 0)
        return -1;
    sqlite3_db_config(db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (parameters && sql_run(db, "PRAGMA locking_mode = EXCLUSIVE", err) < 0)
        return -1;
    int blank = sql_run(db, "PRAGMA cell_size_check = ON", err) < 0 ? -1 : schema_is_blank(db, err);
    if (blank >= 0)
        *out = TAKE(db);
    return blank;
}

/* A WAL database needs an index file beside it. Where that cannot be made, SQLite keeps the index in
 * memory if it takes itself for the only user, which holds once the supervisor is gone. */
static int open_reading(const char *path, bool live, sqlite3 **out, struct error *err)
{
    int blank = try_reading(path, NULL, out, err);
    struct error ignored;
    if (blank < 0 && !live)
        blank = try_reading(path, has_wal(path) ? "vfs=unix-none" : "immutable=1", out, &ignored);
    return blank;
}

struct loaded_facts {
    struct session_start start;
    struct session_end end;
};

static void loaded_facts_free(struct loaded_facts *facts)
{
    facts_free(&facts->start, &facts->end);
}

static int add_end(sqlite3 *db, struct store *store, const char *cause, const char *message,
                   struct error *err)
{
    CLEANUP(loaded_facts_free) struct loaded_facts facts = {0};
    if (facts_load(db, &facts.start, &facts.end, err) < 0)
        return -1;
    if (*facts.end.cause)
        return 0;
    struct session_end end = {.cause = cause, .message = message, .exit_status = -1};
    if (sql_number(db, "SELECT time_ns FROM calls ORDER BY id DESC LIMIT 1", &end.end_ns, err) < 0)
        return -1;
    if (end.end_ns < facts.start.start_ns)
        end.end_ns = facts.start.start_ns;
    AUTO_BUF struct buf closing = {0};
    facts_encode_end(&closing, NULL, &end);
    return store_add_entries(store, &closing, err) < 0 ? -1 : store_commit(store, err);
}

int database_add_end(sqlite3 *db, const char *cause, const char *message, struct error *err)
{
    AUTO_STORE struct store *store = NULL;
    int format = schema_format(db, err);
    return format < 0 || store_open(db, format, &store, err) < 0 ? -1
                                                                 : add_end(db, store, cause, message, err);
}

/* Whether the spool continues this database: 1, 0 or -1. */
static int is_continued_by(sqlite3 *db, const struct spool *spool, struct error *err)
{
    int blank = schema_is_blank(db, err);
    if (blank)
        return blank;
    CLEANUP(loaded_facts_free) struct loaded_facts facts = {0};
    if (schema_check(db, err) < 0 || facts_load(db, &facts.start, &facts.end, err) < 0)
        return -1;
    return !*facts.end.cause && text_equal(facts.start.id, spool_session_id(spool)) &&
           schema_format(db, err) == spool_format(spool);
}

static int replay_spool(sqlite3 *db, const struct spool *spool, struct error *err)
{
    int continued = is_continued_by(db, spool, err);
    if (continued <= 0)
        return continued;
    AUTO_STORE struct store *store = NULL;
    AUTO_BUF struct buf frames = {0};
    if (store_open(db, spool_format(spool), &store, err) < 0)
        return -1;
    /* After a power failure the database can be further behind than the spool reaches. */
    struct error gap;
    bool whole = spool_read(spool, store_link(store)->spooled, &frames, &gap) == 0;
    if (store_add_spooled(store, &frames, err) < 0)
        return -1;
    whole = whole && (uint64_t)store_link(store)->spooled >= spool_end(spool);
    return add_end(
        db, store, CAUSE_INTERRUPTED,
        whole ? "the supervisor was killed, or could not write the session's end" : MESSAGE_EVENTS_LOST, err);
}

static int recover_in_place(const char *path, struct spool *spool, struct error *err)
{
    AUTO_DATABASE sqlite3 *db = NULL;
    if (!spool_is_writable(spool) || sql_open(path, SQLITE_OPEN_READWRITE, NULL, &db, err) < 0)
        return -1;
    spool_yield_space(spool);
    if (replay_spool(db, spool, err) < 0)
        return -1;
    if (journal_settle(db, err) == 0)
        spool_remove(spool);
    return 0;
}

static int recover_in_copy(const char *path, const struct spool *spool, sqlite3 **out, struct error *err)
{
    AUTO_DATABASE sqlite3 *original = NULL;
    AUTO_DATABASE sqlite3 *copy = NULL;
    if (open_reading(path, false, &original, err) < 0)
        return -1;
    int continued = is_continued_by(original, spool, err);
    if (continued <= 0)
        return continued;
    if (sql_open("", SQLITE_OPEN_READWRITE, NULL, &copy, err) < 0 || sql_copy(original, copy, err) < 0 ||
        replay_spool(copy, spool, err) < 0)
        return error_prefix(err, "cannot recover its spool");
    *out = TAKE(copy);
    return 0;
}

/* Leaves *copy NULL unless the record can only be read from there. */
static int recover(const char *path, sqlite3 **copy, struct error *err)
{
    AUTO_SPOOL struct spool *spool = NULL;
    int found = spool_open_orphan(path, &spool, err);
    if (found <= 0)
        return found;
    return recover_in_place(path, spool, err) == 0 ? 0 : recover_in_copy(path, spool, copy, err);
}

int database_open(const char *path, sqlite3 **out, struct error *err)
{
    for (int waited = 0;; waited += STARTING_RETRY_MS) {
        AUTO_DATABASE sqlite3 *db = NULL;
        bool live = spool_is_held(path);
        if (!live && recover(path, &db, err) < 0)
            return -1;
        /* Never for a live record: closing a descriptor would drop the locks of a writer in this process. */
        if (!db && !live && !has_wal(path) && check_whole(path, err) < 0)
            return -1;
        int blank = db ? 0 : open_reading(path, live, &db, err);
        if (blank == 0 || !live || waited > STARTING_PATIENCE_MS) {
            if (blank < 0 || schema_check(db, err) < 0 || schema_add_stand_ins(db, err) < 0)
                return -1;
            *out = TAKE(db);
            return 0;
        }
        sqlite3_sleep(STARTING_RETRY_MS);
    }
}
