/* Where one segment of the journal ends and the next begins: at a step's start, and after an `undo`. */
#include "audit/undo/capture/keeper_private.h"
#include "audit/undo/capture/writers.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"

#include <sys/file.h>

bool keeper_undo_is_over(struct keeper *keeper)
{
    const uint32_t *count = &keeper->copier.notes.journal.header->undo_count;
    int folder = keeper->copier.shelves.folder;
    if (__atomic_load_n(count, __ATOMIC_ACQUIRE) == keeper->undo_count)
        return true;
    if (keeper->preparing > 0 || (flock(folder, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK))
        return false;
    /* The files are no longer those that the notes describe. */
    keeper->undo_count = *count;
    keeper->segment_due = true;
    keeper_forget_jobs(keeper);
    flock(folder, LOCK_UN);
    return true;
}

/* A segment cannot end while a job is using its notes, or while an rmdir still has to add its result to them.
 * Until then new changes join the old segment, and each is still attributed to its own step. */
void keeper_renew_segment(struct keeper *keeper)
{
    if (!keeper->segment_due || keeper->preparing > 0 || keeper->emptied.count > 0)
        return;
    keeper->segment_due = false;
    keeper_forget_jobs(keeper);
    notes_begin_segment(&keeper->copier.notes, keeper->step);
    shelves_retire(&keeper->copier.shelves);
}

/* A log that the session's output was sent to is open too, and is none of the session's changes. */
static bool is_followed(const struct notes *notes, const char *path)
{
    size_t bulk = extent_bulk_length(&notes->extent, path, false);
    bool rebuildable = bulk > 0 && strncmp(path + bulk - strlen(".git"), ".git", strlen(".git")) != 0;
    return notes_covers(notes, path) && notes_know(notes, path) && !rebuildable;
}

bool keeper_settle(struct keeper *keeper, int64_t time_ns, struct strv *open)
{
    struct notes *notes = &keeper->copier.notes;
    AUTO_STRV struct strv found = *open;
    *open = (struct strv){0};
    for (struct map_entry *entry = NULL; (entry = map_next(&keeper->opening, entry));)
        strv_add(&found, entry->key);
    for (size_t i = 0; i < found.count; i++)
        if (is_followed(notes, found.items[i]))
            strv_add_unique(open, found.items[i]);
    keeper->may_be_open = open->count > 0;
    keeper->may_be_mapped &= keeper->may_be_open;
    if (keeper->changing.count + keeper->emptied.count > 0)
        return false;
    notes_settle(notes, time_ns, open);
    return true;
}

/* The file is still open for writing from an earlier step. write() never stops, so this is the last chance to
 * keep it. A later write could be this step's or the opener's, so both are recorded as its authors. */
static void carry_over(struct keeper *keeper, const char *path)
{
    struct notes *notes = &keeper->copier.notes;
    struct error ignored;
    struct sighting seen = notes_touch(notes, path, LOOK_ALWAYS);
    if (seen.zone != ZONE_TRACKED)
        return;
    notes_attribute(notes, path, &seen, ACTOR_OPEN, true);
    notes_attribute(notes, path, &seen, keeper->step, true);
    if (copier_keep(&keeper->copier, path, &seen, THREAT_OPEN, &(struct effort){.err = &ignored}) ==
        PREPARATION_FAILED)
        notes_add_unseen(notes, path);
}

void keeper_begin_step(struct keeper *keeper, uint32_t step)
{
    AUTO_STRV struct strv open = {0};
    copier_lock(&keeper->copier);
    keeper->step = step;
    keeper->segment_due = true;
    keeper->settler.activity++;
    if (!keeper->may_be_open || writers_find(&keeper->options, keeper->may_be_mapped, &open))
        keeper_settle(keeper, clock_wall_ns(), &open);
    else
        strv_free(&open);
    if (open.count > 0 && keeper_undo_is_over(keeper)) {
        keeper_renew_segment(keeper);
        for (size_t i = 0; i < open.count; i++)
            carry_over(keeper, open.items[i]);
        settler_note_activity(keeper);
    }
    /* After a failure the records stay pending, and the next change reports it. */
    (void)!journal_flush(&keeper->copier.notes.journal);
    copier_unlock(&keeper->copier);
}
