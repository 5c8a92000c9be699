/* A thread that rounds off each burst of changes, when a step ends or nothing has happened for a moment. It
 * notes that the changes are over and what they left, so that the user's next edit is not taken for one of
 * them. Then it syncs the store. */
#include "audit/undo/capture/keeper_private.h"
#include "audit/undo/capture/writers.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/thread.h"

#define QUIET_NS (100 * NS_PER_MS)

static void list_keys(const struct map *map, struct strv *out)
{
    for (struct map_entry *entry = NULL; (entry = map_next(map, entry));)
        strv_add(out, entry->key);
}

static void add_ends(struct journal *journal, const struct strv *paths, bool final)
{
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_PLACE struct place place = NO_PLACE;
        struct node node;
        /* After `rm -r` most paths are gone, which this cheap look finds out. It may follow a symlink on the
         * way, so journal_add_end() looks again, safely, at what is still there. */
        if (place_open_resolved(paths->items[i], &place) == 0 && node_read(place, &node) == 0 && node.mode)
            journal_add_end(journal, paths->items[i], final);
    }
}

/* Looks at the disk without the lock, and drops what it found if anything has changed meanwhile. */
static void settle(struct keeper *keeper)
{
    struct notes *notes = &keeper->copier.notes;
    AUTO_STRV struct strv open = {0};
    AUTO_STRV struct strv paths = {0};
    struct journal ends = {.fd = -1};
    uint64_t activity = keeper->settler.activity;
    bool may_be_open = keeper->may_be_open, may_be_mapped = keeper->may_be_mapped;
    if (keeper->changing.count + keeper->emptied.count + keeper->preparing > 0)
        return;
    list_keys(&notes->unsealed, &paths);
    copier_unlock(&keeper->copier);
    bool known = !may_be_open || writers_find(&keeper->options, may_be_mapped, &open);
    int64_t time_ns = clock_wall_ns();
    add_ends(&ends, &paths, false);
    copier_lock(&keeper->copier);
    if (known && activity == keeper->settler.activity && keeper_settle(keeper, time_ns, &open)) {
        buf_add(&notes->journal.pending, buf_str(&ends.pending), ends.pending.length);
        map_free(&notes->unsealed, NULL);
        /* The disk is full. The store is good without these records, and no change should fail for them. */
        if (journal_flush(&notes->journal) < 0)
            buf_truncate(&notes->journal.pending, notes->journal.pending.length - ends.pending.length);
    }
    journal_close(&ends);
}

/* Contents first, so that the journal never speaks of what is not on the disk. */
static void sync_store(struct keeper *keeper)
{
    struct shelves *shelves = &keeper->copier.shelves;
    AUTO_STRV struct strv names = shelves_take_unsynced(shelves);
    int objects = shelves->objects;
    copier_unlock(&keeper->copier);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_CLOSE int fd = openat(objects, names.items[i], O_RDONLY | O_CLOEXEC);
        if (fd >= 0)
            fsync(fd);
    }
    fdatasync(keeper->copier.notes.journal.fd);
    fsync(shelves->folder);
    copier_lock(&keeper->copier);
}

static void *keep_settling(void *argument)
{
    struct keeper *keeper = argument;
    struct settler *settler = &keeper->settler;
    copier_lock(&keeper->copier);
    while (!keeper->copier.closing) {
        uint64_t activity = settler->activity;
        int64_t due_ns = clock_wall_ns() + QUIET_NS;
        const struct timespec deadline = {due_ns / NS_PER_SECOND, due_ns % NS_PER_SECOND};
        if (!settler->due) {
            pthread_cond_wait(&settler->wake, &keeper->copier.lock);
        } else if (settler->urgent ||
                   (pthread_cond_timedwait(&settler->wake, &keeper->copier.lock, &deadline) == ETIMEDOUT &&
                    activity == settler->activity)) {
            settler->due = settler->urgent = false;
            settle(keeper);
            settler->due |= activity != settler->activity;
            sync_store(keeper);
        }
    }
    copier_unlock(&keeper->copier);
    return NULL;
}

int settler_start(struct keeper *keeper, struct error *err)
{
    keeper->settler.running = thread_start(&keeper->settler.thread, keep_settling, keeper, err) == 0;
    return keeper->settler.running ? 0 : -1;
}

void settler_note_activity(struct keeper *keeper)
{
    keeper->settler.activity++;
    if (!keeper->settler.due)
        pthread_cond_signal(&keeper->settler.wake);
    keeper->settler.due = true;
}

void keeper_end_step(struct keeper *keeper)
{
    copier_lock(&keeper->copier);
    /* With a file open, the step may have written to it until now. */
    keeper->settler.due |= keeper->may_be_open;
    keeper->settler.urgent = keeper->settler.due;
    if (keeper->settler.due)
        pthread_cond_signal(&keeper->settler.wake);
    copier_unlock(&keeper->copier);
}

void settler_end(struct keeper *keeper)
{
    struct notes *notes = &keeper->copier.notes;
    AUTO_STRV struct strv paths = {0};
    if (!keeper->settler.running)
        return;
    copier_lock(&keeper->copier);
    pthread_cond_signal(&keeper->settler.wake);
    copier_unlock(&keeper->copier);
    pthread_join(keeper->settler.thread, NULL);

    copier_lock(&keeper->copier);
    notes_settle(notes, clock_wall_ns(), &paths);
    notes_unseal_all(notes);
    /* A journal without these records is still good. */
    (void)!journal_flush(&notes->journal);
    list_keys(&notes->unsealed, &paths);
    add_ends(&notes->journal, &paths, true);
    (void)!journal_flush(&notes->journal);
    sync_store(keeper);
    copier_unlock(&keeper->copier);
}
