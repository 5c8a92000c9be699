/* Looks at every path that the session may have changed. */
#include "audit/undo/restore/plan.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

static struct entry *add_entry(struct undo_plan *plan, char *path, const struct stored_name *name)
{
    struct entry *entry = xmalloc(sizeof *entry);
    *entry = (struct entry){.path = path, .name = name, .was_link = name ? name->link_text : ""};
    const struct stored_file *file = baseline_file_of(&plan->baseline, name);
    if (name)
        entry->was = file ? file->node : name->record.node;
    if (file)
        entry->original = &plan->originals[file - plan->baseline.files];
    map_entry_str(&plan->by_path, path)->value = entry;
    return *ARRAY_PUSH(plan->entries, plan->count) = entry;
}

static int path_rank(char c)
{
    return c == '/' ? 1 : c == '\0' ? 0 : (unsigned char)c + 1;
}

static int by_path(const void *left, const void *right)
{
    const char *a = (*(struct entry *const *)left)->path, *b = (*(struct entry *const *)right)->path;
    for (; *a && *a == *b; b++)
        a++;
    return path_rank(*a) - path_rank(*b);
}

static void sort_entries(struct undo_plan *plan)
{
    if (plan->count)
        qsort(plan->entries, plan->count, sizeof *plan->entries, by_path);
}

static void link_entries(struct undo_plan *plan)
{
    sort_entries(plan);
    for (size_t i = 0; i < plan->count; i++) {
        struct entry *entry = plan->entries[i];
        if (!text_equal(entry->path, "/"))
            entry->parent = map_get(&plan->by_path, entry->path, path_parent_length(entry->path));
    }
}

/* Whether everything in the directory that has no note came during the session, or later. */
static bool holds_only_news(const struct undo_plan *plan, const struct entry *entry, const struct map *trees)
{
    const struct stored_file *tree = map_get(trees, &entry->now.identity, sizeof entry->now.identity);
    if (tree && !plan_is_heir(plan, &entry->now, tree))
        return false;
    if (entry->original && entry->original->file->opaque)
        return false;
    return !S_ISDIR(entry->was.mode) || entry->name->complete;
}

static int add_children(struct undo_plan *plan, const struct entry *entry, struct place place,
                        const char *staging)
{
    AUTO_STRV struct strv names = {0};
    if (node_list(place, &names) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_child(entry->path, names.items[i]);
        if (!map_get_str(&plan->by_path, path) && !text_equal(path, staging))
            add_entry(plan, TAKE(path), NULL);
    }
    return 0;
}

static int look(struct undo_plan *plan, struct entry *entry, const struct map *trees, const char *staging)
{
    AUTO_PLACE struct place place = NO_PLACE;
    if (place_open(entry->path, &place) < 0)
        return errno_means_absent() ? 0 : -1;
    /* The outer plan may have widened a directory's mode. */
    const struct entry *seen = plan->outer ? map_get_str(&plan->outer->by_path, entry->path) : NULL;
    if (seen && !seen->unreadable)
        entry->now = seen->now;
    else if (node_read(place, &entry->now) < 0)
        return -1;
    if (S_ISLNK(entry->now.mode)) {
        AUTO_BUF struct buf text = {0};
        int result = node_read_link(place, &text);
        entry->now_link = buf_take(&text);
        return result;
    }
    if (!S_ISDIR(entry->now.mode))
        return 0;
    if (plan->store->writable && !plan->outer && (entry->now.mode & S_IRWXU) != S_IRWXU &&
        !node_allows(place, R_OK | W_OK | X_OK))
        entry->opened = node_set_mode(place, entry->now.mode | S_IRWXU) == 0;
    /* Outside the store's trees, only removals were followed. */
    bool inside = extent_root_of(&plan->store->extent, entry->path);
    return inside && holds_only_news(plan, entry, trees) ? add_children(plan, entry, place, staging) : 0;
}

void plan_survey(struct undo_plan *plan)
{
    const struct undo_store *store = plan->store;
    struct map trees = {0};
    for (size_t i = 0; i < plan->baseline.file_count; i++) {
        struct stored_file *file = &plan->baseline.files[i];
        if (file->opaque && !file->state.gone)
            map_entry(&trees, &file->node.identity, sizeof file->node.identity)->value = file;
    }
    for (struct map_entry *item = NULL; (item = map_next(&plan->baseline.names, item));)
        add_entry(plan, xstrdup(item->key), item->value);
    sort_entries(plan);

    /* The list grows on the way. A noted path's ancestors are noted too, so they are opened before it. */
    AUTO_FREE char *staging = store_staging_path(store);
    for (size_t i = 0; i < plan->count; i++)
        if (look(plan, plan->entries[i], &trees, staging) < 0)
            entry_set_problem(plan->entries[i], "cannot look at it: %s", strerror(errno));
    map_free(&trees, NULL);

    link_entries(plan);
}

/* A file that the selection made in a new directory has no note, and a later step may have removed it. */
void plan_add_vanished(struct undo_plan *plan)
{
    for (size_t i = 0; i < plan->afterwards->count; i++) {
        const struct entry *later = plan->afterwards->entries[i];
        if (later->was.mode && !later->now.mode && !map_get_str(&plan->by_path, later->path))
            add_entry(plan, xstrdup(later->path), NULL);
    }
    link_entries(plan);
}
