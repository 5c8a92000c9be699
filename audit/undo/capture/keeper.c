#include "audit/undo/capture/keeper.h"

#include "audit/read/request.h"
#include "audit/undo/capture/change.h"
#include "audit/undo/capture/lease.h"
#include "audit/undo/capture/seal.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"
#include "policy/util/thread.h"

#include <stddef.h>
#include <sys/file.h>
#include <sys/random.h>

/* After kill -9, changes made within this time still count as the session's. */
#define LEASE_NS (150 * NS_PER_MS)
#define MADE_OUTSIDE_MAX 50000

struct keeper {
    struct copier copier;
    struct lease lease;
    void (*resume)(void *context, uint64_t ticket);
    void *context;

    struct map opening;      /* path -> how many opens for writing are in flight */
    struct map made_outside; /* paths outside the workspace that the session created */
    struct map finished;     /* a change's key -> its job, until the change is offered again */
    unsigned jobs;
};

/* Slow preparation for one change, on a thread of its own. */
struct job {
    struct keeper *keeper;
    struct change change; /* its paths lie in `key` */
    struct buf key;
    uint64_t ticket;
    bool must_keep, failed;
    struct error err;
};

static void job_free(void *pointer)
{
    struct job *job = pointer;
    if (job)
        buf_free(&job->key);
    free(job);
}

static void add_key(struct buf *key, const struct change *change)
{
    buf_add(key, change->target, strlen(change->target) + 1);
    buf_add_str(key, change->second);
}

static void *job_run(void *argument)
{
    struct job *job = argument;
    struct keeper *keeper = job->keeper;
    struct copier *copier = &keeper->copier;
    const struct effort effort = {.may_block = true, .must_keep = job->must_keep, .err = &job->err};
    uint64_t ticket = job->ticket;

    copier_lock(copier);
    job->failed = change_prepare(copier, &job->change, &effort) == PREPARATION_FAILED;
    struct map_entry *entry = map_entry(&keeper->finished, job->key.data, job->key.length);
    job_free(entry->value);
    entry->value = job;
    copier_unlock(copier);

    keeper->resume(keeper->context, ticket);

    copier_lock(copier);
    keeper->jobs--;
    pthread_cond_broadcast(&copier->changed);
    copier_unlock(copier);
    return NULL;
}

static int job_start(struct keeper *keeper, const struct change *change, bool must_keep, uint64_t ticket,
                     struct error *err)
{
    struct job *job = xmalloc(sizeof *job);
    *job = (struct job){.keeper = keeper, .change = *change, .ticket = ticket, .must_keep = must_keep};
    add_key(&job->key, change);
    job->change.target = job->key.data;
    job->change.second = job->key.data + strlen(change->target) + 1;
    pthread_t thread;
    if (thread_start(&thread, job_run, job, err) < 0) {
        job_free(job);
        return error_prefix(err, CANNOT_KEEP);
    }
    pthread_detach(thread);
    keeper->jobs++;
    return 0;
}

/* Takes over what a job found out about this change. */
static int collect_job(struct keeper *keeper, struct change *change, struct error *err)
{
    if (keeper->finished.count == 0)
        return 0;
    AUTO_BUF struct buf key = {0};
    add_key(&key, change);
    struct job *job = map_remove(&keeper->finished, key.data, key.length);
    if (!job)
        return 0;
    bool failed = job->failed;
    change->walked = job->change.contested || !change->contested;
    *err = job->err;
    job_free(job);
    return failed ? -1 : 0;
}

static bool opens_for_writing(const struct change *change)
{
    return change->operation == OP_WRITE || change->operation == OP_CREATE;
}

static void count_opening(struct keeper *keeper, const char *path, intptr_t amount)
{
    struct map_entry *entry = map_entry_str(&keeper->opening, path);
    intptr_t count = (intptr_t)entry->value + amount;
    entry->value = (void *)count;
    if (count <= 0)
        map_remove(&keeper->opening, path, strlen(path));
}

static bool is_contested(const struct keeper *keeper, const struct change *change)
{
    for (struct map_entry *open = NULL;
         keeper->opening.count > 0 && (open = map_next(&keeper->opening, open));)
        if (path_below(open->key, change->second) ||
            (change->facts & FACT_EXCHANGE && path_below(open->key, change->target)))
            return true;
    return false;
}

/* False for a call that cannot change what undo restores. */
static bool describe(const struct event *event, struct change *change)
{
    const struct request *request = &event->request;
    enum operation operation = request->operation;
    if (operation == OP_CREATE && request->facts & FACT_SPECIAL)
        operation = OP_MKNOD; /* the bind of a unix socket */
    bool moves = operation == OP_RENAME || operation == OP_LINK;
    *change = (struct change){.operation = operation,
                              .facts = request->facts,
                              .target = request->target,
                              .second = moves && request->second ? request->second : ""};
    if (request->facts & (FACT_CARRIED | FACT_REPEAT) || (moves ? change->second : change->target)[0] != '/')
        return false;
    if (opens_for_writing(change))
        return !(request->facts & (FACT_SPECIAL | FACT_UNNAMED));
    if (operation == OP_MKDIR || operation == OP_MKNOD || operation == OP_SYMLINK)
        return request->facts & FACT_MISSING || request->operation == OP_CREATE;
    return !request_only_reads(request);
}

/* Whether the change removes something outside the workspace that the session itself made. */
static bool follow_outside(struct keeper *keeper, const struct change *change)
{
    const char *removed = change_removes(change);
    if (removed)
        return map_remove(&keeper->made_outside, removed, strlen(removed));
    if (change->facts & FACT_MISSING && keeper->made_outside.count < MADE_OUTSIDE_MAX &&
        !notes_covers(&keeper->copier.notes, change->target))
        map_entry_str(&keeper->made_outside, change->target)->value = keeper;
    return false;
}

/* Writes the pending records. A session that changes nothing never needs the lease's thread. */
static int commit(struct keeper *keeper, struct error *err)
{
    struct journal *journal = &keeper->copier.notes.journal;
    if (journal_flush(journal) < 0)
        return error_set(err, errno, "cannot write the undo journal");
    if (keeper->lease.running)
        lease_renew(&keeper->lease);
    else if (keeper->copier.notes.paths.count > 0)
        return lease_start(&keeper->lease, journal->fd, offsetof(struct journal_header, session.until_ns),
                           LEASE_NS, err);
    return 0;
}

static enum keeper_answer offer(struct keeper *keeper, struct change *change, bool must_keep, uint64_t ticket,
                                struct error *why)
{
    if (collect_job(keeper, change, why) < 0)
        return KEEPER_REFUSE;
    const struct effort effort = {.must_keep = must_keep, .err = why};
    enum preparation preparation = change_prepare(&keeper->copier, change, &effort);
    if (preparation == PREPARATION_SLOW)
        return job_start(keeper, change, must_keep, ticket, why) < 0 ? KEEPER_REFUSE : KEEPER_WAIT;
    if (preparation == PREPARATION_FAILED)
        return KEEPER_REFUSE;
    if (commit(keeper, why) == 0)
        return KEEPER_PROCEED;
    if (change_removes(change))
        copier_cancel_removal(&keeper->copier, change_removes(change));
    return KEEPER_BROKEN;
}

static bool concerns_store(const struct keeper *keeper, const struct change *change)
{
    const struct notes *notes = &keeper->copier.notes;
    return change->keep_outside || notes_covers(notes, change->target) ||
           (change->second[0] &&
            (notes_covers(notes, change->second) || path_below(notes->workspace, change->target) ||
             path_below(notes->workspace, change->second)));
}

enum keeper_answer keeper_before(struct keeper *keeper, const struct event *event, uint64_t ticket,
                                 struct error *why)
{
    struct change change;
    if (!describe(event, &change))
        return KEEPER_PROCEED;
    bool soft = event->verdict.decision == DECISION_SOFT_DELETE && change_removes(&change);
    change.keep_outside = !follow_outside(keeper, &change) && soft;
    if (!concerns_store(keeper, &change))
        return KEEPER_PROCEED;
    /* That open would reach the moved file, which was not the one kept for it. */
    change.contested = change.second[0] && is_contested(keeper, &change);

    copier_lock(&keeper->copier);
    enum keeper_answer answer = offer(keeper, &change, soft && event->enforced, ticket, why);
    /* Under --audit-only nothing is refused, so what could not be kept is a gap. */
    if (answer == KEEPER_REFUSE && !event->enforced) {
        notes_add_unseen(&keeper->copier.notes, change_removes(&change) ?: change.target);
        answer = commit(keeper, why) == 0 ? KEEPER_PROCEED : KEEPER_BROKEN;
    }
    copier_unlock(&keeper->copier);
    if (answer == KEEPER_PROCEED && opens_for_writing(&change))
        count_opening(keeper, change.target, 1);
    return answer;
}

void keeper_after(struct keeper *keeper, const struct event *event, int code)
{
    struct change change;
    if (!describe(event, &change))
        return;
    if (opens_for_writing(&change) && keeper->opening.count > 0)
        count_opening(keeper, change.target, -1);
    const char *removed = change_removes(&change);
    if (!removed || (code == 0 && change.operation != OP_RMDIR))
        return;

    struct node node;
    copier_lock(&keeper->copier);
    if (code != 0)
        copier_cancel_removal(&keeper->copier, removed);
    /* Only an empty directory can go, so each of its entries went before it, with a note. */
    if (change.operation == OP_RMDIR && (code == 0 || (node_read_path(removed, &node) == 0 && !node.mode)))
        notes_complete(&keeper->copier.notes, removed, true);
    copier_unlock(&keeper->copier);
}

static int create_store(struct copier *copier, const char *folder)
{
    struct notes *notes = &copier->notes;
    struct journal_header header = {.magic = JOURNAL_MAGIC};
    struct stat root;
    if (mkdir(folder, 0700) < 0 || (copier->folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
        return -1;
    notes->journal.fd = openat(copier->folder, "journal", O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (notes->journal.fd < 0 || flock(notes->journal.fd, LOCK_EX) < 0 || stat(notes->workspace, &root) < 0 ||
        getrandom(&header.token, sizeof header.token, 0) < 0)
        return -1;
    header.device = root.st_dev;
    header.session.from_ns = header.session.until_ns = clock_wall_ns();
    buf_add(&notes->journal.pending, &header, sizeof header);
    journal_add_text(&notes->journal, RECORD_WORKSPACE, notes->workspace);
    for (size_t i = 0; i < notes->rebuildable.count; i++)
        journal_add_text(&notes->journal, RECORD_REBUILDABLE, notes->rebuildable.items[i]);
    return journal_flush(&notes->journal);
}

int keeper_new(const struct keeper_options *options, struct keeper **out, struct error *err)
{
    struct keeper *keeper = xmalloc(sizeof *keeper);
    *keeper = (struct keeper){
        .copier = {.notes = {.journal.fd = -1, .workspace = xstrdup(options->workspace)},
                   .folder = -1,
                   .objects = -1,
                   .cap = options->cap,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER},
        .resume = options->resume,
        .context = options->context,
    };
    for (size_t i = 0; i < options->rebuildable->count; i++)
        strv_add(&keeper->copier.notes.rebuildable, options->rebuildable->items[i]);
    AUTO_FREE char *folder = path_child(options->session_dir, UNDO_FOLDER);
    if (create_store(&keeper->copier, folder) < 0) {
        error_fill(err, errno, "cannot make the undo store %s", folder);
        keeper_close(keeper);
        return -1;
    }
    *out = keeper;
    return 0;
}

void keeper_close(struct keeper *keeper)
{
    if (!keeper)
        return;
    struct copier *copier = &keeper->copier;
    copier->closing = true;
    copier_lock(copier);
    while (keeper->jobs > 0)
        pthread_cond_wait(&copier->changed, &copier->lock);
    copier_unlock(copier);

    /* What is still pending belongs to changes that never ran, so a failure here loses nothing. */
    if (keeper->lease.running) {
        (void)!journal_flush(&copier->notes.journal);
        lease_end(&keeper->lease);
        journal_seal(copier->notes.journal.fd);
    }
    map_free(&keeper->opening, NULL);
    map_free(&keeper->made_outside, NULL);
    map_free(&keeper->finished, job_free);
    close_fd(&copier->objects);
    close_fd(&copier->folder);
    notes_free(&copier->notes);
    free(keeper);
}
