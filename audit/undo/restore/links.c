#include "audit/undo/restore/links.h"

#include "policy/util/alloc.h"

struct search {
    const struct extent *extent;
    struct baseline *baseline;
    struct map wanted; /* struct identity -> struct stored_file */
};

/* Putting a file back changes its directory, whose mode and times must then be known. */
static void add_ancestors(struct search *search, const char *path)
{
    AUTO_FREE char *parent = xstrndup(path, path_parent_length(path));
    struct name_record record = {0};
    if (map_get_str(&search->baseline->names, parent) || node_read_path(parent, &record.node) < 0)
        return;
    baseline_add_name(search->baseline, parent, record);
    add_ancestors(search, parent);
}

static void consider_file(struct search *search, const char *path, const struct node *node)
{
    const struct stored_file *file = map_get(&search->wanted, &node->identity, sizeof node->identity);
    if (!file || node->birth_ns != file->node.birth_ns)
        return;
    add_ancestors(search, path);
    uint32_t number = (uint32_t)(file - search->baseline->files) + 1;
    baseline_add_name(search->baseline, path, (struct name_record){.file = number, .node = file->node});
}

/* Goes only where an original without a note can be. */
static void search_directory(struct search *search, const char *path, bool complete)
{
    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_STRV struct strv names = {0};
    if (place_open(path, &place) < 0 || node_list(place, &names) < 0)
        return;
    place_close(&place);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_child(path, names.items[i]);
        const struct stored_name *name = map_get_str(&search->baseline->names, child);
        struct node node;
        if ((name ? !S_ISDIR(name->record.node.mode) : complete) || node_read_path(child, &node) < 0)
            continue;
        if (!name && S_ISREG(node.mode))
            consider_file(search, child, &node);
        else if (S_ISDIR(node.mode) && !extent_is_rebuildable(search->extent, child))
            search_directory(search, child, name && name->complete);
    }
}

void baseline_find_links(struct baseline *baseline, const struct extent *extent)
{
    struct search search = {.extent = extent, .baseline = baseline};
    for (size_t i = 0; i < baseline->file_count; i++) {
        struct stored_file *file = &baseline->files[i];
        if (!file->opaque && file->names < file->node.links)
            map_entry(&search.wanted, &file->node.identity, sizeof file->node.identity)->value = file;
    }
    const struct stored_name *root = map_get_str(&baseline->names, extent->workspace);
    if (root && search.wanted.count > 0)
        search_directory(&search, extent->workspace, root->complete);
    map_free(&search.wanted, NULL);
}
