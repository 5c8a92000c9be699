/* A commit, branch or index made after the session may rest on objects that the session added, although
 * those files have not changed. Removing them would corrupt the repository; leaving them harms nothing. */
#include "audit/undo/restore/plan.h"

#include "policy/util/text.h"

/* With `force`, only what this undo will not take back counts. */
static bool was_used_since(struct undo_plan *plan, const char *path, bool force)
{
    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_STRV struct strv names = {0};
    struct node node;
    if (place_open(path, &place) < 0 || node_read(place, &node) < 0 || !node.mode)
        return false;
    if (!S_ISDIR(node.mode)) {
        const struct entry *entry = map_get_str(&plan->by_path, path);
        return !(force && entry && entry_is_active(entry)) && plan_is_later(plan, node.ctime_ns, &node);
    }
    if (text_equal(place.name, "objects") || node_list(place, &names) < 0)
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_child(path, names.items[i]);
        if (was_used_since(plan, child, force))
            return true;
    }
    return false;
}

static bool is_foundation(const struct entry *git, const struct entry *entry)
{
    if (!entry_is_active(entry) || entry->action != ACTION_REMOVE)
        return false;
    return !git->was.mode || strstr(path_below(entry->path, git->path), "/objects/");
}

static void spare_repository(struct undo_plan *plan, size_t index, bool force)
{
    struct entry *git = plan->entries[index];
    bool found = false;
    for (size_t i = index + 1; i < plan->count && path_below(plan->entries[i]->path, git->path); i++) {
        if (!is_foundation(git, plan->entries[i]))
            continue;
        if (!found && !was_used_since(plan, git->path, force))
            return;
        found = true;
        entry_set_problem(plan->entries[i], "%s", "");
    }
    if (found && git->action != ACTION_RESTORE) {
        git->selected = true;
        entry_set_problem(git, "%s, because git has been used there since the session ended",
                          git->was.mode ? "the objects that the session added stay" : "it stays");
    }
}

void plan_spare_repositories(struct undo_plan *plan, bool force)
{
    for (size_t i = 0; i < plan->count; i++)
        if (S_ISDIR(plan->entries[i]->now.mode) && text_equal(path_basename(plan->entries[i]->path), ".git"))
            spare_repository(plan, i, force);
}
