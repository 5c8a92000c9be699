#include "audit/undo/restore/plan.h"

#include "audit/undo/restore/links.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"

#include <stdarg.h>

void entry_set_problem(struct entry *entry, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (!entry->problem && vasprintf(&entry->problem, format, args) < 0)
        abort();
    va_end(args);
}

static bool is_same_object(const struct entry *entry)
{
    if (entry->original)
        return entry->holds == entry->original;
    if ((entry->was.mode & S_IFMT) != (entry->now.mode & S_IFMT) || entry->holds)
        return false;
    return S_ISLNK(entry->was.mode) ? text_equal(entry->was_link, entry->now_link)
                                    : entry->was.special_device == entry->now.special_device;
}

static bool attributes_differ(const struct entry *entry)
{
    const struct node *was = &entry->was, *now = &entry->now;
    bool may_chown = geteuid() == 0 || (was->uid == geteuid() && group_member(was->gid));
    if (entry->xattrs_differ || was->mode != now->mode ||
        (may_chown && (was->uid != now->uid || was->gid != now->gid)))
        return true;
    /* A directory's time follows from its entries, and is put back without a word. */
    return !S_ISDIR(was->mode) && was->mtime.tv_nsec != UTIME_OMIT && !time_equal(was->mtime, now->mtime);
}

static void compare_xattrs(struct entry *entry)
{
    const struct stored_name *name = entry->name;
    /* On a directory that the session only passed through, they are none of its business. */
    if (entry->original)
        entry->was_xattrs = entry->original->file->xattrs;
    else if (name && (name->xattrs_changed || entry->now.birth_ns != entry->was.birth_ns ||
                      !identity_equal(entry->now.identity, entry->was.identity)))
        entry->was_xattrs = name->xattrs;
    AUTO_PLACE struct place place = NO_PLACE;
    entry->xattrs_differ = entry->was_xattrs.bytes &&
                           (entry->was.mode & S_IFMT) == (entry->now.mode & S_IFMT) &&
                           place_open(entry->path, &place) == 0 && !xattrs_match(place, entry->was_xattrs);
}

static enum action choose_action(const struct entry *entry)
{
    if (!entry->was.mode)
        return entry->now.mode ? ACTION_REMOVE : ACTION_NONE;
    if (entry->untouched && !S_ISDIR(entry->was.mode))
        return ACTION_NONE;
    if (entry->original && entry->original->source == SOURCE_NONE)
        return ACTION_NONE; /* What is there is better than nothing. */
    if (!is_same_object(entry))
        return ACTION_RESTORE;
    return attributes_differ(entry) ? ACTION_ATTRIBUTES : ACTION_NONE;
}

/* A directory's ctime changes whenever an entry comes or goes, and each entry is checked on its own. So for a
 * directory only its birth, its mode and its extended attributes count. */
static bool has_changed_since(struct undo_plan *plan, const struct entry *entry)
{
    const struct node *now = &entry->now;
    if (!now->mode)
        return entry->end_mode;
    if (!S_ISDIR(now->mode))
        return entry_is_later(plan, entry);
    if (entry->action == ACTION_ATTRIBUTES && entry->end_mode) {
        /* A change of entries sets both times alike. */
        bool retagged = entry->xattrs_differ && (now->ctime_ns / NS_PER_SECOND != now->mtime.tv_sec ||
                                                 now->ctime_ns % NS_PER_SECOND != now->mtime.tv_nsec);
        return (now->mode != entry->end_mode || retagged) && plan_is_later(plan, now->ctime_ns, now);
    }
    bool by_ctime = !now->birth_ns || entry->action == ACTION_ATTRIBUTES;
    return plan_is_later(plan, by_ctime ? now->ctime_ns : now->birth_ns, now);
}

static void look_up_touches(const struct undo_plan *plan, struct entry *entry)
{
    const struct name_record *name = entry->name ? &entry->name->record : NULL;
    entry->touches = touches_of(&plan->touches, entry->path, &entry->was, &entry->now);
    entry->untouched = name && touches_left_alone(&plan->touches, &entry->touches, name);
    if (entry->touches.end)
        entry->end_mode = entry->touches.end->mode;
    else if (name && plan->store->header->sealed && !entry->touches.last)
        entry->end_mode = name->end_mode;
}

static void compare(struct undo_plan *plan, struct entry *entry)
{
    look_up_touches(plan, entry);
    if (entry->original)
        entry->was = entry->original->node;
    entry->unreadable = entry->problem != NULL;
    compare_xattrs(entry);
    entry->action = entry->unreadable ? ACTION_RESTORE : choose_action(entry);
    entry->changed_since = entry->action != ACTION_NONE && !entry->problem && has_changed_since(plan, entry);
    /* A directory that the session only passed through is not its change, whatever became of its mode. */
    if (entry->changed_since && entry->action == ACTION_ATTRIBUTES && S_ISDIR(entry->now.mode) &&
        entry->end_mode == entry->was.mode && !entry->xattrs_differ)
        entry->action = ACTION_NONE;
}

static void check_entry(const struct undo_plan *plan, struct entry *entry, bool force)
{
    const struct original *original = entry->original;
    const struct entry *parent = entry->parent;
    if (entry->conflict && entry->action != ACTION_NONE && !force)
        entry_set_problem(entry, "%s", entry->conflict);
    if (entry->changed_since && !force)
        entry_set_problem(entry, "%s %s", entry->now.mode ? "changed" : "removed", plan_later_words(plan));
    if (entry->action != ACTION_RESTORE)
        return;
    if (original && original->edited_since && !force)
        entry_set_problem(entry, "it is now %s, which has changed %s",
                          path_in_workspace(original->anchor->path, plan->store->extent.workspace),
                          plan_later_words(plan));
    if (parent && parent->action == ACTION_RESTORE && !entry_is_active(parent))
        entry_set_problem(entry, "its directory is not restored");
}

/* An opaque tree is not kept, so it moves back whole or stays where it is. */
static void check_trees(struct undo_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct entry *entry = plan->entries[i];
        struct entry *anchor = entry->original ? entry->original->anchor : NULL;
        if (!anchor || !entry->original->file->opaque || entry_is_active(entry) == entry_is_active(anchor))
            continue;
        const char *workspace = plan->store->extent.workspace;
        entry_set_problem(entry, "it can only move back together with %s",
                          path_in_workspace(anchor->path, workspace));
        entry_set_problem(anchor, "it can only move back together with %s",
                          path_in_workspace(entry->path, workspace));
    }
}

static void check_what_stays(struct undo_plan *plan)
{
    for (size_t i = plan->count; i-- > 0;) {
        struct entry *entry = plan->entries[i];
        if (entry->keeps_child && entry->action >= ACTION_REMOVE)
            entry_set_problem(entry, "%s",
                              entry->was.mode ? "a directory that is not empty is in the way" : "");
        bool goes = entry_is_active(entry) && entry->action >= ACTION_REMOVE;
        /* A directory that stays for the sake of a later step's file would otherwise go unmentioned. */
        if (entry->now.mode && !entry->selected && entry->touches.later && entry->parent &&
            entry->parent->action == ACTION_REMOVE) {
            AUTO_FREE char *who = actor_name(entry->touches.later);
            entry_set_problem(entry->parent, "it holds what %s made", who);
        }
        if (entry->now.mode && !goes && entry->parent)
            entry->parent->keeps_child = true;
        if (entry->holds && entry->holds != entry->original && !goes)
            entry->holds->shared = true;
    }
}

/* Compares the state at the start of a segment with the disk. */
static int compare_with_disk(struct undo_plan *plan, size_t segment, struct error *err)
{
    if (baseline_read(plan->store, segment, &plan->baseline, err) < 0)
        return -1;
    struct baseline *baseline = &plan->baseline;
    baseline_find_links(baseline, &plan->store->extent);
    plan->originals = xcalloc(baseline->file_count + 1, sizeof *plan->originals);
    for (size_t i = 0; i < baseline->file_count; i++)
        plan->originals[i] = (struct original){.file = &baseline->files[i], .node = baseline->files[i].node};
    plan_survey(plan);
    plan->staging = store_open_staging(plan->store, false);
    plan_find_originals(plan);
    for (size_t i = 0; i < plan->count; i++)
        compare(plan, plan->entries[i]);
    return 0;
}

static struct undo_plan *plan_new(struct undo_store *store, const struct strv *paths)
{
    struct undo_plan *plan = xmalloc(sizeof *plan);
    *plan = (struct undo_plan){.store = store, .paths = paths, .staging = -1};
    return plan;
}

int undo_plan_make(struct undo_store *store, const struct plan_options *options, struct undo_plan **out,
                   struct error *err)
{
    AUTO_UNDO_PLAN struct undo_plan *plan = plan_new(store, options->paths);
    touch_index_read(store, options->selection, &plan->touches);
    if (compare_with_disk(plan, plan->touches.first, err) < 0)
        return -1;
    if (plan->touches.last + 1 < store->segment_count) {
        plan->afterwards = plan_new(store, options->paths);
        plan->afterwards->outer = plan;
        plan->afterwards->touches = plan->touches; /* borrowed */
        if (compare_with_disk(plan->afterwards, plan->touches.last + 1, err) < 0)
            return -1;
        plan_add_vanished(plan);
    }
    plan_find_conflicts(plan);
    plan_select(plan);
    plan_find_overlaps(plan);
    plan_reconcile_indexes(plan);
    for (size_t i = 0; i < plan->count; i++)
        check_entry(plan, plan->entries[i], options->force);
    check_trees(plan);
    plan_spare_repositories(plan, options->force);
    check_what_stays(plan);
    *out = TAKE(plan);
    return 0;
}

void undo_plan_free(struct undo_plan **pointer)
{
    struct undo_plan *plan = TAKE(*pointer);
    if (!plan)
        return;
    for (size_t i = 0; i < plan->count; i++) {
        struct entry *entry = plan->entries[i];
        free(entry->path);
        free(entry->now_link);
        free(entry->conflict);
        free(entry->problem);
        free(entry);
    }
    for (size_t i = 0; plan->originals && i < plan->baseline.file_count; i++)
        free(plan->originals[i].source_path);
    undo_plan_free(&plan->afterwards);
    if (!plan->outer)
        touch_index_free(&plan->touches);
    baseline_free(&plan->baseline);
    strv_free(&plan->overlapping);
    close_fd(&plan->staging);
    map_free(&plan->by_path, NULL);
    free(plan->entries);
    free(plan->originals);
    free(plan->other_undo_runs);
    free(plan);
}
