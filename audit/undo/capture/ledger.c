#include "audit/undo/capture/ledger.h"

#include "audit/undo/fs/xattrs.h"
#include "policy/util/alloc.h"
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

static struct tracked_file *file_of(const struct ledger *ledger, const struct node *node)
{
    struct tracked_file *file = map_get(&ledger->files, &node->identity, sizeof node->identity);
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

static struct tracked_file *file_at(struct ledger *ledger, const char *path)
{
    struct node node;
    return look_at(path, &node) < 0 ? NULL : file_of(ledger, &node);
}

static struct tracked_file *track(struct ledger *ledger, const struct node *node, enum gap opaque)
{
    struct map_entry *entry = map_entry(&ledger->files, &node->identity, sizeof node->identity);
    struct tracked_file *file = entry->value;
    if (file && (file->names_unseen > 0 || file->busy)) {
        file->names_unseen -= file->names_unseen > 0;
        return file;
    }
    /* An inode whose names were all seen, under yet another: someone outside the session reused it. */
    entry->value = file = file ? file : xmalloc(sizeof *file);
    *file = (struct tracked_file){
        .state.file = ++ledger->file_count, .names_unseen = opaque ? 0 : node->links - 1, .opaque = opaque};
    return file;
}

static enum gap why_opaque(const struct ledger *ledger, const char *path, struct place place, enum look look)
{
    const char *rest = path_below(path, ledger->workspace);
    if (rest && *rest && tree_is_rebuildable(&ledger->rebuildable, rest + 1))
        return GAP_REBUILDABLE;
    struct node node;
    bool closed = look == LOOK_WALK && !node_allows(place, R_OK | X_OK) && node_read(place, &node) == 0 &&
                  node.uid != geteuid();
    return closed ? GAP_UNREADABLE : GAP_NONE;
}

static uintptr_t note_xattrs(struct ledger *ledger, const char *path, struct place place)
{
    AUTO_BUF struct buf xattrs = {0};
    if (xattrs_read(place, &xattrs) < 0)
        return NOTE_XATTRS_UNREAD;
    if (xattrs.length > 0)
        journal_add_xattrs(&ledger->journal, (struct xattrs_record){0}, path, &xattrs);
    return NOTE_XATTRS;
}

/* Writes down what is at the path. Returns the note's flags, or 0 when the path cannot be read. */
static uintptr_t add_note(struct ledger *ledger, const char *path, enum look look, struct node *node)
{
    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_BUF struct buf text = {0};
    *node = (struct node){0};
    if (place_open_resolved(path, &place) < 0 ? !errno_means_absent() : node_read(place, node) < 0)
        return 0;
    if (S_ISLNK(node->mode) && node_read_link(place, &text) < 0)
        return 0;

    struct name_record record = {.node = *node};
    if (S_ISDIR(node->mode))
        record.opaque = why_opaque(ledger, path, place, look);
    if (S_ISREG(node->mode) || record.opaque)
        record.file = track(ledger, node, record.opaque)->state.file;
    journal_add_name(&ledger->journal, &record, path, buf_str(&text));

    uintptr_t flags = NOTE_MADE | (node->mode ? 0 : NOTE_ABSENT);
    if (S_ISDIR(node->mode))
        flags |= record.opaque ? NOTE_OPAQUE : NOTE_DIRECTORY;
    if (node->mode && !record.file)
        flags |= note_xattrs(ledger, path, place);
    map_entry_str(&ledger->notes, path)->value = (void *)flags;
    return flags;
}

/* If an opaque tree is at `path`, records that something in it changes. */
static bool alter_tree(struct ledger *ledger, const char *path)
{
    if (!ledger->trees_strayed && map_get_str(&ledger->altered_trees, path))
        return true;
    struct tracked_file *tree = file_at(ledger, path);
    if (!tree || !tree->opaque)
        return false;
    if (!tree->state.altered) {
        tree->state.altered = tree->opaque;
        ledger_save_state(ledger, tree);
        map_entry_str(&ledger->altered_trees, path)->value = tree;
    }
    return true;
}

bool ledger_covers(const struct ledger *ledger, const char *path)
{
    if (text_equal(ledger->workspace, "/"))
        return !path_below(path, "/proc") && !path_below(path, "/sys") && !path_below(path, "/dev");
    return path_below(path, ledger->workspace);
}

/* Goes down the path's ancestors, from the workspace on. *open tells whether the path itself may still hold
 * an original that has no note. */
static enum zone descend(struct ledger *ledger, char *path, bool *open)
{
    size_t length = strlen(ledger->workspace);
    for (*open = true; path[length];) {
        char next = path[length];
        path[length] = '\0';
        struct node node;
        uintptr_t flags = (uintptr_t)map_get(&ledger->notes, path, length);
        if (!flags && *open && !(flags = add_note(ledger, path, LOOK_NAME, &node)))
            return ZONE_UNSEEN;
        bool may_be_tree = flags & NOTE_OPAQUE || ledger->trees_strayed;
        if ((may_be_tree && alter_tree(ledger, path)) || flags & NOTE_OPAQUE)
            return ZONE_OPAQUE;
        *open = (flags & (NOTE_DIRECTORY | NOTE_COMPLETE)) == NOTE_DIRECTORY;
        path[length] = next;
        length = (size_t)(strchrnul(path + length + 1, '/') - path);
    }
    return ZONE_TRACKED;
}

static void count_new_child(struct ledger *ledger, const char *path)
{
    if (text_equal(path, ledger->workspace) || !ledger_covers(ledger, path))
        return;
    struct map_entry *parent = map_entry(&ledger->notes, path, path_parent_length(path));
    parent->value = (void *)(flags_of(parent) + NOTE_NEW_CHILD);
    if (flags_of(parent) / NOTE_NEW_CHILD % CROWD == 0 && !ledger->crowded)
        ledger->crowded = xstrdup(parent->key);
}

static struct sighting sight(struct ledger *ledger, const char *path, enum look look, bool open)
{
    struct sighting seen = {.zone = ZONE_TRACKED};
    uintptr_t flags = (uintptr_t)map_get_str(&ledger->notes, path);
    bool readable = true;
    if (!flags && open) {
        flags = add_note(ledger, path, look, &seen.node);
        readable = flags != 0;
        if (flags & NOTE_ABSENT)
            count_new_child(ledger, path);
    } else if (look >= LOOK_ALWAYS ||
               (look == LOOK_FILE && (ledger->files_strayed || (flags && !(flags & NOTE_ABSENT))))) {
        readable = look_at(path, &seen.node) == 0;
    }
    seen.zone = readable ? ZONE_TRACKED : ZONE_UNSEEN;
    seen.file = file_of(ledger, &seen.node);
    seen.noted_directory = (flags & (NOTE_DIRECTORY | NOTE_DEEP)) == NOTE_DIRECTORY;
    seen.noted_opaque = flags & NOTE_OPAQUE;
    return seen;
}

struct sighting ledger_touch(struct ledger *ledger, const char *path, enum look look)
{
    if (!ledger_covers(ledger, path))
        return (struct sighting){.zone = ZONE_OUTSIDE};
    AUTO_FREE char *ancestor = xstrdup(path);
    bool open = true;
    enum zone zone = descend(ledger, ancestor, &open);
    return zone == ZONE_TRACKED ? sight(ledger, path, look, open) : (struct sighting){.zone = zone};
}

struct sighting ledger_touch_outside(struct ledger *ledger, const char *path)
{
    return sight(ledger, path, LOOK_ALWAYS, true);
}

void ledger_keep_xattrs(struct ledger *ledger, const char *path, const struct sighting *seen)
{
    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_BUF struct buf xattrs = {0};
    struct xattrs_record record = {.file = seen->file ? seen->file->state.file : 0, .changed = true};
    uintptr_t flags = seen->file ? 0 : (uintptr_t)map_get_str(&ledger->notes, path);
    bool lost = flags & NOTE_XATTRS_UNREAD;
    if (flags & NOTE_XATTRS) {
        journal_add_xattrs(&ledger->journal, record, path, &xattrs);
        map_entry_str(&ledger->notes, path)->value = (void *)(flags & ~(uintptr_t)NOTE_XATTRS);
    } else if (seen->file && !seen->file->xattrs_kept) {
        seen->file->xattrs_kept = true;
        lost = place_open_resolved(path, &place) < 0 || xattrs_read(place, &xattrs) < 0;
        if (!lost)
            journal_add_xattrs(&ledger->journal, record, path, &xattrs);
    }
    if (lost)
        ledger_add_unseen(ledger, path);
}

void ledger_complete(struct ledger *ledger, const char *path, bool deep)
{
    uintptr_t flags = (uintptr_t)map_get_str(&ledger->notes, path);
    if (!(flags & NOTE_DIRECTORY) || !ledger_covers(ledger, path))
        return;
    if (!(flags & NOTE_COMPLETE))
        journal_add_text(&ledger->journal, RECORD_COMPLETE, path);
    map_entry_str(&ledger->notes, path)->value = (void *)(flags | NOTE_COMPLETE | (deep ? NOTE_DEEP : 0));
}

void ledger_save_state(struct ledger *ledger, const struct tracked_file *file)
{
    journal_add(&ledger->journal, RECORD_STATE, &file->state, sizeof file->state, "", 0);
}

void ledger_add_unseen(struct ledger *ledger, const char *path)
{
    struct map_entry *entry = map_entry_str(&ledger->unseen, path);
    if (!entry->value)
        journal_add_text(&ledger->journal, RECORD_UNSEEN, path);
    entry->value = entry;
}

void ledger_free(struct ledger *ledger)
{
    close_fd(&ledger->journal.fd);
    journal_release(&ledger->journal);
    free(ledger->workspace);
    free(ledger->crowded);
    strv_free(&ledger->rebuildable);
    map_free(&ledger->notes, NULL);
    map_free(&ledger->files, free);
    map_free(&ledger->altered_trees, NULL);
    map_free(&ledger->unseen, NULL);
}
