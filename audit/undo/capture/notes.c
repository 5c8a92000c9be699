#include "audit/undo/capture/notes.h"

#include "audit/undo/fs/xattrs.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"

/* Bounds the memory that a flood of new files in one old directory can take. */
#define CROWD 20000

enum note_flag {
    NOTE_MADE = 1 << 0, /* every note has it */
    NOTE_ABSENT = 1 << 1,
    NOTE_DIRECTORY = 1 << 2,
    NOTE_OPAQUE = 1 << 3,
    NOTE_COMPLETE = 1 << 4,
    NOTE_DEEP = 1 << 5,
    NOTE_XATTRS = 1 << 6, /* the journal has what extended attributes there are, and no change to them yet */
    NOTE_XATTRS_UNREAD = 1 << 7,
    NOTE_NEW_CHILD = 1 << 8, /* the unit of a count */
};

static uintptr_t flags_of(const struct map_entry *note)
{
    return (uintptr_t)note->value;
}

static bool is_open_directory(uintptr_t flags)
{
    return (flags & (NOTE_DIRECTORY | NOTE_COMPLETE)) == NOTE_DIRECTORY;
}

/* The flags of the nearest path in the map, from `path` upwards. *length is how much of `path` that is. */
static uintptr_t nearest(const struct map *paths, const char *path, size_t *length)
{
    uintptr_t flags = 0;
    for (*length = strlen(path); !(flags = (uintptr_t)map_get(paths, path, *length)) && *length > 1;)
        *length = path_parent_length_of(path, *length);
    return flags;
}

bool notes_know(const struct notes *notes, const char *path)
{
    size_t length = 0;
    uintptr_t flags = nearest(&notes->first, path, &length);
    return flags && (!path[length] || !is_open_directory(flags));
}

static uintptr_t survivor_of(const struct notes *notes, const struct node *node)
{
    return (uintptr_t)map_get(&notes->survivors, &node->identity, sizeof node->identity);
}

static struct tracked_file *file_of(const struct notes *notes, const struct node *node)
{
    struct tracked_file *file = map_get(&notes->files, &node->identity, sizeof node->identity);
    if (!file || file->state.gone)
        return NULL; /* Its inode number may have been given to another. */
    return (file->opaque ? S_ISDIR(node->mode) : S_ISREG(node->mode)) ? file : NULL;
}

static int look_at(const char *path, struct node *node)
{
    AUTO_PLACE struct place place = NO_PLACE;
    *node = (struct node){0};
    if (place_open_resolved(path, &place) < 0)
        return errno_means_absent() ? 0 : -1;
    return node_read(place, node);
}

static struct tracked_file *file_at(struct notes *notes, const char *path)
{
    struct node node;
    return look_at(path, &node) < 0 ? NULL : file_of(notes, &node);
}

static struct tracked_file *track(struct notes *notes, const struct node *node, enum gap opaque, bool first)
{
    struct map_entry *entry = map_entry(&notes->files, &node->identity, sizeof node->identity);
    struct tracked_file *file = entry->value;
    if (file && (file->names_unseen > 0 || file->busy)) {
        file->names_unseen -= file->names_unseen > 0;
        file->from_before |= first;
        return file;
    }
    /* The inode is new to this segment. Or all its hard links have been seen and here is one more, which
     * means that someone outside the session freed the inode and it was reused. Either way it is a new
     * file. */
    entry->value = file = file ? file : xmalloc(sizeof *file);
    *file = (struct tracked_file){.state.file = ++notes->file_count,
                                  .names_unseen = opaque ? 0 : node->links - 1,
                                  .opaque = opaque,
                                  .from_before = first || survivor_of(notes, node)};
    return file;
}

static enum gap why_opaque(const struct notes *notes, const char *path, struct place place,
                           const struct node *node, enum look look)
{
    if (survivor_of(notes, node) > GAP_NONE + 1)
        return (enum gap)(survivor_of(notes, node) - 1);
    /* A directory with a name such as `target` is usually not kept. But if an earlier step made it, and files
     * of the user's have been moved since, one of them may be inside. */
    if (extent_is_rebuildable(&notes->extent, path) && !(notes->survivors_strayed && notes_know(notes, path)))
        return GAP_REBUILDABLE;
    bool closed = look == LOOK_WALK && !node_allows(place, R_OK | X_OK) && node->uid != geteuid();
    return closed ? GAP_UNREADABLE : GAP_NONE;
}

static uintptr_t note_xattrs(struct notes *notes, const char *path, struct place place)
{
    AUTO_BUF struct buf xattrs = {0};
    if (xattrs_read(place, &xattrs) < 0)
        return NOTE_XATTRS_UNREAD;
    if (xattrs.length > 0)
        journal_add_xattrs(&notes->journal, (struct xattrs_record){0}, path, &xattrs);
    return NOTE_XATTRS;
}

/* Writes down what is at the path. Returns the note's flags, or 0 when the path cannot be read. */
static uintptr_t add_note(struct notes *notes, const char *path, enum look look, struct node *node)
{
    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_BUF struct buf text = {0};
    *node = (struct node){0};
    if (place_open_resolved(path, &place) < 0 ? !errno_means_absent() : node_read(place, node) < 0)
        return 0;
    if (S_ISLNK(node->mode) && node_read_link(place, &text) < 0)
        return 0;

    struct name_record record = {.node = *node};
    bool first = !notes_know(notes, path);
    if (S_ISDIR(node->mode))
        record.opaque = why_opaque(notes, path, place, node, look);
    if (S_ISREG(node->mode) || record.opaque)
        record.file = track(notes, node, record.opaque, first)->state.file;
    journal_add_name(&notes->journal, &record, path, buf_str(&text));

    uintptr_t flags = NOTE_MADE | (node->mode ? 0 : NOTE_ABSENT);
    if (S_ISDIR(node->mode))
        flags |= record.opaque ? NOTE_OPAQUE : NOTE_DIRECTORY;
    if (node->mode && !record.file)
        flags |= note_xattrs(notes, path, place);
    map_entry_str(&notes->paths, path)->value = (void *)flags;
    if (first)
        map_entry_str(&notes->first, path)->value = (void *)flags;
    return flags;
}

/* If an opaque tree is at `path`, records that something in it changes. */
static bool alter_tree(struct notes *notes, const char *path)
{
    if (!notes->trees_strayed && map_get_str(&notes->altered_trees, path))
        return true;
    struct tracked_file *tree = file_at(notes, path);
    if (!tree || !tree->opaque)
        return false;
    if (!tree->state.altered) {
        tree->state.altered = tree->opaque;
        notes_save_state(notes, tree);
        map_entry_str(&notes->altered_trees, path)->value = tree;
    }
    return true;
}

bool notes_covers(const struct notes *notes, const char *path)
{
    if (!path_below(path, notes->extent.workspace))
        for (size_t i = 0; i < notes->spared.count; i++)
            if (path_below(path, notes->spared.items[i]))
                return false;
    return extent_root_of(&notes->extent, path);
}

/* Goes down the path's ancestors, from its root on. *open tells whether the path itself may still hold
 * an original that has no note. */
static enum zone descend(struct notes *notes, char *path, bool *open)
{
    size_t length = strlen(extent_root_of(&notes->extent, path));
    for (*open = true; path[length];) {
        char next = path[length];
        path[length] = '\0';
        struct node node;
        uintptr_t flags = (uintptr_t)map_get(&notes->paths, path, length);
        if (!flags && *open && !(flags = add_note(notes, path, LOOK_NAME, &node)))
            return ZONE_UNSEEN;
        bool may_be_tree = flags & NOTE_OPAQUE || notes->trees_strayed;
        if ((may_be_tree && alter_tree(notes, path)) || flags & NOTE_OPAQUE)
            return ZONE_OPAQUE;
        *open = is_open_directory(flags);
        path[length] = next;
        length = (size_t)(strchrnul(path + length + 1, '/') - path);
    }
    return ZONE_TRACKED;
}

static void count_new_child(struct notes *notes, const char *path)
{
    if (!notes_covers(notes, path) || text_equal(path, extent_root_of(&notes->extent, path)))
        return;
    struct map_entry *parent = map_entry(&notes->paths, path, path_parent_length(path));
    parent->value = (void *)(flags_of(parent) + NOTE_NEW_CHILD);
    if (flags_of(parent) / NOTE_NEW_CHILD % CROWD == 0 && !notes->crowded)
        notes->crowded = xstrdup(parent->key);
}

static struct sighting sight(struct notes *notes, const char *path, enum look look, bool open)
{
    struct sighting seen = {.zone = ZONE_TRACKED};
    uintptr_t flags = (uintptr_t)map_get_str(&notes->paths, path);
    bool readable = true;
    if (!flags && open) {
        flags = add_note(notes, path, look, &seen.node);
        readable = flags != 0;
        if (flags & NOTE_ABSENT)
            count_new_child(notes, path);
    } else if (look >= LOOK_ALWAYS ||
               (look == LOOK_FILE && (notes->files_strayed || (flags && !(flags & NOTE_ABSENT))))) {
        readable = look_at(path, &seen.node) == 0;
    }
    seen.zone = readable ? ZONE_TRACKED : ZONE_UNSEEN;
    seen.file = file_of(notes, &seen.node);
    seen.noted_directory = (flags & (NOTE_DIRECTORY | NOTE_DEEP)) == NOTE_DIRECTORY;
    seen.noted_opaque = flags & NOTE_OPAQUE;
    return seen;
}

struct sighting notes_touch(struct notes *notes, const char *path, enum look look)
{
    if (!notes_covers(notes, path))
        return (struct sighting){.zone = ZONE_OUTSIDE};
    AUTO_FREE char *ancestor = xstrdup(path);
    bool open = true;
    enum zone zone = descend(notes, ancestor, &open);
    return zone == ZONE_TRACKED ? sight(notes, path, look, open) : (struct sighting){.zone = zone};
}

struct sighting notes_touch_outside(struct notes *notes, const char *path)
{
    return sight(notes, path, LOOK_ALWAYS, true);
}

void notes_keep_xattrs(struct notes *notes, const char *path, const struct sighting *seen)
{
    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_BUF struct buf xattrs = {0};
    struct xattrs_record record = {.file = seen->file ? seen->file->state.file : 0, .changed = true};
    uintptr_t flags = seen->file ? 0 : (uintptr_t)map_get_str(&notes->paths, path);
    bool lost = flags & NOTE_XATTRS_UNREAD;
    if (flags & NOTE_XATTRS) {
        journal_add_xattrs(&notes->journal, record, path, &xattrs);
        map_entry_str(&notes->paths, path)->value = (void *)(flags & ~(uintptr_t)NOTE_XATTRS);
    } else if (seen->file && !seen->file->xattrs_kept) {
        seen->file->xattrs_kept = true;
        lost = place_open_resolved(path, &place) < 0 || xattrs_read(place, &xattrs) < 0;
        if (!lost)
            journal_add_xattrs(&notes->journal, record, path, &xattrs);
    }
    if (lost)
        notes_add_unseen(notes, path);
}

void notes_complete(struct notes *notes, const char *path, bool deep)
{
    uintptr_t flags = (uintptr_t)map_get_str(&notes->paths, path);
    if (!(flags & NOTE_DIRECTORY) || !notes_covers(notes, path))
        return;
    if (!(flags & NOTE_COMPLETE))
        journal_add_text(&notes->journal, RECORD_COMPLETE, path);
    map_entry_str(&notes->paths, path)->value = (void *)(flags | NOTE_COMPLETE | (deep ? NOTE_DEEP : 0));
    if ((flags = (uintptr_t)map_get_str(&notes->first, path)))
        map_entry_str(&notes->first, path)->value = (void *)(flags | NOTE_COMPLETE);
}

void notes_save_state(struct notes *notes, const struct tracked_file *file)
{
    journal_add(&notes->journal, RECORD_STATE, &file->state, sizeof file->state, "", 0);
}

void notes_add_unseen(struct notes *notes, const char *path)
{
    struct map_entry *entry = map_entry_str(&notes->unseen, path);
    if (!entry->value)
        journal_add_text(&notes->journal, RECORD_UNSEEN, path);
    entry->value = entry;
}

/* What `owners` holds. A touch that would only repeat the path's last one is left out. */
static uintptr_t owner_word(const struct notes *notes, uint32_t actor, bool deep)
{
    return (uintptr_t)notes->settlings << 33 | (uintptr_t)deep << 32 | actor;
}

void notes_attribute(struct notes *notes, const char *path, const struct sighting *seen, uint32_t actor,
                     bool deep)
{
    size_t length = 0;
    uintptr_t flags = nearest(&notes->paths, path, &length);
    uintptr_t owner = (uintptr_t)map_get(&notes->owners, path, length);
    /* One touch of a directory that a step made stands for all that the same step puts there. */
    bool by_ancestor = flags && path[length] && (flags & NOTE_OPAQUE || (uint32_t)owner == actor);
    length = by_ancestor ? length : strlen(path);
    deep |= by_ancestor;
    struct map_entry *entry = map_entry(&notes->owners, path, length);
    owner = (uintptr_t)entry->value;
    /* A change shows under a file's other names too, and only the inode leads to them. */
    bool linked = !S_ISDIR(seen->node.mode) && seen->node.links > 1;
    if (!linked && (owner == owner_word(notes, actor, true) || owner == owner_word(notes, actor, deep)))
        return;
    entry->value = (void *)owner_word(notes, actor, deep);
    struct touch_record touch = {.time_ns = clock_wall_ns(), .actor = actor, .deep = deep};
    if (linked || (!by_ancestor && S_ISREG(seen->node.mode)))
        touch.identity = seen->node.identity;
    journal_add_about(&notes->journal, RECORD_TOUCH, &touch, sizeof touch, entry->key);
    notes->unsettled = true;
    map_entry_str(&notes->unsealed, entry->key)->value = notes;
}

void notes_settle(struct notes *notes, int64_t time_ns, const struct strv *open)
{
    if (!notes->unsettled)
        return;
    journal_add(&notes->journal, RECORD_SETTLED, &time_ns, sizeof time_ns, "", 0);
    notes->settlings++;
    notes->unsettled = open->count > 0;
    for (size_t i = 0; i < open->count; i++) {
        struct touch_record touch = {.time_ns = time_ns, .actor = ACTOR_NONE};
        struct node node;
        if (look_at(open->items[i], &node) == 0 && S_ISREG(node.mode))
            touch.identity = node.identity;
        journal_add_about(&notes->journal, RECORD_TOUCH, &touch, sizeof touch, open->items[i]);
    }
}

void notes_unseal_all(struct notes *notes)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&notes->first, entry));)
        if (!(flags_of(entry) & NOTE_ABSENT))
            map_entry_str(&notes->unsealed, entry->key)->value = notes;
}

static void forget_segment(struct notes *notes)
{
    free(TAKE(notes->crowded));
    map_free(&notes->owners, NULL);
    map_free(&notes->paths, NULL);
    map_free(&notes->files, free);
    map_free(&notes->altered_trees, NULL);
    map_free(&notes->unseen, NULL);
    notes->files_strayed = notes->trees_strayed = false;
}

void notes_begin_segment(struct notes *notes, uint32_t step)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&notes->files, entry));) {
        const struct tracked_file *file = entry->value;
        bool unkept = file->from_before && !file->state.kept && !file->state.altered;
        if (!file->state.gone && (file->opaque || unkept)) {
            map_entry(&notes->survivors, entry->key, entry->key_length)->value =
                (void *)((uintptr_t)file->opaque + 1);
            notes->survivors_strayed |= !file->opaque && notes->files_strayed;
        } else {
            map_remove(&notes->survivors, entry->key, entry->key_length);
        }
    }
    forget_segment(notes);
    const struct segment_record segment = {.from_ns = clock_wall_ns(), .step = step};
    journal_add(&notes->journal, RECORD_SEGMENT, &segment, sizeof segment, "", 0);
}

void notes_free(struct notes *notes)
{
    forget_segment(notes);
    journal_close(&notes->journal);
    extent_free(&notes->extent);
    strv_free(&notes->spared);
    map_free(&notes->first, NULL);
    map_free(&notes->survivors, NULL);
    map_free(&notes->unsealed, NULL);
}
