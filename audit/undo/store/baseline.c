#include "audit/undo/store/baseline.h"

#include "policy/util/alloc.h"

#include <string.h>

/* A segment numbers its files by itself. This is what one of them is to the baseline. */
struct alias {
    uint32_t file; /* 0: it came into being after the baseline's moment */
    bool adopts;  /* no earlier segment has kept or changed its contents, so this one's word on them counts */
    bool certain; /* it is that file, and no younger one with its inode number */
};

struct merge {
    const struct undo_store *store;
    struct baseline *baseline;
    const struct segment *segment;
    struct map aliases;  /* the segment's number for a file -> struct alias */
    struct map by_inode; /* struct identity -> the baseline's number */
};

struct stored_file *baseline_file_of(const struct baseline *baseline, const struct stored_name *name)
{
    return name && name->record.file ? &baseline->files[name->record.file - 1] : NULL;
}

struct stored_name *baseline_add_name(struct baseline *baseline, const char *path, struct name_record record)
{
    struct map_entry *entry = map_entry_str(&baseline->names, path);
    struct stored_name *name = entry->value = xmalloc(sizeof *name);
    *name = (struct stored_name){.path = entry->key, .link_text = "", .record = record};
    if (record.file)
        baseline->files[record.file - 1].names++;
    return name;
}

/* Whether the baseline already says what was at the path, if only that nothing can have been. */
static bool is_known(const struct baseline *baseline, const char *path)
{
    const struct stored_name *name = map_get_str(&baseline->names, path);
    if (name)
        return true;
    for (size_t length = strlen(path); !name && length > 1;) {
        length = path_parent_length_of(path, length);
        name = map_get(&baseline->names, path, length);
    }
    return name && (!S_ISDIR(name->record.node.mode) || name->record.opaque || name->complete);
}

/* The baseline's file that is at this inode, if the inode cannot have gone to another meanwhile. */
static struct alias find_alias(struct merge *merge, const struct name_record *record, bool new_name)
{
    const struct node *node = &record->node;
    uint32_t number = (uint32_t)(uintptr_t)map_get(&merge->by_inode, &node->identity, sizeof node->identity);
    struct stored_file *file = number ? &merge->baseline->files[number - 1] : NULL;
    if (!file || file->state.gone || (file->node.mode & S_IFMT) != (node->mode & S_IFMT) ||
        (new_name && (file->opaque || file->names >= file->node.links)))
        return (struct alias){0};
    bool adopts = !file->state.kept && (file->opaque || !file->state.altered);
    return (struct alias){number, adopts,
                          .certain = !file->state.kept || node->birth_ns == file->node.birth_ns};
}

static struct alias add_file(struct merge *merge, const struct name_record *record)
{
    struct baseline *baseline = merge->baseline;
    *ARRAY_PUSH(baseline->files, baseline->file_count) =
        (struct stored_file){.id = (uint64_t)merge->segment->run << 32 | record->file,
                             .node = record->node,
                             .opaque = record->opaque};
    map_entry(&merge->by_inode, &record->node.identity, sizeof record->node.identity)->value =
        (void *)baseline->file_count;
    return (struct alias){(uint32_t)baseline->file_count, .adopts = true, .certain = true};
}

static void merge_name(struct merge *merge, const struct record *record)
{
    struct name_record fixed = *(const struct name_record *)record->body;
    const char *path = record_path(record);
    bool alone = merge->store->format == 1 && !merge->segment->run;
    bool is_new = alone ? !map_get_str(&merge->baseline->names, path) : !is_known(merge->baseline, path);
    if (fixed.file) {
        struct map_entry *entry = map_entry(&merge->aliases, &fixed.file, sizeof fixed.file);
        struct alias *alias = entry->value;
        if (!alias) {
            entry->value = alias = xmalloc(sizeof *alias);
            *alias = alone ? (struct alias){0} : find_alias(merge, &fixed, is_new);
        }
        if (is_new && !alias->file)
            *alias = add_file(merge, &fixed);
        fixed.file = alias->file;
    }
    if (!is_new)
        return;
    struct stored_name *name = baseline_add_name(merge->baseline, path, fixed);
    name->link_text = path + strlen(path) + 1;
    name->segment = merge->segment;
}

/* Contents that were kept later than the file was noted are the right ones only if nobody wrote between. */
static enum gap find_unseen_write(const struct stored_file *file, const struct file_state *kept)
{
    if (file->state.left == GAP_OPEN)
        return kept->size == file->node.size && time_equal(kept->mtime, file->node.mtime) ? GAP_NONE
                                                                                          : GAP_OPEN;
    return kept->size == file->node.size ? GAP_NONE : GAP_OUTSIDE;
}

static int merge_state(struct merge *merge, const struct record *record)
{
    struct file_state state = *(const struct file_state *)record->body;
    const struct alias *alias = map_get(&merge->aliases, &state.file, sizeof state.file);
    if (!alias)
        return -1;
    if (!alias->adopts)
        return 0;
    struct stored_file *file = &merge->baseline->files[alias->file - 1];
    if (record->type == RECORD_BYTES) {
        file->bytes = record_path(record);
        file->state.size = record->size - sizeof state;
    }
    if (state.kept == KEPT_IN_JOURNAL && (!file->bytes || state.size != file->state.size))
        return -1;
    if (record->type == RECORD_KEPT) {
        file->kept = (const void *)record->body;
        state.altered = state.altered ?: find_unseen_write(file, &state);
    }
    if (state.kept >= KEPT_IN_PACK && !file->kept)
        return -1;
    state.altered = state.altered ?: file->state.altered;
    state.left = state.left ?: file->state.left;
    file->state = state;
    file->bytes = state.kept == KEPT_IN_JOURNAL ? file->bytes : NULL;
    return 0;
}

static int merge_xattrs(struct merge *merge, const struct record *record)
{
    const struct xattrs_record *fixed = (const void *)record->body;
    const char *path = record_path(record);
    size_t head = sizeof *fixed + strlen(path) + 1;
    const struct xattrs xattrs = {record->body + head, record->size - head};
    struct stored_name *name = map_get_str(&merge->baseline->names, path);
    const struct alias *alias = map_get(&merge->aliases, &fixed->file, sizeof fixed->file);
    if (fixed->file && !alias)
        return -1;
    if (alias && alias->file) {
        struct stored_file *file = &merge->baseline->files[alias->file - 1];
        if (!file->xattrs.bytes && alias->certain)
            file->xattrs = xattrs;
    } else if (!alias && name && !name->record.file) {
        /* Extended attributes are noted together with the name, if there are any. When they first appear in a
         * later segment, the name had none at the baseline's moment. */
        if (!name->xattrs.bytes)
            name->xattrs = name->segment == merge->segment ? xattrs : (struct xattrs){"", 0};
        name->xattrs_changed |= fixed->changed;
    }
    return 0;
}

static int merge_record(struct merge *merge, const struct record *record)
{
    struct stored_name *name = NULL;
    switch (record->type) {
    case RECORD_NAME:
        merge_name(merge, record);
        return 0;
    case RECORD_COMPLETE:
        if ((name = map_get_str(&merge->baseline->names, record->body)))
            name->complete = true;
        return 0;
    case RECORD_STATE:
    case RECORD_BYTES:
    case RECORD_KEPT:
        return merge_state(merge, record);
    case RECORD_UNSEEN:
        strv_add_unique(&merge->baseline->unseen, record->body);
        return 0;
    case RECORD_XATTRS:
        return merge_xattrs(merge, record);
    default:
        return 0;
    }
}

static void follow_renumbered_device(const struct undo_store *store, struct baseline *baseline)
{
    struct node root;
    if (node_read_path(store->extent.workspace, &root) < 0 || !S_ISDIR(root.mode))
        return;
    for (size_t i = 0; i < baseline->file_count; i++)
        if (baseline->files[i].node.identity.device == store->header->device)
            baseline->files[i].node.identity.device = root.identity.device;
}

int baseline_read(const struct undo_store *store, size_t first, struct baseline *out, struct error *err)
{
    struct merge merge = {.store = store, .baseline = out};
    struct record record;
    int result = 0;
    *out = (struct baseline){0};
    for (size_t i = first; i < store->segment_count && result == 0; i++) {
        merge.segment = &store->segments[i];
        FOR_EACH_RECORD (record, merge.segment)
            if (result == 0 && merge_record(&merge, &record) < 0)
                result = error_set(err, 0, "%s: the undo journal is damaged at byte %td", store->path,
                                   record.body - merge.segment->view.bytes);
        map_free(&merge.aliases, free);
    }
    map_free(&merge.by_inode, NULL);
    follow_renumbered_device(store, out);
    return result;
}

void baseline_free(struct baseline *baseline)
{
    map_free(&baseline->names, free);
    strv_free(&baseline->unseen);
    free(baseline->files);
    *baseline = (struct baseline){0};
}
