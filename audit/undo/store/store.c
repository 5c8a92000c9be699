#include "audit/undo/store/store.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/units.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/param.h>

#define SPARE_STAGING "staging"

/* The fixed part of each kind of record, and whether a path follows it. */
static const struct {
    size_t size;
    bool has_path;
} shapes[RECORD_TYPE_COUNT] = {
    [RECORD_WORKSPACE] = {0, true},
    [RECORD_NAME] = {sizeof(struct name_record), true},
    [RECORD_COMPLETE] = {0, true},
    [RECORD_STATE] = {sizeof(struct file_state)},
    [RECORD_BYTES] = {sizeof(struct file_state)},
    [RECORD_UNSEEN] = {0, true},
    [RECORD_XATTRS] = {sizeof(struct xattrs_record), true},
    [RECORD_ROOT] = {0, true},
    [RECORD_SEGMENT] = {sizeof(struct segment_record)},
    [RECORD_KEPT] = {sizeof(struct kept_record)},
    [RECORD_TOUCH] = {sizeof(struct touch_record), true},
    [RECORD_SETTLED] = {sizeof(int64_t)},
    [RECORD_END] = {sizeof(struct end_record), true},
    [RECORD_SHED] = {sizeof(uint32_t)},
    [RECORD_OUTCOME] = {sizeof(struct run_outcome)},
};

const char *record_path(const struct record *record)
{
    return record->body + shapes[record->type].size;
}

static bool is_well_formed(const struct record *record)
{
    if (record->type >= RECORD_TYPE_COUNT || record->size < shapes[record->type].size)
        return false;
    const char *path = record_path(record);
    if (shapes[record->type].has_path &&
        (path[0] != '/' || strstr(path, "/../") || text_ends_with(path, "/..") || strstr(path, "//")))
        return false;
    if (record->type != RECORD_NAME && record->type != RECORD_XATTRS)
        return true;
    const struct name_record *name = (const void *)record->body;
    return strlen(path) < record->size - shapes[record->type].size &&
           (record->type == RECORD_XATTRS ||
            (name->opaque < GAP_COUNT && (S_ISREG(name->node.mode) || name->opaque) == (name->file != 0)));
}

static void take_in(struct undo_store *store, struct segment *segment, const struct record *record)
{
    if (record->type == RECORD_WORKSPACE && !store->extent.workspace)
        store->extent.workspace = xstrdup(record->body);
    else if (record->type == RECORD_REBUILDABLE)
        strv_add(&store->extent.rebuildable, record->body);
    else if (record->type == RECORD_ROOT)
        strv_add(&store->extent.roots, record->body);
    else if (record->type == RECORD_SHED)
        store->shelves_shed = *(const uint32_t *)record->body;
    else if (record->type == RECORD_OUTCOME)
        segment->outcome = (const void *)record->body;
}

/* Maps a journal and lists its segments. `run` is 0 for the session's own. */
static int load_journal(struct undo_store *store, int fd, uint32_t run, struct error *err)
{
    struct journal_view view;
    if (journal_map(fd, &view, err) < 0)
        return -1;
    *ARRAY_PUSH(store->views, store->view_count) = view;
    const struct journal_header *header = (const void *)view.bytes;
    struct segment segment = {.view = view, .run = run, .head.from_ns = header->session.from_ns};
    struct record record;
    for (size_t at = view.start, next = at; journal_next(&view, &next, &record); at = next) {
        if (!is_well_formed(&record))
            return error_set(err, 0, "the undo journal is damaged at byte %zu", at);
        take_in(store, &segment, &record);
        if (record.type != RECORD_SEGMENT)
            continue;
        segment.view.end = at;
        if (!run)
            *ARRAY_PUSH(store->segments, store->segment_count) = segment;
        segment.head = *(const struct segment_record *)record.body;
        segment.view.start = next;
        segment.view.end = view.end;
    }
    /* A run's journal that has no segment was killed before it could change anything. */
    if (!run || segment.view.start != view.start)
        *ARRAY_PUSH(store->segments, store->segment_count) = segment;
    return view.damaged ? error_set(err, EBADMSG, "the undo journal is damaged at byte %zu", view.end) : 0;
}

/* Puts the newest segment, which is a run's, among the session's by its time. */
static void sort_in(struct undo_store *store)
{
    struct segment *segments = store->segments, run = segments[store->segment_count - 1];
    size_t at = store->segment_count - 1;
    for (; at > 1 && !segments[at - 1].run && segments[at - 1].head.from_ns > run.head.from_ns; at--)
        segments[at] = segments[at - 1];
    segments[at] = run;
}

static int load_runs(struct undo_store *store, bool salvage, struct error *err)
{
    AUTO_STRV struct strv names = {0};
    if (node_list((struct place){store->folder, RUNS_FOLDER}, &names) < 0)
        return errno_means_absent() ? 0 : error_set(err, errno, "cannot list " RUNS_FOLDER);
    for (size_t i = 0; i < names.count; i++) {
        uint64_t number = 0;
        if (number_parse(names.items[i], UINT16_MAX, &number, err) == 0)
            store->run_count = MAX(store->run_count, (uint32_t)number);
    }
    for (uint32_t run = 1; run <= store->run_count; run++) {
        AUTO_FREE char *name = xasprintf(RUNS_FOLDER "/%u", run);
        AUTO_CLOSE int fd = openat(store->folder, name, O_RDONLY | O_CLOEXEC);
        size_t before = store->segment_count;
        int result = fd < 0 ? error_set(err, EBADMSG, "the undo journal is missing")
                            : load_journal(store, fd, run, err);
        if (result < 0 && !salvage) {
            err->code = EBADMSG;
            return error_prefix(err, "%s", name);
        }
        store->damaged |= result < 0;
        if (store->segment_count > before)
            sort_in(store);
    }
    return 0;
}

static int load(struct undo_store *store, bool salvage, struct error *err)
{
    store->damaged = load_journal(store, store->journal, 0, err) < 0;
    if (store->damaged && !store->extent.workspace)
        err->code = 0;
    if (store->damaged && (!salvage || err->code != EBADMSG))
        return -1;
    if (!store->extent.workspace)
        return error_set(err, 0, "the undo journal is cut short");
    store->header = (const void *)store->views[0].bytes;
    store->format = store->views[0].format;
    return load_runs(store, salvage, err);
}

int undo_store_open(const char *session_dir, unsigned flags, struct undo_store **out, struct error *err)
{
    AUTO_UNDO_STORE struct undo_store *store = xmalloc(sizeof *store);
    bool writable = flags & STORE_WRITABLE;
    *store = (struct undo_store){
        .path = path_child(session_dir, UNDO_FOLDER), .journal = -1, .objects = -1, .writable = writable};
    store->folder = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->folder >= 0)
        store->journal = openat(store->folder, "journal", (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    if (store->journal < 0)
        return error_set(err, errno, "cannot open the undo store %s", store->path);
    if (writable && flock(store->folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return error_set(err, EBUSY, "the undo store is in use");
    store->live = flock(store->journal, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    flock(store->journal, LOCK_UN);

    /* A live session sees the new count at its next change, and waits for the folder's lock. That comes
     * before the journal is read, so that no change is missed. */
    uint32_t count = 0;
    size_t offset = offsetof(struct journal_header, undo_count);
    if (writable && pread(store->journal, &count, sizeof count, (off_t)offset) == sizeof count &&
        journal_patch(store->journal, offset, &(uint32_t){count + 1}, sizeof count) < 0)
        return error_set(err, errno, "cannot write the undo journal in %s", store->path);
    if (load(store, flags & STORE_SALVAGE, err) < 0)
        return error_prefix(err, "%s", store->path);
    store->resolved_path = realpath(store->path, NULL) ?: xstrdup(store->path);
    store->objects = openat(store->folder, OBJECTS_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
    *out = TAKE(store);
    return 0;
}

static void unmap_pack(void *pointer)
{
    journal_unmap(pointer);
    free(pointer);
}

void undo_store_close(struct undo_store **pointer)
{
    struct undo_store *store = TAKE(*pointer);
    if (!store)
        return;
    for (size_t i = 0; i < store->view_count; i++)
        journal_unmap(&store->views[i]);
    close_fd(&store->folder);
    close_fd(&store->journal);
    close_fd(&store->objects);
    extent_free(&store->extent);
    map_free(&store->packs, unmap_pack);
    free(store->views);
    free(store->segments);
    free(store->path);
    free(store->resolved_path);
    free(store);
}

const char *store_packed_bytes(struct undo_store *store, const struct kept_record *kept)
{
    struct map_entry *entry = map_entry(&store->packs, &kept->shelf, sizeof kept->shelf);
    struct journal_view *pack = entry->value;
    if (!pack) {
        AUTO_CLOSE int fd = openat(store->objects, pack_name(kept->shelf).text, O_RDONLY | O_CLOEXEC);
        off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
        void *bytes = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
        entry->value = pack = xcalloc(1, sizeof *pack);
        if (bytes != MAP_FAILED)
            *pack = (struct journal_view){.bytes = bytes, .length = (size_t)size};
    }
    if (kept->state.size == 0)
        return "";
    bool inside = kept->offset <= pack->length && kept->state.size <= pack->length - kept->offset;
    return inside ? pack->bytes + kept->offset : NULL;
}

char *store_staging_path(const struct undo_store *store)
{
    AUTO_FREE char *name = xasprintf(".agenttrace-undo-%016" PRIx64, store->header->token);
    return path_child(store->extent.workspace, name);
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
