#include "audit/record/writer.h"

#include "audit/record/journal.h"
#include "audit/record/spool.h"
#include "audit/record/sql.h"
#include "audit/record/store.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/thread.h"

#include <sched.h>

/* How long entries gather before they are committed together. */
#define BATCH_NS (40 * NS_PER_MS)

/* Until a session is this old it is never synced: that would be most of a short run's time. */
#define DURABLE_AFTER_NS (2 * NS_PER_SECOND)

enum phase {
    PHASE_RUNNING,
    PHASE_FINISHING,
    PHASE_ABANDONED,
};

struct writer {
    char *database;
    pthread_t thread;
    bool joinable;

    pthread_mutex_t lock; /* guards the next group */
    pthread_cond_t work;  /* for the thread */
    pthread_cond_t progress;
    struct spool *spool;
    int64_t last_seq;
    int caller_processor; /* where the latest call was appended: the tracer's, which every task waits for */
    uint64_t committed;   /* a position in the spool */
    bool idle;            /* the thread sleeps until the next entry */
    bool urgent;          /* someone waits for the thread, or soon will */
    enum phase phase;
    const struct buf *closing;
    bool failed;
    bool incomplete; /* something was dropped or never reached the database */
    struct error failure;

    /* The thread's own. */
    sqlite3 *db;
    struct store *store;
    struct buf frames;
    int64_t durable_from_ns;
    struct session_totals totals;
};

/* The functions down to hurry() need the lock. */

static void fail(struct writer *writer, const struct error *err)
{
    if (!writer->failed) {
        writer->failure = *err;
        error_add_context(&writer->failure, "cannot write the record %s", writer->database);
    }
    writer->failed = true;
    pthread_cond_broadcast(&writer->progress);
}

static int report(const struct writer *writer, struct error *err)
{
    if (writer->failed)
        *err = writer->failure;
    return writer->failed ? -1 : 0;
}

static void hurry(struct writer *writer)
{
    if (!writer->urgent)
        pthread_cond_signal(&writer->work);
    writer->urgent = true;
}

static int open_store(struct writer *writer, struct error *err)
{
    if (!writer->db && sql_open(writer->database, SQLITE_OPEN_READWRITE, NULL, &writer->db, err) < 0)
        return -1;
    if (sql_run(writer->db, "PRAGMA synchronous = OFF", err) < 0 || journal_start(writer->db, err) < 0)
        return -1;
    return store_open(writer->db, RECORD_FORMAT, &writer->store, err);
}

static int commit(struct writer *writer, const struct buf *closing, struct error *err)
{
    if (!writer->store && open_store(writer, err) < 0)
        return -1;
    if (clock_steady_ns() > writer->durable_from_ns && sqlite3_get_autocommit(writer->db)) {
        writer->durable_from_ns = INT64_MAX;
        if (sql_run(writer->db, "PRAGMA synchronous = NORMAL", err) < 0)
            return -1;
    }
    pthread_mutex_lock(&writer->lock);
    int status = spool_read(writer->spool, store_link(writer->store)->spooled, &writer->frames, err);
    uint64_t end = spool_end(writer->spool);
    writer->urgent = false;
    pthread_mutex_unlock(&writer->lock);

    if (status < 0 || store_add_spooled(writer->store, &writer->frames, err) < 0)
        return -1;
    if ((uint64_t)store_link(writer->store)->spooled != end)
        return error_set(err, 0, "its spool was overwritten");
    if (closing && store_add_entries(writer->store, closing, err) < 0)
        return -1;
    return store_commit(writer->store, err);
}

/* Moves all that is in the spool to the database. */
static int drain(struct writer *writer, const struct buf *closing)
{
    struct error err;
    int status = commit(writer, closing, &err);
    if (status < 0)
        store_free(TAKE(writer->store));
    pthread_mutex_lock(&writer->lock);
    if (status < 0) {
        fail(writer, &err);
    } else {
        link_totals(store_link(writer->store), &writer->totals);
        writer->committed = store_link(writer->store)->spooled;
        spool_release(writer->spool, writer->committed);
        pthread_cond_broadcast(&writer->progress);
    }
    pthread_mutex_unlock(&writer->lock);
    return status;
}

static enum phase await_batch(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->phase == PHASE_RUNNING && (writer->failed || !spool_used(writer->spool))) {
        writer->idle = true;
        pthread_cond_wait(&writer->work, &writer->lock);
    }
    writer->idle = false;
    int64_t due_ns = clock_steady_ns() + BATCH_NS;
    struct timespec due = {due_ns / NS_PER_SECOND, due_ns % NS_PER_SECOND};
    while (writer->phase == PHASE_RUNNING && !writer->urgent &&
           pthread_cond_clockwait(&writer->work, &writer->lock, CLOCK_MONOTONIC, &due) == 0)
        continue;
    enum phase phase = writer->phase;
    int busy = phase == PHASE_RUNNING ? writer->caller_processor : -1;
    pthread_mutex_unlock(&writer->lock);
    thread_leave_processor(busy);
    return phase;
}

/* Writes the rest of the record; no other thread appends now. If that fails, the spool stays on disk, and the
 * next reader completes the record from it. */
static void complete(struct writer *writer)
{
    if (drain(writer, writer->closing) < 0) {
        spool_yield_space(writer->spool);
        if (drain(writer, writer->closing) < 0) {
            writer->incomplete = true;
            return;
        }
    }
    store_free(TAKE(writer->store));
    struct error err;
    if (writer->failed)
        spool_yield_space(writer->spool);
    if (journal_settle(writer->db, &err) == 0)
        spool_remove(writer->spool);
    else
        spool_yield_space(writer->spool);
}

/* All database work is on this thread, where a file size limit is an error and not a SIGXFSZ. */
static void *run(void *argument)
{
    struct writer *writer = argument;
    enum phase phase;
    do
        drain(writer, NULL);
    while ((phase = await_batch(writer)) == PHASE_RUNNING);
    if (phase == PHASE_FINISHING)
        complete(writer);
    store_free(TAKE(writer->store));
    sqlite3_close(TAKE(writer->db));
    return NULL;
}

/* These two need the lock, and may release it for a while. */

static void await_commit(struct writer *writer)
{
    uint64_t goal = writer->spool ? spool_end(writer->spool) : 0;
    while (writer->committed < goal && !writer->failed) {
        hurry(writer);
        pthread_cond_wait(&writer->progress, &writer->lock);
    }
}

static bool append(struct writer *writer, const struct buf *entry)
{
    while (!spool_append(writer->spool, entry)) {
        struct error err;
        if (writer->failed)
            return false;
        if (spool_used(writer->spool)) {
            await_commit(writer);
            if (!writer->failed)
                spool_make_ample(writer->spool);
        } else if (spool_grow(writer->spool, entry, &err) < 0) {
            fail(writer, &err);
        }
    }
    if (spool_used(writer->spool) > spool_capacity(writer->spool) / 2)
        hurry(writer);
    if (writer->idle)
        pthread_cond_signal(&writer->work);
    writer->idle = false;
    return true;
}

int writer_start(const char *database, const char *session_id, const struct buf *opening, struct writer **out,
                 struct error *err)
{
    struct writer *writer = xmalloc(sizeof *writer);
    *writer = (struct writer){
        .database = xstrdup(database),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .progress = PTHREAD_COND_INITIALIZER,
        .durable_from_ns = clock_steady_ns() + DURABLE_AFTER_NS,
    };
    if (spool_create(database, session_id, &writer->spool, err) == 0) {
        writer_append(writer, opening);
        writer->joinable = report(writer, err) == 0 && thread_start(&writer->thread, run, writer, err) == 0;
        if (writer->joinable) {
            *out = writer;
            return 0;
        }
        spool_remove(writer->spool);
    }
    writer_free(writer);
    return -1;
}

int64_t writer_append_call(struct writer *writer, const struct buf *entry, struct error *err)
{
    pthread_mutex_lock(&writer->lock);
    writer->caller_processor = sched_getcpu();
    int64_t seq = !writer->failed && append(writer, entry) ? ++writer->last_seq : report(writer, err);
    pthread_mutex_unlock(&writer->lock);
    return seq;
}

void writer_append(struct writer *writer, const struct buf *entry)
{
    pthread_mutex_lock(&writer->lock);
    if (!append(writer, entry))
        writer->incomplete = true;
    pthread_mutex_unlock(&writer->lock);
}

int writer_check(struct writer *writer, struct error *err)
{
    pthread_mutex_lock(&writer->lock);
    int status = report(writer, err);
    pthread_mutex_unlock(&writer->lock);
    return status;
}

int writer_flush(struct writer *writer, struct error *err)
{
    pthread_mutex_lock(&writer->lock);
    await_commit(writer);
    int status = report(writer, err);
    pthread_mutex_unlock(&writer->lock);
    return status;
}

static void stop(struct writer *writer, enum phase phase, const struct buf *closing)
{
    if (writer->joinable) {
        pthread_mutex_lock(&writer->lock);
        writer->phase = phase;
        writer->closing = closing;
        pthread_cond_signal(&writer->work);
        pthread_mutex_unlock(&writer->lock);
        pthread_join(writer->thread, NULL);
    }
    writer->joinable = false;
    spool_close(TAKE(writer->spool));
}

int writer_finish(struct writer *writer, const struct buf *closing, struct session_totals *totals,
                  struct error *err)
{
    stop(writer, PHASE_FINISHING, closing);
    *totals = writer->totals;
    return writer->incomplete ? report(writer, err) : 0;
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    stop(writer, PHASE_ABANDONED, NULL);
    buf_free(&writer->frames);
    free(writer->database);
    free(writer);
}
