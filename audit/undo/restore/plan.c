#include "audit/undo/restore/plan.h"

#include "audit/undo/restore/links.h"
#include "policy/glob.h"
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

bool path_is_selected(const char *path, const char *pattern)
{
    /* Directories that both spell alike are no glob, even one called [id]. */
    size_t shared = 0;
    for (size_t i = 0; path[i] && path[i] == pattern[i]; i++)
        shared = path[i] == '/' ? i : shared;
    AUTO_FREE char *tree = xasprintf("%s/**", pattern + shared);
    return path_below(path, pattern) || glob_match_leniently(tree, GLOB_PATHSPEC, path + shared);
}

bool path_is_among(const char *path, const struct strv *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (path_is_selected(path, patterns->items[i]))
            return true;
    return patterns->count == 0;
}

static bool is_sealed(const struct undo_plan *plan, const struct entry *entry)
{
    return plan->store->header->sealed && entry->name && entry->name->record->end_mode;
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
    if (entry->name->record->untouched && !S_ISDIR(entry->was.mode))
        return ACTION_NONE;
    if (entry->original && entry->original->source == SOURCE_NONE)
        return ACTION_NONE; /* What is there is better than nothing. */
    if (!is_same_object(entry))
        return ACTION_RESTORE;
    return attributes_differ(entry) ? ACTION_ATTRIBUTES : ACTION_NONE;
}

/* A directory's ctime moves with its entries, which answer for themselves. */
static bool has_changed_since(struct undo_plan *plan, const struct entry *entry)
{
    const struct node *now = &entry->now;
    if (!now->mode)
        return is_sealed(plan, entry);
    if (!S_ISDIR(now->mode))
        return plan_is_later(plan, now->ctime_ns, now);
    if (entry->action == ACTION_ATTRIBUTES && is_sealed(plan, entry)) {
        uint32_t end_mode = entry->name->record->end_mode;
        /* A change of entries sets both times alike. */
        bool retagged = entry->xattrs_differ && (now->ctime_ns / NS_PER_SECOND != now->mtime.tv_sec ||
                                                 now->ctime_ns % NS_PER_SECOND != now->mtime.tv_nsec);
        return (now->mode != end_mode || retagged) && plan_is_later(plan, now->ctime_ns, now);
    }
    bool by_ctime = !now->birth_ns || entry->action == ACTION_ATTRIBUTES;
    return plan_is_later(plan, by_ctime ? now->ctime_ns : now->birth_ns, now);
}

static void judge(struct undo_plan *plan, struct entry *entry)
{
    if (entry->original)
        entry->was = entry->original->node;
    entry->unreadable = entry->problem != NULL;
    compare_xattrs(entry);
    entry->action = entry->unreadable ? ACTION_RESTORE : choose_action(entry);
    entry->changed_since = entry->action != ACTION_NONE && !entry->problem && has_changed_since(plan, entry);
    /* A directory that the session only passed through is not its change, whatever became of its mode. */
    if (entry->changed_since && entry->action == ACTION_ATTRIBUTES && S_ISDIR(entry->now.mode) &&
        entry->name->record->end_mode == entry->was.mode && !entry->xattrs_differ)
        entry->action = ACTION_NONE;
}

static void select_entries(struct undo_plan *plan, const struct strv *paths)
{
    for (size_t i = plan->count; i-- > 0;) {
        struct entry *entry = plan->entries[i];
        entry->selected |= path_is_among(entry->path, paths);
        if (entry->selected && entry->action == ACTION_RESTORE && entry->parent &&
            entry->parent->action == ACTION_RESTORE)
            entry->parent->selected = true;
    }
}

static void check_entry(const struct undo_plan *plan, struct entry *entry, bool force)
{
    const struct original *original = entry->original;
    const struct entry *parent = entry->parent;
    if (entry->changed_since && !force)
        entry_set_problem(entry, "%s since the session ended", entry->now.mode ? "changed" : "removed");
    if (entry->action != ACTION_RESTORE)
        return;
    if (original && original->edited_since && !force)
        entry_set_problem(entry, "it is now %s, which has changed since the session ended",
                          path_in_workspace(original->anchor->path, plan->store->workspace));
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
        const char *workspace = plan->store->workspace;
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
        if (entry->now.mode && !goes && entry->parent)
            entry->parent->keeps_child = true;
        if (entry->holds && entry->holds != entry->original && !goes)
            entry->holds->shared = true;
    }
}

int undo_plan_make(struct undo_store *store, const struct plan_options *options, struct undo_plan **out,
                   struct error *err)
{
    if (store_find_links(store, err) < 0)
        return -1;
    struct undo_plan *plan = xmalloc(sizeof *plan);
    *plan = (struct undo_plan){.store = store,
                               .paths = options->paths,
                               .originals = xcalloc(store->file_count + 1, sizeof *plan->originals)};
    for (size_t i = 0; i < store->file_count; i++)
        plan->originals[i] = (struct original){.file = &store->files[i], .node = store->files[i].node};

    plan_survey(plan);
    plan->staging = store_open_staging(store, false);
    plan_find_originals(plan);
    for (size_t i = 0; i < plan->count; i++)
        judge(plan, plan->entries[i]);
    select_entries(plan, options->paths);
    for (size_t i = 0; i < plan->count; i++)
        check_entry(plan, plan->entries[i], options->force);
    check_trees(plan);
    plan_spare_repositories(plan, options->force);
    check_what_stays(plan);
    *out = plan;
    return 0;
}

size_t plan_each_gap(const struct undo_plan *plan,
                     void (*tell)(void *context, const char *path, const char *reason), void *context)
{
    const struct undo_store *store = plan->store;
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++) {
        const struct entry *entry = plan->entries[i];
        const struct original *original = entry->original;
        if (!original || !original->gap || (entry->name->record->untouched && !original->file->opaque) ||
            (original->edited_since && entry->action == ACTION_NONE))
            continue;
        bool asked = entry->selected;
        for (size_t j = 0; j < plan->paths->count; j++)
            asked |= path_below(plan->paths->items[j], entry->path) != NULL;
        if (asked && !entry->problem) {
            tell(context, path_in_workspace(entry->path, store->workspace), original->gap);
            count++;
        }
    }
    for (size_t i = 0; i < store->unseen.count; i++) {
        if (path_is_among(store->unseen.items[i], plan->paths)) {
            tell(context, path_in_workspace(store->unseen.items[i], store->workspace),
                 gap_reason(GAP_UNSEEN));
            count++;
        }
    }
    return count;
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
        free(entry->problem);
        free(entry);
    }
    close_fd(&plan->staging);
    map_free(&plan->by_path, NULL);
    free(plan->entries);
    free(plan->originals);
    free(plan->other_undo_runs);
    free(plan);
}
