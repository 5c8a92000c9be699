#include "audit/undo/store/store.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <inttypes.h>
#include <sys/file.h>

#define SPARE_STAGING "staging"

static bool path_is_normal(const char *path)
{
    return path[0] == '/' && !strstr(path, "/../") && !text_ends_with(path, "/..") && !strstr(path, "//");
}

static int load_name(struct undo_store *store, const struct journal_view *view, const struct record *record)
{
    const struct name_record *fixed = (const void *)record->body;
    const char *path = record->body + sizeof *fixed;
    if (record->size <= sizeof *fixed || strlen(path) >= record->size - sizeof *fixed ||
        !path_is_normal(path) || fixed->file > store->file_count + 1 || fixed->opaque >= GAP_COUNT ||
        (S_ISREG(fixed->node.mode) || fixed->opaque) != (fixed->file != 0))
        return -1;
    if (fixed->file > store->file_count)
        *ARRAY_PUSH(store->files, store->file_count) =
            (struct stored_file){.node = fixed->node, .state.file = fixed->file, .opaque = fixed->opaque};
    struct map_entry *entry = map_entry_str(&store->names, path);
    if (entry->value)
        return 0;
    struct stored_name *name = entry->value = xmalloc(sizeof *name);
    *name = (struct stored_name){.path = entry->key,
                                 .link_text = path + strlen(path) + 1,
                                 .record = fixed,
                                 .offset = view == &store->view ? (size_t)(record->body - view->bytes) : 0};
    if (fixed->file)
        store->files[fixed->file - 1].names++;
    return 0;
}

static int load_state(struct undo_store *store, const struct record *record)
{
    const struct file_state *state = (const void *)record->body;
    if (record->size < sizeof *state || state->file == 0 || state->file > store->file_count)
        return -1;
    struct stored_file *file = &store->files[state->file - 1];
    if (record->type == RECORD_BYTES) {
        file->bytes = record->body + sizeof *state;
        file->state.size = record->size - sizeof *state;
    }
    if (state->kept == KEPT_IN_JOURNAL && (!file->bytes || state->size != file->state.size))
        return -1;
    file->state = *state;
    file->bytes = state->kept == KEPT_IN_JOURNAL ? file->bytes : NULL;
    return 0;
}

static int load_xattrs(struct undo_store *store, const struct record *record)
{
    const struct xattrs_record *fixed = (const void *)record->body;
    const char *path = record->body + sizeof *fixed;
    if (record->size <= sizeof *fixed || strlen(path) >= record->size - sizeof *fixed ||
        fixed->file > store->file_count)
        return -1;
    size_t head = sizeof *fixed + strlen(path) + 1;
    const struct xattrs xattrs = {record->body + head, record->size - head};
    struct stored_name *name = map_get_str(&store->names, path);
    if (fixed->file) {
        store->files[fixed->file - 1].xattrs = xattrs;
    } else if (name) {
        name->xattrs = name->xattrs.bytes ? name->xattrs : xattrs;
        name->xattrs_changed |= fixed->changed;
    }
    return 0;
}

static int load_record(struct undo_store *store, const struct journal_view *view, const struct record *record)
{
    struct stored_name *name = NULL;
    switch (record->type) {
    case RECORD_WORKSPACE:
        store->workspace = record->body;
        return path_is_normal(record->body) ? 0 : -1;
    case RECORD_REBUILDABLE:
        strv_add(&store->rebuildable, record->body);
        return 0;
    case RECORD_NAME:
        return load_name(store, view, record);
    case RECORD_COMPLETE:
        if ((name = map_get_str(&store->names, record->body)))
            name->complete = true;
        return 0;
    case RECORD_STATE:
    case RECORD_BYTES:
        return load_state(store, record);
    case RECORD_UNSEEN:
        strv_add(&store->unseen, record->body);
        return 0;
    case RECORD_XATTRS:
        return load_xattrs(store, record);
    }
    return -1;
}

int store_load(struct undo_store *store, const struct journal_view *view, struct error *err)
{
    struct record record = {0};
    while (journal_next(view, &record))
        if (load_record(store, view, &record) < 0)
            return error_set(err, 0, "the undo journal is damaged at byte %td", record.body - view->bytes);
    if (view == &store->view)
        store->whole_length = journal_offset_after(view, &record);
    return store->workspace ? 0 : error_set(err, 0, "the undo journal is cut short");
}

static void follow_renumbered_device(struct undo_store *store)
{
    struct node root;
    if (node_read_path(store->workspace, &root) < 0 || !S_ISDIR(root.mode))
        return;
    for (size_t i = 0; i < store->file_count; i++)
        if (store->files[i].node.identity.device == store->header->device)
            store->files[i].node.identity.device = root.identity.device;
}

int undo_store_open(const char *session_dir, bool writable, struct undo_store **out, struct error *err)
{
    AUTO_UNDO_STORE struct undo_store *store = xmalloc(sizeof *store);
    *store = (struct undo_store){
        .path = path_child(session_dir, UNDO_FOLDER), .journal = -1, .objects = -1, .writable = writable};
    store->folder = open(store->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (store->folder >= 0)
        store->journal = openat(store->folder, "journal", (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    if (store->journal < 0)
        return error_set(err, errno, "cannot open the undo store %s", store->path);

    store->live = flock(store->journal, (writable ? LOCK_EX : LOCK_SH) | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    if (writable && store->live)
        return error_set(err, EBUSY, "the undo store is in use");
    if (!writable)
        flock(store->journal, LOCK_UN);

    if (journal_map(store->journal, &store->view, err) < 0 || store_load(store, &store->view, err) < 0)
        return error_prefix(err, "%s", store->path);
    store->header = (const void *)store->view.bytes;
    store->objects = openat(store->folder, "objects", O_PATH | O_DIRECTORY | O_CLOEXEC);
    follow_renumbered_device(store);
    *out = TAKE(store);
    return 0;
}

void undo_store_close(struct undo_store **pointer)
{
    struct undo_store *store = TAKE(*pointer);
    if (!store)
        return;
    journal_unmap(&store->view);
    close_fd(&store->folder);
    close_fd(&store->journal);
    close_fd(&store->objects);
    strv_free(&store->rebuildable);
    strv_free(&store->unseen);
    map_free(&store->names, free);
    buf_free(&store->more_records);
    free(store->files);
    free(store->path);
    free(store);
}

struct stored_file *store_file_of(const struct undo_store *store, const struct stored_name *name)
{
    return name && name->record->file ? &store->files[name->record->file - 1] : NULL;
}

char *store_staging_path(const struct undo_store *store)
{
    AUTO_FREE char *name = xasprintf(".agenttrace-undo-%016" PRIx64, store->header->token);
    return path_child(store->workspace, name);
}

/* In the workspace, a finished file gets to its place by a rename. The store is the fallback. */
int store_open_staging(const struct undo_store *store, bool create)
{
    AUTO_FREE char *path = store_staging_path(store);
    AUTO_PLACE struct place usual = NO_PLACE;
    const struct place places[] = {place_open(path, &usual) == 0 ? usual : (struct place){-1, "."},
                                   {store->folder, SPARE_STAGING}};
    for (int making = 0; making <= create; making++) {
        for (size_t i = 0; i < COUNT_OF(places); i++) {
            if (making && mkdirat(places[i].dir, places[i].name, 0700) < 0)
                continue;
            int fd = openat(places[i].dir, places[i].name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
            if (fd >= 0)
                return fd;
        }
    }
    return -1;
}

void store_remove_staging(const struct undo_store *store)
{
    AUTO_FREE char *path = store_staging_path(store);
    AUTO_PLACE struct place usual = NO_PLACE;
    if (place_open(path, &usual) == 0)
        unlinkat(usual.dir, usual.name, AT_REMOVEDIR);
    unlinkat(store->folder, SPARE_STAGING, AT_REMOVEDIR);
}

size_t store_bulk_length(const struct undo_store *store, const char *path, bool is_directory)
{
    const char *rest = path_below(path, store->workspace);
    if (!rest || !*rest)
        return 0;
    AUTO_FREE char *relative = xstrdup(rest + 1);
    for (char *end = strchrnul(relative, '/');; end = strchrnul(end + 1, '/')) {
        bool last = *end == '\0';
        *end = '\0';
        if (text_equal(path_basename(relative), ".git") ||
            ((!last || is_directory) && tree_is_rebuildable(&store->rebuildable, relative)))
            return (size_t)(rest + 1 - path) + (size_t)(end - relative);
        if (last)
            return 0;
        *end = '/';
    }
}
