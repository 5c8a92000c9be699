/* Which of a plan's entries a command is about: by their paths, and by who changed them. */
#include "audit/undo/restore/plan.h"

#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

bool path_is_selected(const char *path, const char *pattern)
{
    /* Directories that both spell alike are no glob, even one called [id]. */
    size_t shared = 0;
    for (size_t i = 0; path[i] && path[i] == pattern[i]; i++)
        shared = path[i] == '/' ? i : shared;
    AUTO_FREE char *tree = xasprintf("%s/**", pattern + shared);
    return path_below(path, pattern) || glob_match_leniently(tree, GLOB_PATHSPEC, path + shared);
}

static bool path_is_among(const char *path, const struct strv *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (path_is_selected(path, patterns->items[i]))
            return true;
    return patterns->count == 0;
}

/* A directory that stays is selected too, so that it gets its time back. */
static bool is_in_selection(const struct undo_plan *plan, const struct entry *entry)
{
    const struct touches *touches = &entry->touches;
    if (plan->touches.selection.scope == SCOPE_SESSION ||
        (S_ISDIR(entry->was.mode) && !entry->original && entry->action == ACTION_NONE))
        return true;
    return touches->chosen && (entry->change != ACTION_NONE || !(touches->shared || touches->later) ||
                               (entry->original && entry->original->gap));
}

void plan_select(struct undo_plan *plan)
{
    for (size_t i = plan->count; i-- > 0;) {
        struct entry *entry = plan->entries[i];
        entry->selected |= is_in_selection(plan, entry) && path_is_among(entry->path, plan->paths);
        if (entry->selected && entry->action == ACTION_RESTORE && entry->parent &&
            entry->parent->action == ACTION_RESTORE)
            entry->parent->selected = true;
    }
}

size_t plan_each_gap(const struct undo_plan *plan,
                     void (*tell)(void *context, const char *path, const char *reason), void *context)
{
    const struct undo_store *store = plan->store;
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++) {
        const struct entry *entry = plan->entries[i];
        const struct original *original = entry->original;
        if (!original || !original->gap || (entry->untouched && !original->file->opaque) ||
            (original->edited_since && entry->action == ACTION_NONE))
            continue;
        bool asked = entry->selected;
        for (size_t j = 0; j < plan->paths->count; j++)
            asked |= is_in_selection(plan, entry) && path_below(plan->paths->items[j], entry->path);
        if (asked && !entry->problem) {
            tell(context, path_in_workspace(entry->path, store->extent.workspace), original->gap);
            count++;
        }
    }
    for (size_t i = 0; i < plan->baseline.unseen.count; i++) {
        bool chosen = plan->touches.selection.scope == SCOPE_SESSION ||
                      touches_of(&plan->touches, plan->baseline.unseen.items[i], NULL, NULL).chosen;
        if (chosen && path_is_among(plan->baseline.unseen.items[i], plan->paths)) {
            tell(context, path_in_workspace(plan->baseline.unseen.items[i], store->extent.workspace),
                 gap_reason(GAP_UNSEEN));
            count++;
        }
    }
    if (store->damaged)
        tell(context, ".", "the journal is damaged, and the changes that it has lost are not known");
    return count + store->damaged;
}
