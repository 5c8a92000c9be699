/* What the selected steps themselves did to each path, and whether others have changed it too.
 *
 * Step 2 edits a file, and step 5 edits it again. The plan's `was` is the file before step 2, and the `was`
 * of its `afterwards` is the file before step 5. The two give step 2's change. `undo` may take that back only
 * if the second is what is there now, as it is once step 5 has been undone. */
#include "audit/undo/restore/plan.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

static struct contents text_contents(const char *text)
{
    return (struct contents){.fd = -1, .bytes = text ?: "", .size = text ? strlen(text) : 0};
}

int entry_open_was(const struct undo_plan *plan, const struct entry *entry, struct contents *out)
{
    *out = text_contents(entry->was_link);
    return S_ISREG(entry->was.mode) ? original_open(plan, entry->original, out) : 0;
}

int entry_open_end(const struct undo_plan *plan, const struct entry *entry, struct contents *out)
{
    if (entry->after)
        return entry_open_was(plan->afterwards, entry->after, out);
    *out = text_contents(entry->now_link);
    return S_ISREG(entry->now.mode) ? contents_open_path(entry->path, &entry->now, out) : 0;
}

static bool has_gap(const struct entry *entry)
{
    return entry->original && entry->original->gap;
}

static bool is_same_file(const struct undo_plan *plan, const struct entry *entry)
{
    const struct node *was = &entry->original->file->node;
    const struct node *end = entry->after->original ? &entry->after->original->file->node : entry_end(entry);
    bool same_inode = identity_equal(was->identity, end->identity);
    if (entry->original->file->opaque)
        return same_inode;
    if (has_gap(entry) || has_gap(entry->after))
        return same_inode && was->size == end->size && time_equal(was->mtime, end->mtime);
    AUTO_CONTENTS struct contents before = NO_CONTENTS;
    AUTO_CONTENTS struct contents after = NO_CONTENTS;
    return (same_inode || was->links + end->links == 2) && entry_open_was(plan, entry, &before) == 0 &&
           entry_open_end(plan, entry, &after) == 0 && contents_equal(&before, &after);
}

static bool xattrs_changed(const struct entry *entry)
{
    struct xattrs was = entry->was_xattrs, end = entry->after->was_xattrs;
    if (!was.bytes || !end.bytes)
        return entry->xattrs_differ;
    return was.size != end.size || memcmp(was.bytes, end.bytes, was.size) != 0;
}

/* For an entry that has an `after`. */
static enum action find_change(const struct undo_plan *plan, const struct entry *entry)
{
    const struct node *was = &entry->was, *end = entry_end(entry);
    if (!was->mode)
        return end->mode ? ACTION_REMOVE : ACTION_NONE;
    if ((was->mode & S_IFMT) != (end->mode & S_IFMT) ||
        !text_equal(entry->was_link, entry->after->was_link) ||
        (entry->original && !is_same_file(plan, entry)))
        return ACTION_RESTORE;
    bool timed = !S_ISDIR(was->mode) && was->mtime.tv_nsec != UTIME_OMIT && end->mtime.tv_nsec != UTIME_OMIT;
    return was->mode != end->mode || was->uid != end->uid || was->gid != end->gid || xattrs_changed(entry) ||
                   (timed && !time_equal(was->mtime, end->mtime))
               ? ACTION_ATTRIBUTES
               : ACTION_NONE;
}

/* `git stash` and `git stash pop` leave a file with a new time, and nothing that `undo` could lose. */
static bool differs_now(const struct entry *after)
{
    return after->action >= ACTION_REMOVE || has_gap(after) || after->xattrs_differ ||
           after->was.mode != after->now.mode;
}

static char *describe_conflict(const struct entry *entry)
{
    const struct touches *touches = &entry->touches;
    AUTO_FREE char *who = actor_name(touches->shared ?: touches->later);
    if (touches->shared)
        return xasprintf("the change cannot be attributed: it may be that of %s", who);
    if (touches->later && entry->after && differs_now(entry->after) && !touches->taken_back)
        return xasprintf("changed again by %s", who);
    return touches->interrupted ? xstrdup("changed from outside the session between two steps") : NULL;
}

void plan_find_conflicts(struct undo_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct entry *entry = plan->entries[i];
        const struct entry *after =
            plan->afterwards ? map_get_str(&plan->afterwards->by_path, entry->path) : NULL;
        if (!entry->name && !entry->now.mode)
            entry->touches = touches_of(&plan->touches, entry->path, NULL, NULL);
        if (after && !after->unreadable && (after->action != ACTION_NONE || has_gap(after)))
            entry->after = after;
        entry->change = entry->after && !entry->unreadable ? find_change(plan, entry) : entry->action;
        if (!plan_takes_whole_session(plan))
            entry->conflict = describe_conflict(entry);
    }
}

static int by_size_descending(const void *a, const void *b)
{
    return (*(const uint32_t *)a < *(const uint32_t *)b) - (*(const uint32_t *)a > *(const uint32_t *)b);
}

/* A server's log grows during every step, and makes none of them the last that changed a file. */
static bool changes_a_file(const struct undo_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct entry *entry = plan->entries[i];
        if (entry->touches.chosen && entry->touches.shared != ACTOR_OPEN &&
            (has_gap(entry) || (entry->change != ACTION_NONE && !entry_is_refreshed_index(plan, entry))))
            return true;
    }
    return false;
}

int plan_last_step(struct undo_store *store, uint32_t *step, struct error *err)
{
    AUTO_FREE uint32_t *steps = NULL;
    size_t count = 0;
    struct record record;
    for (size_t i = 0; i < store->segment_count; i++) {
        FOR_EACH_RECORD (record, &store->segments[i]) {
            uint32_t actor =
                record.type == RECORD_TOUCH ? ((const struct touch_record *)record.body)->actor : 0;
            if (actor != ACTOR_NONE && actor < ACTOR_OPEN && (!count || steps[count - 1] != actor))
                *ARRAY_PUSH(steps, count) = actor;
        }
    }
    if (count)
        qsort(steps, count, sizeof *steps, by_size_descending);
    *step = 0;
    for (size_t i = 0; i < count && !*step; i++) {
        AUTO_UNDO_PLAN struct undo_plan *plan = NULL;
        const struct plan_options options = {
            &(struct strv){0}, {SCOPE_STEPS, steps[i], steps[i]}, .force = true};
        if (i > 0 && steps[i] == steps[i - 1])
            continue;
        if (undo_plan_make(store, &options, &plan, err) < 0)
            return -1;
        *step = changes_a_file(plan) ? steps[i] : 0;
    }
    return 0;
}
