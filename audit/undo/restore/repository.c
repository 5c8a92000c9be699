/* Keeps a git directory consistent when only some of its files could be taken back.
 *
 * - `git status` rewrites the index and stages nothing. That is no reason to leave an undone commit staged.
 * - The index, HEAD and the branches belong together. If one of them must stay, the whole directory stays.
 * - A commit or branch that stays may rest on objects that the undone steps added, although those files have
 *   not changed. Removing them would corrupt the repository; leaving them harms nothing. */
#include "audit/undo/fs/git_index.h"
#include "audit/undo/restore/plan.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

static bool has_entry(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_child(directory, name);
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_git_directory(const struct entry *entry)
{
    return S_ISDIR(entry->now.mode) &&
           (text_equal(path_basename(entry->path), ".git") ||
            (has_entry(entry->path, "HEAD") && has_entry(entry->path, "objects")));
}

/* The index after the last entry below the directory at `index`. */
static size_t end_of(const struct undo_plan *plan, size_t index)
{
    size_t end = index + 1;
    while (end < plan->count && path_below(plan->entries[end]->path, plan->entries[index]->path))
        end++;
    return end;
}

static uint64_t staged_before(const struct undo_plan *plan, const struct entry *entry)
{
    AUTO_CONTENTS struct contents contents = NO_CONTENTS;
    return entry_open_was(plan, entry, &contents) < 0 ? 0 : git_index_checksum(&contents);
}

/* What the selected changes left staged, or 0 when that is not known. */
static uint64_t staged_at_end(const struct undo_plan *plan, const struct entry *entry)
{
    AUTO_CONTENTS struct contents contents = NO_CONTENTS;
    if (!entry->after && entry->changed_since)
        return entry->touches.end ? entry->touches.end->staged : 0;
    return entry_open_end(plan, entry, &contents) < 0 ? 0 : git_index_checksum(&contents);
}

bool entry_is_refreshed_index(const struct undo_plan *plan, const struct entry *entry)
{
    uint64_t before = git_index_is_named(entry->path) ? staged_before(plan, entry) : 0;
    return before && before == staged_at_end(plan, entry);
}

/* Whether the file will hold something that came after the selected changes. */
static bool holds_later_work(struct undo_plan *plan, const char *path, const struct node *node, bool force)
{
    const struct entry *entry = map_get_str(&plan->by_path, path);
    if (entry && entry->selected && entry->action != ACTION_NONE && !entry->problem)
        return !force && (entry->conflict || entry->changed_since);
    if (entry && !entry->selected && entry->action != ACTION_NONE)
        return true;
    /* A later `git status` rewrites the index. If that stages what it did before, it needs no new object. */
    uint64_t staged = entry && git_index_is_named(path) ? staged_before(plan, entry) : 0;
    if (staged && staged == git_index_checksum_at(path, node))
        return false;
    return plan_is_foreign(plan, path, node);
}

/* With `force`, only what this undo will not take back counts. */
static bool was_used_since(struct undo_plan *plan, const char *path, bool force, bool but_for_index)
{
    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_STRV struct strv names = {0};
    struct node node;
    if (place_open(path, &place) < 0 || node_read(place, &node) < 0 || !node.mode)
        return false;
    if (!S_ISDIR(node.mode))
        return !(but_for_index && git_index_is_named(path)) && !text_equal(place.name, "FETCH_HEAD") &&
               holds_later_work(plan, path, &node, force);
    if (text_equal(place.name, "objects") || node_list(place, &names) < 0)
        return false;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_child(path, names.items[i]);
        if (was_used_since(plan, child, force, but_for_index))
            return true;
    }
    return false;
}

static void reconcile_index(struct undo_plan *plan, const struct entry *git, struct entry *entry)
{
    uint64_t now = git_index_checksum_at(entry->path, &entry->now);
    if (!now || entry->unreadable)
        return;
    /* The last to change it may have been an `undo` of later steps. */
    bool is_as_left = entry->touches.end && now == entry->touches.end->staged;
    if (now == staged_before(plan, entry) || entry_is_refreshed_index(plan, entry)) {
        entry->selected = false;
        entry->action = ACTION_NONE;
    } else if (now == staged_at_end(plan, entry) || (is_as_left && !entry->conflict)) {
        /* If the user has committed since, the old index would not match the new HEAD: git would show that
         * commit's reverse as staged. Then the index stays. */
        AUTO_FREE char *head = xstrndup(entry->path, path_parent_length(entry->path));
        AUTO_FREE char *log = path_child(head, "logs/HEAD");
        if (was_used_since(plan, has_entry(head, "logs/HEAD") ? log : git->path, false, true))
            return;
        free(TAKE(entry->conflict));
        entry->changed_since = false;
    }
}

void plan_reconcile_indexes(struct undo_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++) {
        struct entry *entry = plan->entries[i];
        const struct entry *git = entry->parent;
        if (!git_index_is_named(entry->path) || !entry->selected ||
            !(entry->conflict || entry->changed_since))
            continue;
        while (git && !is_git_directory(git))
            git = git->parent;
        if (git)
            reconcile_index(plan, git, entry);
    }
}

static bool is_pivot(const char *rest)
{
    const char *name = path_basename(rest);
    return !strstr(rest, "/refs/remotes/") && !strstr(rest, "/logs/") &&
           (strstr(rest, "/refs/") || git_index_is_named(rest) || text_equal(name, "HEAD") ||
            text_equal(name, "packed-refs") || text_equal(name, "tables.list"));
}

/* If the index, HEAD or a branch must stay, makes all else in the directory stay too. */
static bool spare_whole(struct undo_plan *plan, size_t index, size_t end)
{
    struct entry *git = plan->entries[index];
    bool blocked = false, spared = false;
    for (size_t i = index + 1; i < end; i++) {
        const struct entry *entry = plan->entries[i];
        blocked |= entry->selected && entry->problem && !S_ISDIR(entry->now.mode) &&
                   is_pivot(path_below(entry->path, git->path));
    }
    for (size_t i = index + 1; i < end && blocked; i++) {
        spared |= entry_is_active(plan->entries[i]);
        if (entry_is_active(plan->entries[i]))
            entry_set_problem(plan->entries[i], "%s", "");
    }
    if (spared) {
        git->selected = true;
        entry_set_problem(git, "its commits and index stay, because git has been used there since");
    }
    return blocked;
}

static bool is_foundation(const struct entry *git, const struct entry *entry)
{
    if (!entry_is_active(entry) || entry->action != ACTION_REMOVE)
        return false;
    return !git->was.mode || strstr(path_below(entry->path, git->path), "/objects/");
}

static void spare_objects(struct undo_plan *plan, size_t index, size_t end, bool force)
{
    struct entry *git = plan->entries[index];
    /* The other worktrees of a repository add objects at any time, also to directories that we made. */
    bool shared = !path_below(git->path, plan->store->extent.workspace) && has_entry(git->path, "worktrees");
    bool found = false;
    for (size_t i = index + 1; i < end; i++) {
        struct entry *entry = plan->entries[i];
        if (!is_foundation(git, entry))
            continue;
        if (!found && !shared && !was_used_since(plan, git->path, force, false))
            return;
        found = true;
        entry_set_problem(entry, "%s", "");
    }
    /* After some steps are undone, objects that nothing refers to are not worth a word. */
    bool silent = git->was.mode && (shared || plan->touches.selection.scope != SCOPE_SESSION);
    if (found && !silent && git->action != ACTION_RESTORE) {
        git->selected = true;
        entry_set_problem(git, "%s, because git has been used there since%s",
                          git->was.mode ? "the objects that the session added stay" : "it stays",
                          plan_takes_whole_session(plan) ? " the session ended" : "");
    }
}

void plan_spare_repositories(struct undo_plan *plan, bool force)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (!is_git_directory(plan->entries[i]))
            continue;
        size_t end = end_of(plan, i);
        if (!spare_whole(plan, i, end))
            spare_objects(plan, i, end, force);
        i = end - 1;
    }
}
