#include "audit/read/request.h"
#include "audit/undo/capture/change.h"
#include "audit/undo/capture/keeper_private.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"
#include "policy/util/thread.h"

#include <stddef.h>
#include <sys/file.h>

/* After kill -9, changes made within this time still count as the session's. */
#define LEASE_NS (150 * NS_PER_MS)
#define UNDO_POLL_NS (10 * NS_PER_MS)
#define MADE_OUTSIDE_MAX 50000

/* Slow preparation for one change, on a thread of its own. */
struct job {
    struct keeper *keeper;
    struct change change; /* its paths lie in `key` */
    struct buf key;
    uint64_t ticket;
    bool awaits_undo; /* it prepares nothing */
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

void keeper_forget_jobs(struct keeper *keeper)
{
    map_free(&keeper->finished, job_free);
}

static void await_undo(struct keeper *keeper)
{
    while (!keeper_undo_is_over(keeper) && !keeper->copier.closing) {
        copier_unlock(&keeper->copier);
        nanosleep(&(struct timespec){.tv_nsec = UNDO_POLL_NS}, NULL);
        copier_lock(&keeper->copier);
    }
}

static void *job_run(void *argument)
{
    struct job *job = argument;
    struct keeper *keeper = job->keeper;
    struct copier *copier = &keeper->copier;
    const struct effort effort = {.may_block = true, .must_keep = job->must_keep, .err = &job->err};
    uint64_t ticket = job->ticket;

    copier_lock(copier);
    if (job->awaits_undo) {
        await_undo(keeper);
        job_free(job);
    } else {
        job->failed = change_prepare(copier, &job->change, &effort) == PREPARATION_FAILED;
        struct map_entry *entry = map_entry(&keeper->finished, job->key.data, job->key.length);
        job_free(entry->value);
        entry->value = job;
        keeper->preparing--;
    }
    copier_unlock(copier);

    keeper->options.resume(keeper->options.context, ticket);

    copier_lock(copier);
    keeper->jobs--;
    pthread_cond_broadcast(&copier->changed);
    copier_unlock(copier);
    return NULL;
}

static enum keeper_answer job_start(struct keeper *keeper, struct job wanted, struct error *err)
{
    const struct change *change = &wanted.change;
    struct job *job = xmalloc(sizeof *job);
    *job = wanted;
    add_key(&job->key, change);
    job->change.target = job->key.data;
    job->change.second = job->key.data + strlen(change->target) + 1;
    pthread_t thread;
    if (thread_start(&thread, job_run, job, err) < 0) {
        job_free(job);
        error_add_context(err, CANNOT_KEEP);
        return KEEPER_REFUSE;
    }
    pthread_detach(thread);
    keeper->jobs++;
    keeper->preparing += !wanted.awaits_undo;
    return KEEPER_WAIT;
}

/* The job that has prepared this change in an earlier attempt, or NULL. */
static const struct job *find_job(const struct keeper *keeper, const struct change *change)
{
    AUTO_BUF struct buf key = {0};
    if (keeper->finished.count == 0)
        return NULL;
    add_key(&key, change);
    return map_get(&keeper->finished, key.data, key.length);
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

static struct map *in_flight_like(struct keeper *keeper, const struct change *change)
{
    if (opens_for_writing(change))
        return &keeper->opening;
    return change->operation == OP_RMDIR ? &keeper->emptied : &keeper->changing;
}

static void count_in_flight(struct keeper *keeper, const struct change *change, intptr_t amount)
{
    struct map *paths = in_flight_like(keeper, change);
    struct map_entry *entry = map_entry_str(paths, change->target);
    intptr_t count = (intptr_t)entry->value + amount;
    entry->value = (void *)count;
    if (count <= 0)
        map_remove(paths, change->target, strlen(change->target));
    if (count >= 0)
        settler_note_activity(keeper);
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

/* Writes the pending records. A session that changes nothing never needs the two threads. */
static int commit(struct keeper *keeper, struct error *err)
{
    struct journal *journal = &keeper->copier.notes.journal;
    if (journal_flush(journal) < 0)
        return error_set(err, errno, "cannot write the undo journal");
    if (keeper->lease.running) {
        lease_renew(&keeper->lease);
    } else if (keeper->copier.notes.first.count > 0) {
        size_t offset = offsetof(struct journal_header, session.until_ns);
        return lease_start(&keeper->lease, journal->fd, offset, LEASE_NS, err) < 0
                   ? -1
                   : settler_start(keeper, err);
    }
    return 0;
}

static enum keeper_answer offer(struct keeper *keeper, struct change *change, bool must_keep, uint64_t ticket,
                                struct error *why)
{
    struct job job = {.keeper = keeper, .change = *change, .ticket = ticket, .must_keep = must_keep};
    job.awaits_undo = !keeper_undo_is_over(keeper);
    if (job.awaits_undo)
        return job_start(keeper, job, why);
    /* The next attempt can come so late that a new step has begun. A new segment would need the job done
     * again, and so on for ever. The change therefore stays with the step in which it was prepared. */
    const struct job *earlier = find_job(keeper, change);
    if (earlier)
        change->step = earlier->change.step;
    else
        keeper_renew_segment(keeper);
    if (collect_job(keeper, change, why) < 0)
        return KEEPER_REFUSE;
    job.change = *change;
    const struct effort effort = {.must_keep = must_keep, .err = why};
    enum preparation preparation = change_prepare(&keeper->copier, change, &effort);
    if (preparation == PREPARATION_SLOW)
        return job_start(keeper, job, why);
    if (preparation == PREPARATION_FAILED)
        return KEEPER_REFUSE;
    if (commit(keeper, why) == 0)
        return KEEPER_PROCEED;
    if (change_removes(change))
        copier_cancel_removal(&keeper->copier, change_removes(change));
    return KEEPER_BROKEN;
}

static bool holds_a_root(const struct extent *extent, const char *path)
{
    for (size_t i = 0; i < extent->roots.count; i++)
        if (path_below(extent->roots.items[i], path))
            return true;
    return path_below(extent->workspace, path);
}

static bool concerns_store(const struct keeper *keeper, const struct change *change)
{
    const struct notes *notes = &keeper->copier.notes;
    return change->keep_outside || notes_covers(notes, change->target) ||
           (change->second[0] &&
            (notes_covers(notes, change->second) || holds_a_root(&notes->extent, change->target) ||
             holds_a_root(&notes->extent, change->second)));
}

enum keeper_answer keeper_before(struct keeper *keeper, const struct event *event, uint64_t ticket,
                                 struct error *why)
{
    struct change change;
    if (!describe(event, &change))
        return KEEPER_PROCEED;
    bool soft = event->verdict.decision == DECISION_SOFT_DELETE && change_removes(&change);
    copier_lock(&keeper->copier);
    change.keep_outside = !follow_outside(keeper, &change) && soft;
    bool concerned = concerns_store(keeper, &change);
    copier_unlock(&keeper->copier);
    if (!concerned)
        return KEEPER_PROCEED;
    change.step = keeper->options.step_of(keeper->options.context, event);

    copier_lock(&keeper->copier);
    /* An open of the new name was judged earlier and has not run yet. After this rename it would write to the
     * moved file, of which we have no copy. */
    change.contested = change.second[0] && is_contested(keeper, &change);
    enum keeper_answer answer = offer(keeper, &change, soft && event->enforced, ticket, why);
    /* Under --audit-only nothing is refused, so what could not be kept is a gap. */
    if (answer == KEEPER_REFUSE && !event->enforced) {
        notes_add_unseen(&keeper->copier.notes, change_removes(&change) ?: change.target);
        answer = commit(keeper, why) == 0 ? KEEPER_PROCEED : KEEPER_BROKEN;
    }
    if (answer == KEEPER_PROCEED) {
        count_in_flight(keeper, &change, 1);
        keeper->may_be_open |= opens_for_writing(&change);
        keeper->may_be_mapped |= opens_for_writing(&change) && change.facts & FACT_ALSO_READS;
    }
    copier_unlock(&keeper->copier);
    return answer;
}

void keeper_after(struct keeper *keeper, const struct event *event, int code)
{
    struct change change;
    /* Only this thread writes these maps. */
    if (!describe(event, &change) || !map_get_str(in_flight_like(keeper, &change), change.target))
        return;
    const char *removed = change_removes(&change);
    struct node node;
    copier_lock(&keeper->copier);
    count_in_flight(keeper, &change, -1);
    if (removed && code != 0)
        copier_cancel_removal(&keeper->copier, removed);
    /* The directory is gone, so it was empty: each of its entries was removed earlier, and got a note
     * then. */
    if (change.operation == OP_RMDIR && (code == 0 || (node_read_path(removed, &node) == 0 && !node.mode)))
        notes_complete(&keeper->copier.notes, removed, true);
    copier_unlock(&keeper->copier);
}

int keeper_follow(struct keeper *keeper, const char *root, struct error *err)
{
    struct notes *notes = &keeper->copier.notes;
    copier_lock(&keeper->copier);
    if (!extent_root_of(&notes->extent, root)) {
        strv_add(&notes->extent.roots, root);
        journal_add_text(&notes->journal, RECORD_ROOT, root);
    }
    int result = commit(keeper, err);
    copier_unlock(&keeper->copier);
    return result;
}

void keeper_spare(struct keeper *keeper, const char *tree)
{
    copier_lock(&keeper->copier);
    strv_add_unique(&keeper->copier.notes.spared, tree);
    copier_unlock(&keeper->copier);
}

static int create_store(struct copier *copier)
{
    struct notes *notes = &copier->notes;
    struct shelves *shelves = &copier->shelves;
    struct stat root;
    if (mkdir(shelves->path, 0700) < 0 ||
        (shelves->folder = open(shelves->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        stat(notes->extent.workspace, &root) < 0 ||
        journal_create(&notes->journal, shelves->folder, "journal", root.st_dev) < 0 ||
        flock(notes->journal.fd, LOCK_EX) < 0)
        return -1;
    journal_add_text(&notes->journal, RECORD_WORKSPACE, notes->extent.workspace);
    for (size_t i = 0; i < notes->extent.rebuildable.count; i++)
        journal_add_text(&notes->journal, RECORD_REBUILDABLE, notes->extent.rebuildable.items[i]);
    return journal_flush(&notes->journal);
}

int keeper_new(const struct keeper_options *options, struct keeper **out, struct error *err)
{
    struct keeper *keeper = xmalloc(sizeof *keeper);
    *keeper = (struct keeper){
        .options = *options,
        .copier = {.notes = {.journal.fd = -1, .extent.workspace = xstrdup(options->workspace)},
                   .shelves = shelves_new(path_child(options->session_dir, UNDO_FOLDER), options->cap),
                   .unkept = options->unkept,
                   .context = options->context,
                   .lock = PTHREAD_MUTEX_INITIALIZER,
                   .changed = PTHREAD_COND_INITIALIZER},
        .settler.wake = PTHREAD_COND_INITIALIZER,
    };
    for (size_t i = 0; i < options->rebuildable->count; i++)
        strv_add(&keeper->copier.notes.extent.rebuildable, options->rebuildable->items[i]);
    if (create_store(&keeper->copier) < 0) {
        error_fill(err, errno, "cannot make the undo store %s", keeper->copier.shelves.path);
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

    lease_end(&keeper->lease);
    settler_end(keeper);
    map_free(&keeper->opening, NULL);
    map_free(&keeper->emptied, NULL);
    map_free(&keeper->changing, NULL);
    map_free(&keeper->made_outside, NULL);
    keeper_forget_jobs(keeper);
    shelves_free(&copier->shelves);
    notes_free(&copier->notes);
    free(keeper);
}
