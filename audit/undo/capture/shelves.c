#include "audit/undo/capture/shelves.h"

#include "audit/undo/store/journal.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

struct shelves shelves_new(char *path, uint64_t cap)
{
    struct shelves shelves = {
        .folder = -1, .objects = -1, .cap = cap, .lasting.pack = -1, .current.pack = -1};
    shelves.path = path;
    *ARRAY_PUSH(shelves.sizes, shelves.count) = 0;
    return shelves;
}

void shelves_free(struct shelves *shelves)
{
    close_fd(&shelves->lasting.pack);
    close_fd(&shelves->current.pack);
    close_fd(&shelves->objects);
    close_fd(&shelves->folder);
    strv_free(&shelves->unsynced);
    free(shelves->sizes);
    free(shelves->path);
}

struct shelf *shelves_open(struct shelves *shelves, bool lasting)
{
    if (shelves->objects < 0 && (mkdirat(shelves->folder, OBJECTS_FOLDER, 0700) == 0 || errno == EEXIST))
        shelves->objects = openat(shelves->folder, OBJECTS_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (shelves->objects < 0)
        return NULL;
    if (lasting)
        return &shelves->lasting;
    if (!shelves->current.open) {
        if (mkdirat(shelves->objects, shelf_name(shelves->count).text, 0700) < 0)
            return NULL;
        shelves->current = (struct shelf){.number = (uint32_t)shelves->count, .open = true, .pack = -1};
        *ARRAY_PUSH(shelves->sizes, shelves->count) = 0;
    }
    return &shelves->current;
}

int shelf_pack(struct shelves *shelves, struct shelf *shelf, const struct buf *bytes)
{
    if (shelf->pack < 0)
        shelf->pack =
            openat(shelves->objects, pack_name(shelf->number).text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (shelf->pack < 0 || journal_patch(shelf->pack, shelf->pack_length, bytes->data, bytes->length) < 0)
        return -1;
    shelf->pack_length += bytes->length;
    shelves_count(shelves, shelf->number, (int64_t)bytes->length);
    return 0;
}

void shelves_count(struct shelves *shelves, uint64_t shelf, int64_t bytes)
{
    if (shelf > 0 && shelf <= shelves->shed)
        return;
    shelves->sizes[shelf] += (uint64_t)bytes;
    shelves->used += (uint64_t)bytes;
}

static bool fits(const struct shelves *shelves, uint64_t used, uint64_t bytes)
{
    return used <= shelves->cap && bytes <= shelves->cap - used;
}

bool shelves_have_room(const struct shelves *shelves, uint64_t bytes)
{
    return fits(shelves, shelves->used, bytes);
}

bool shelves_can_shed(const struct shelves *shelves, bool lasting)
{
    return shelves->shed + 1 + (shelves->current.open && !lasting) < shelves->count;
}

bool shelves_could_hold(const struct shelves *shelves, uint64_t bytes, bool lasting)
{
    bool current_stays = shelves->current.open && !lasting;
    return fits(shelves, shelves->sizes[0] + (current_stays ? shelves->sizes[shelves->current.number] : 0),
                bytes);
}

char *shelves_shed(struct shelves *shelves)
{
    uint32_t oldest = ++shelves->shed;
    shelves->used -= shelves->sizes[oldest];
    if (oldest == shelves->current.number)
        shelves_retire(shelves);
    return xasprintf("%s/" OBJECTS_FOLDER "/%s", shelves->path, shelf_name(oldest).text);
}

static void list_pack(struct shelves *shelves, struct shelf *shelf)
{
    if (shelf->pack_length > shelf->pack_synced)
        strv_add(&shelves->unsynced, pack_name(shelf->number).text);
    shelf->pack_synced = shelf->pack_length;
}

void shelves_retire(struct shelves *shelves)
{
    list_pack(shelves, &shelves->current);
    close_fd(&shelves->current.pack);
    shelves->current = (struct shelf){.pack = -1};
}

struct strv shelves_take_unsynced(struct shelves *shelves)
{
    list_pack(shelves, &shelves->lasting);
    list_pack(shelves, &shelves->current);
    struct strv names = shelves->unsynced;
    AUTO_STRV struct strv folders = {0};
    shelves->unsynced = (struct strv){0};
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *folder = xstrndup(names.items[i], strcspn(names.items[i], "/"));
        strv_add_unique(&folders, folder);
        strv_add_unique(&folders, shelf_name(0).text);
    }
    for (size_t i = 0; i < folders.count; i++)
        strv_add(&names, folders.items[i]);
    return names;
}
