#include "audit/undo/restore/links.h"

#include "policy/util/alloc.h"

struct search {
    struct undo_store *store;
    struct map wanted; /* struct identity -> struct stored_file */
    struct map added;  /* paths of directories */
    struct journal found;
};

/* Putting a file back changes its directory, whose mode and times must then be known. */
static void add_ancestors(struct search *search, const char *path)
{
    AUTO_FREE char *parent = xstrndup(path, path_parent_length(path));
    struct name_record record = {0};
    if (map_get_str(&search->store->names, parent) || map_get_str(&search->added, parent) ||
        node_read_path(parent, &record.node) < 0)
        return;
    map_entry_str(&search->added, parent)->value = search;
    add_ancestors(search, parent);
    journal_add_name(&search->found, &record, parent, "");
}

static void consider_file(struct search *search, const char *path, const struct node *node)
{
    const struct stored_file *file = map_get(&search->wanted, &node->identity, sizeof node->identity);
    if (!file || node->birth_ns != file->node.birth_ns)
        return;
    add_ancestors(search, path);
    journal_add_name(&search->found, &(struct name_record){.file = file->state.file, .node = file->node},
                     path, "");
}

/* Goes only where an original without a note can be. */
static void search_directory(struct search *search, const char *path, bool complete)
{
    const struct undo_store *store = search->store;
    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_STRV struct strv names = {0};
    if (place_open(path, &place) < 0 || node_list(place, &names) < 0)
        return;
    place_close(&place);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_child(path, names.items[i]);
        const struct stored_name *name = map_get_str(&store->names, child);
        struct node node;
        if ((name ? !S_ISDIR(name->record->node.mode) : complete) || node_read_path(child, &node) < 0)
            continue;
        if (!name && S_ISREG(node.mode))
            consider_file(search, child, &node);
        else if (S_ISDIR(node.mode) &&
                 !tree_is_rebuildable(&store->rebuildable, path_in_workspace(child, store->workspace)))
            search_directory(search, child, name && name->complete);
    }
}

int store_find_links(struct undo_store *store, struct error *err)
{
    struct search search = {.store = store, .found = {.fd = store->journal, .length = store->whole_length}};
    for (size_t i = 0; i < store->file_count; i++) {
        struct stored_file *file = &store->files[i];
        if (!file->opaque && file->names < file->node.links)
            map_entry(&search.wanted, &file->node.identity, sizeof file->node.identity)->value = file;
    }
    const struct stored_name *root = map_get_str(&store->names, store->workspace);
    if (root && search.wanted.count > 0)
        search_directory(&search, store->workspace, root->complete);
    map_free(&search.wanted, NULL);
    map_free(&search.added, NULL);
    if (search.found.pending.length == 0)
        return 0;

    buf_add(&store->more_records, store->header, sizeof *store->header);
    buf_add(&store->more_records, search.found.pending.data, search.found.pending.length);
    /* A full disk must not keep the user from undoing; it only makes a second try less thorough. */
    if (store->writable)
        (void)!journal_flush(&search.found);
    journal_release(&search.found);
    return store_load(store, &(struct journal_view){store->more_records.data, store->more_records.length},
                      err);
}
