#include "audit/undo/capture/change.h"

#include "audit/undo/capture/walk.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

const char *change_removes(const struct change *change)
{
    if (change->operation == OP_DELETE || change->operation == OP_RMDIR)
        return change->target;
    return change->operation == OP_RENAME && !(change->facts & FACT_EXCHANGE) ? change->second : NULL;
}

/* Notes the path, and who is about to change it. */
static struct sighting touch(struct copier *copier, const struct change *change, const char *path,
                             enum look look)
{
    struct sighting seen = notes_touch(&copier->notes, path, look);
    bool deep = change->operation != OP_CHMOD && change->operation != OP_CHOWN;
    if (seen.zone == ZONE_UNSEEN)
        notes_add_unseen(&copier->notes, path);
    if (seen.zone != ZONE_OUTSIDE)
        notes_attribute(&copier->notes, path, &seen, change->step, deep);
    return seen;
}

/* A directory is getting very many new files, and each needs a note that says it was absent. This notes the
 * directory's old entries instead. It is then "complete": a name without a note is known to be new. */
static enum preparation relieve_crowding(struct copier *copier, uint32_t step, const struct effort *effort)
{
    if (!effort->may_block)
        return PREPARATION_SLOW;
    AUTO_FREE char *directory = TAKE(copier->notes.crowded);
    notes_attribute(&copier->notes, directory, &(struct sighting){0}, step, true);
    return walk_directory(copier, directory, WALK_ENTRIES, effort);
}

static enum preparation prepare_removal(struct copier *copier, const struct change *change,
                                        const struct effort *effort)
{
    const char *path = change_removes(change);
    struct sighting seen = notes_touch(&copier->notes, path, LOOK_FILE);
    if (seen.zone == ZONE_OUTSIDE && change->keep_outside)
        seen = notes_touch_outside(&copier->notes, path);
    if (seen.zone == ZONE_UNSEEN && effort->must_keep) {
        error_fill(effort->err, errno, CANNOT_KEEP);
        return PREPARATION_FAILED;
    }
    if (seen.zone == ZONE_UNSEEN)
        notes_add_unseen(&copier->notes, path);
    if (seen.zone != ZONE_OUTSIDE)
        notes_attribute(&copier->notes, path, &seen, change->step, true);
    /* A directory is about to replace the one at this name. The old one's entries are noted first, or the
     * files that arrive would later be taken for originals. */
    bool replaced = change->operation == OP_RENAME && change->facts & FACT_DIRECTORY;
    if (replaced && seen.noted_directory && notes_covers(&copier->notes, path)) {
        /* If the rename fails, the old directory stays, and counts as walked. A later move of it would not
         * look at its files again, so assume now that they may get other names. */
        copier->notes.files_strayed = true;
        enum preparation preparation = walk_directory(copier, path, WALK_TREE, effort);
        if (preparation != PREPARATION_READY)
            return preparation;
    }
    return copier_keep(copier, path, &seen, THREAT_REMOVE, effort);
}

/* The object at `from` is about to get the name `to`, or with NULL one that is not followed. */
static enum preparation prepare_object(struct copier *copier, const struct change *change, const char *from,
                                       const char *to, const struct effort *effort)
{
    struct notes *notes = &copier->notes;
    const struct effort lenient = {.may_block = effort->may_block, .step = change->step, .err = effort->err};
    struct sighting seen = touch(copier, change, from, LOOK_FILE);
    if (!seen.file && !S_ISDIR(seen.node.mode))
        return PREPARATION_READY;

    struct sighting destination = to ? touch(copier, change, to, LOOK_NAME) : (struct sighting){0};
    bool leaves = !to || destination.zone != ZONE_TRACKED || destination.noted_opaque;
    if (seen.file) {
        enum keeping kept = seen.file->state.kept;
        notes->files_strayed |= kept == KEPT_NOT;
        notes->trees_strayed |= seen.file->opaque != GAP_NONE;
        bool exposed = leaves || (!seen.file->opaque && change->contested);
        return exposed ? copier_keep(copier, from, &seen, THREAT_LEAVE, &lenient) : PREPARATION_READY;
    }
    if (change->operation != OP_RENAME)
        return PREPARATION_READY;
    notes->files_strayed |= seen.noted_directory;
    if ((leaves || change->contested) && notes->files_strayed && !change->walked)
        return walk_directory(copier, from, WALK_LEAVING, &lenient);
    return seen.noted_directory && !change->walked ? walk_directory(copier, from, WALK_TREE, &lenient)
                                                   : PREPARATION_READY;
}

/* The renamed directory may be a followed tree itself, or hold one. Changes under the new name are not
 * followed, so such a tree is kept as if it were being removed. */
static enum preparation prepare_new_name(struct copier *copier, const struct change *change, const char *from,
                                         const char *to, const struct effort *effort)
{
    const struct extent *extent = &copier->notes.extent;
    const char *root = extent_root_of(extent, from);
    if (change->operation != OP_RENAME || (root && !text_equal(root, from)))
        return prepare_object(copier, change, from, to, effort);
    enum preparation preparation = PREPARATION_READY;
    for (size_t i = 0; i <= extent->roots.count && preparation == PREPARATION_READY; i++) {
        root = i < extent->roots.count ? extent->roots.items[i] : extent->workspace;
        if (path_below(root, from) && root == extent_root_of(extent, root))
            preparation = prepare_object(copier, change, root, NULL, effort);
    }
    return preparation;
}

static enum preparation prepare_move(struct copier *copier, const struct change *change,
                                     const struct effort *effort)
{
    if (text_equal(change->target, change->second))
        return PREPARATION_READY;
    enum preparation preparation = prepare_new_name(copier, change, change->target, change->second, effort);
    if (preparation != PREPARATION_READY)
        return preparation;
    if (change->operation == OP_LINK) {
        touch(copier, change, change->second, LOOK_NAME);
        return PREPARATION_READY;
    }
    if (change->facts & FACT_EXCHANGE)
        return prepare_new_name(copier, change, change->second, change->target, effort);
    return prepare_removal(copier, change, effort);
}

enum preparation change_prepare(struct copier *copier, const struct change *change,
                                const struct effort *effort)
{
    enum preparation relief =
        copier->notes.crowded ? relieve_crowding(copier, change->step, effort) : PREPARATION_READY;
    if (relief != PREPARATION_READY)
        return relief;
    switch (change->operation) {
    case OP_WRITE:
    case OP_CREATE: {
        struct sighting seen = touch(copier, change, change->target, LOOK_FILE);
        bool is_file = S_ISREG(seen.node.mode);
        return is_file ? copier_keep(copier, change->target, &seen, THREAT_ALTER, effort) : PREPARATION_READY;
    }
    case OP_DELETE:
    case OP_RMDIR:
        return prepare_removal(copier, change, effort);
    case OP_RENAME:
    case OP_LINK:
        return prepare_move(copier, change, effort);
    case OP_CHMOD: {
        bool xattr = change->facts & FACT_XATTR;
        struct sighting seen = touch(copier, change, change->target, xattr ? LOOK_FILE : LOOK_NAME);
        if (xattr && seen.zone == ZONE_TRACKED)
            notes_keep_xattrs(&copier->notes, change->target, &seen);
        return PREPARATION_READY;
    }
    default:
        touch(copier, change, change->target, LOOK_NAME);
        return PREPARATION_READY;
    }
}
