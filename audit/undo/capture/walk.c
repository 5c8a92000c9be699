#include "audit/undo/capture/walk.h"

#define PENDING_MAX (64u << 10)
#define OWNER_LISTS (S_IRUSR | S_IXUSR)

static enum preparation visit(struct copier *copier, const char *path, enum walk_kind kind,
                              const struct effort *effort)
{
    struct sighting seen = notes_touch(&copier->notes, path, LOOK_WALK);
    if (seen.zone == ZONE_UNSEEN) {
        error_fill(effort->err, errno, CANNOT_KEEP ": cannot note %s", path);
        return PREPARATION_FAILED;
    }
    if (kind == WALK_ENTRIES)
        return PREPARATION_READY;
    if (seen.file && seen.file->opaque)
        copier->notes.trees_strayed = true;
    else if (S_ISDIR(seen.node.mode) && (seen.noted_directory || kind == WALK_LEAVING))
        return walk_directory(copier, path, kind, effort);
    /* The file has other hard links that stay in the followed tree. A write under its new name would change
     * those too, so the step that moves it is recorded as having changed it. */
    if (kind == WALK_LEAVING && seen.file && seen.node.links > 1)
        notes_attribute(&copier->notes, path, &seen, effort->step, true);
    return kind == WALK_LEAVING ? copier_keep(copier, path, &seen, THREAT_LEAVE, effort) : PREPARATION_READY;
}

static enum preparation visit_entries(struct copier *copier, const char *path, struct place place,
                                      enum walk_kind kind, const struct effort *effort)
{
    AUTO_STRV struct strv names = {0};
    copier_unlock(copier);
    int cause = node_list(place, &names) < 0 && !errno_means_absent() ? errno : 0;
    copier_lock(copier);
    if (cause == EACCES)
        notes_add_unseen(&copier->notes, path);
    struct journal *journal = &copier->notes.journal;
    for (size_t i = 0; i < names.count && !cause; i++) {
        AUTO_FREE char *child = path_child(path, names.items[i]);
        if (visit(copier, child, kind, effort) == PREPARATION_FAILED)
            return PREPARATION_FAILED;
        copier_yield(copier);
        if (copier->closing)
            cause = ECANCELED;
        else if (journal->pending.length > PENDING_MAX && journal_flush(journal) < 0)
            cause = errno;
    }
    if (cause && cause != EACCES) {
        error_fill(effort->err, cause, CANNOT_KEEP ": cannot note the entries of %s", path);
        return PREPARATION_FAILED;
    }
    if (!cause || kind != WALK_ENTRIES)
        notes_complete(&copier->notes, path, kind != WALK_ENTRIES);
    return PREPARATION_READY;
}

enum preparation walk_directory(struct copier *copier, const char *path, enum walk_kind kind,
                                const struct effort *effort)
{
    if (!effort->may_block)
        return PREPARATION_SLOW;
    AUTO_PLACE struct place place = NO_PLACE;
    struct node node;
    if (place_open(path, &place) < 0 || node_read(place, &node) < 0) {
        if (errno_means_absent())
            return PREPARATION_READY;
        error_fill(effort->err, errno, CANNOT_KEEP ": cannot note the entries of %s", path);
        return PREPARATION_FAILED;
    }
    /* A directory can be moved by an owner who may not list it. Its mode is in the journal first. */
    bool opened = S_ISDIR(node.mode) && (node.mode & OWNER_LISTS) != OWNER_LISTS &&
                  !node_allows(place, R_OK | X_OK) && journal_flush(&copier->notes.journal) == 0 &&
                  node_set_mode(place, node.mode | OWNER_LISTS) == 0;
    enum preparation preparation = visit_entries(copier, path, place, kind, effort);
    if (opened && node_set_mode(place, node.mode) < 0 && !errno_means_absent()) {
        error_fill(effort->err, errno, "cannot give %s its mode back", path);
        return PREPARATION_FAILED;
    }
    return preparation;
}
