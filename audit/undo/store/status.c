#include "audit/undo/store/status.h"

#include "audit/undo/store/baseline.h"
#include "audit/undo/store/runs.h"
#include "audit/undo/store/touches.h"
#include "policy/util/alloc.h"

#include <string.h>

static void add_gap(struct undo_status *status, const struct undo_store *store, const char *path,
                    enum gap gap)
{
    *ARRAY_PUSH(status->gaps, status->gap_count) =
        (struct undo_gap){xstrdup(path_in_workspace(path, store->extent.workspace)), gap_reason(gap)};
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
    if (undo_store_open(session_dir, 0, &store, err) < 0)
        return err->code == ENOENT ? 0 : -1;

    AUTO_BASELINE struct baseline baseline = {0};
    AUTO_TOUCH_INDEX struct touch_index index = {0};
    if (baseline_read(store, 0, &baseline, err) < 0)
        return -1;
    touch_index_read(store, (struct selection){.scope = SCOPE_SESSION}, &index);
    out->present = true;
    for (size_t i = 0; i < baseline.file_count; i++)
        out->kept_bytes += baseline.files[i].state.size;
    for (struct map_entry *entry = NULL; (entry = map_next(&baseline.names, entry));) {
        const struct stored_name *name = entry->value;
        const struct stored_file *file = baseline_file_of(&baseline, name);
        enum gap gap = file ? file_state_gap(&file->state) : GAP_NONE;
        if (gap)
            add_gap(out, store, name->path, gap);
        if (out->has_changes)
            continue;
        const struct touches touches = touches_of(&index, name->path, NULL, NULL);
        out->has_changes = gap || !touches_left_alone(&index, &touches, &name->record);
    }
    for (size_t i = 0; i < baseline.unseen.count; i++)
        add_gap(out, store, baseline.unseen.items[i], GAP_UNSEEN);
    for (size_t i = 0; i < store->segment_count; i++)
        if (store->segments[i].run)
            *ARRAY_PUSH(out->runs, out->run_count) =
                (struct undo_run){store->segments[i].head.from_ns, run_describe(store, &store->segments[i])};
    if (out->gap_count)
        qsort(out->gaps, out->gap_count, sizeof *out->gaps, by_path);
    return 0;
}

void undo_status_free(struct undo_status *status)
{
    for (size_t i = 0; i < status->gap_count; i++)
        free(status->gaps[i].path);
    for (size_t i = 0; i < status->run_count; i++)
        free(status->runs[i].text);
    free(status->runs);
    free(status->gaps);
    *status = (struct undo_status){0};
}
