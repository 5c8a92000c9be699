#include "audit/undo/store/status.h"

#include "audit/undo/store/store.h"
#include "policy/util/alloc.h"

#include <string.h>

static void add_gap(struct undo_status *status, const struct undo_store *store, const char *path,
                    enum gap gap)
{
    *ARRAY_PUSH(status->gaps, status->gap_count) =
        (struct undo_gap){xstrdup(path_in_workspace(path, store->workspace)), gap_reason(gap)};
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct undo_gap *)a)->path, ((const struct undo_gap *)b)->path);
}

int undo_status_read(const char *session_dir, struct undo_status *out, struct error *err)
{
    AUTO_UNDO_STORE struct undo_store *store = NULL;
    *out = (struct undo_status){0};
    if (!session_dir)
        return 0;
    if (undo_store_open(session_dir, false, &store, err) < 0)
        return err->code == ENOENT ? 0 : -1;

    out->present = true;
    for (size_t i = 0; i < store->file_count; i++)
        out->kept_bytes += store->files[i].state.size;
    for (struct map_entry *entry = NULL; (entry = map_next(&store->names, entry));) {
        const struct stored_name *name = entry->value;
        const struct stored_file *file = store_file_of(store, name);
        enum gap gap = file ? file_state_gap(&file->state) : GAP_NONE;
        out->has_changes |= gap || !name->record->untouched;
        if (gap)
            add_gap(out, store, name->path, gap);
    }
    for (size_t i = 0; i < store->unseen.count; i++)
        add_gap(out, store, store->unseen.items[i], GAP_UNSEEN);
    if (out->gap_count)
        qsort(out->gaps, out->gap_count, sizeof *out->gaps, by_path);
    return 0;
}

void undo_status_free(struct undo_status *status)
{
    for (size_t i = 0; i < status->gap_count; i++)
        free(status->gaps[i].path);
    free(status->gaps);
    *status = (struct undo_status){0};
}
