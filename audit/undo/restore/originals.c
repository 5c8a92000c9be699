/* Finds out where the contents of each original are: in the store, or still in the workspace. */
#include "audit/undo/restore/plan.h"

#include "audit/undo/fs/checksum.h"
#include "audit/undo/restore/staging.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"

struct likeness {
    uint64_t size;
    struct timespec mtime;
};

static bool looks_like(const struct node *node, uint64_t size, struct timespec mtime)
{
    return node->size == size && time_equal(node->mtime, mtime);
}

int original_open(const struct undo_plan *plan, const struct original *original, struct contents *out)
{
    AUTO_PLACE struct place place = NO_PLACE;
    struct object_name staged = original_staged_name(original);
    errno = ENOENT;
    switch (original->source) {
    case SOURCE_NONE:
        return -1;
    case SOURCE_MEMORY:
        *out = (struct contents){.fd = -1, .bytes = original->bytes, .size = original->file->state.size};
        return 0;
    case SOURCE_WORKSPACE:
        return original->anchor ? contents_open_path(original->anchor->path, &original->anchor->now, out)
                                : -1;
    case SOURCE_STAGING:
        return contents_open_as_owner((struct place){plan->staging, staged.text}, &original->source_node,
                                      out);
    default:
        return place_open(original->source_path, &place) < 0
                   ? -1
                   : contents_open_as_owner(place, &original->source_node, out);
    }
}

/* Takes the source, unless it has other contents than those that were kept. */
static bool try_source(const struct undo_plan *plan, struct original *original, enum source source)
{
    AUTO_CONTENTS struct contents contents = NO_CONTENTS;
    const struct kept_record *kept = original->file->kept;
    uint64_t checksum = 0;
    original->source = source;
    if (kept && (original_open(plan, original, &contents) < 0 ||
                 checksum_contents(&contents, &checksum) < 0 || checksum != kept->checksum))
        original->source = SOURCE_NONE;
    return original->source != SOURCE_NONE;
}

static bool try_staged(const struct undo_plan *plan, struct original *original)
{
    struct object_name name = original_staged_name(original);
    if (plan->staging < 0 ||
        node_read((struct place){plan->staging, name.text}, &original->source_node) < 0 ||
        !original->source_node.mode)
        return false;
    if (!try_source(plan, original, SOURCE_STAGING) && plan->store->writable)
        unlinkat(plan->staging, name.text, 0);
    return original->source != SOURCE_NONE;
}

static bool try_file(const struct undo_plan *plan, struct original *original, enum keeping keeping)
{
    const struct stored_file *file = original->file;
    const char *store = plan->store->resolved_path;
    free(original->source_path);
    if (keeping == KEPT_DISPLACED) {
        const char *path = (const char *)(file->kept + 1);
        original->source_path = path[0] == '/' ? xstrdup(path) : path_child(store, path);
    } else {
        struct object_name name = file->kept ? object_name(file->kept->shelf, file->kept->state.file, keeping)
                                             : object_name(0, file->id, keeping);
        original->source_path = xasprintf("%s/" OBJECTS_FOLDER "/%s", store, name.text);
    }
    return node_read_path(original->source_path, &original->source_node) == 0 && original->source_node.mode &&
           try_source(plan, original, keeping == KEPT_AS_LINK ? SOURCE_LINK : SOURCE_COPY);
}

static bool try_stored(struct undo_plan *plan, struct original *original)
{
    const struct stored_file *file = original->file;
    bool packed = file->state.kept == KEPT_IN_PACK;
    original->bytes = packed ? store_packed_bytes(plan->store, file->kept) : file->bytes;
    if (original->bytes || packed)
        return original->bytes && try_source(plan, original, SOURCE_MEMORY);
    if (file->kept)
        return try_file(plan, original, file->state.kept);
    /* In format 1, `undo` took links out of the store and put copies in, without a word in the journal. */
    return plan->store->format == 1 &&
           (try_file(plan, original, KEPT_AS_COPY) || try_file(plan, original, KEPT_AS_LINK));
}

static void find_stored(struct undo_plan *plan, struct original *original, struct stored_file *file)
{
    if (try_staged(plan, original) || try_stored(plan, original) || !file->state.kept ||
        file->state.kept == KEPT_AS_LINK)
        return;
    bool shed = file->kept && file->kept->shelf > 0 && file->kept->shelf <= plan->store->shelves_shed;
    file->state.altered = shed ? GAP_SHED : GAP_DAMAGED;
    original->lost = true;
}

static bool has_contents_of(const struct undo_plan *plan, const struct entry *entry,
                            const struct original *original)
{
    if (original->source != SOURCE_MEMORY &&
        identity_equal(entry->now.identity, original->source_node.identity))
        return true;
    AUTO_CONTENTS struct contents before = NO_CONTENTS;
    AUTO_CONTENTS struct contents now = NO_CONTENTS;
    return S_ISREG(entry->now.mode) && original_open(plan, original, &before) == 0 &&
           before.size == entry->now.size && contents_open_path(entry->path, &entry->now, &now) == 0 &&
           contents_equal(&before, &now);
}

/* `by_inode` leads to the first entry of each inode, which speaks for all of its names. */
static struct entry *first_name(const struct map *by_inode, struct identity identity)
{
    return map_get(by_inode, &identity, sizeof identity);
}

static void claim(struct original *original, struct entry *first)
{
    first->holds = original;
    original->anchor = first;
    if (original->source == SOURCE_NONE)
        original->source = SOURCE_WORKSPACE;
}

/* Two originals had the same contents, so comparing cannot tell which of them this file is. If it has the
 * other one's name, it is taken for the other one, which then needs no restoring. */
static bool is_twin_at_home(const struct undo_plan *plan, const struct entry *entry,
                            const struct original *original)
{
    const struct original *twin = entry->original;
    bool certain = identity_equal(entry->now.identity, original->source_node.identity) ||
                   (entry->now.birth_ns && entry->now.birth_ns == original->node.birth_ns);
    return !certain && twin && twin != original && twin->source != SOURCE_NONE &&
           has_contents_of(plan, entry, twin);
}

static void claim_own_inode(const struct undo_plan *plan, const struct map *by_inode,
                            struct original *original)
{
    const struct stored_file *file = original->file;
    bool staged = original->source == SOURCE_STAGING;
    struct entry *first = first_name(by_inode, staged ? original->source_node.identity : file->node.identity);
    if (!first || first->holds || (first->now.mode & S_IFMT) != (file->node.mode & S_IFMT))
        return;
    if (!staged && plan_is_heir(plan, &first->now, file))
        return;
    /* Nothing says whether a file that was kept has been removed, and its inode number given away. */
    if (original->lost && (!file->node.birth_ns || first->now.birth_ns != file->node.birth_ns))
        return;
    if (original->source == SOURCE_NONE
            ? !file->state.gone
            : has_contents_of(plan, first, original) && !is_twin_at_home(plan, first, original))
        claim(original, first);
}

/* An earlier `undo` may have put the contents back in a new inode. */
static void claim_equal_file(const struct undo_plan *plan, const struct map *by_inode,
                             const struct entry *entry)
{
    struct original *original = entry->original;
    if (!original || original->anchor || original->source == SOURCE_STAGING || !S_ISREG(entry->now.mode) ||
        original->file->opaque || entry->now.links > original->node.links)
        return;
    struct entry *first = first_name(by_inode, entry->now.identity);
    bool equal = original->source != SOURCE_NONE
                     ? has_contents_of(plan, entry, original)
                     : !file_state_gap(&original->file->state) &&
                           looks_like(&entry->now, original->node.size, original->node.mtime);
    if (equal && !first->holds)
        claim(original, first);
}

/* Undoing a later session gives a file that this one only moved a new inode. Size and time still tell it,
 * if no other file has them. */
static void claim_likenesses(struct undo_plan *plan, const struct map *by_inode)
{
    struct map candidates = {0};
    struct entry ambiguous = {0};
    for (struct map_entry *item = NULL; (item = map_next(by_inode, item));) {
        struct entry *entry = item->value;
        if (entry->holds || !S_ISREG(entry->now.mode) ||
            entry->now.birth_ns <= plan->store->header->session.until_ns)
            continue;
        struct likeness key = {entry->now.size, entry->now.mtime};
        struct map_entry *slot = map_entry(&candidates, &key, sizeof key);
        slot->value = slot->value ? &ambiguous : entry;
    }
    for (size_t i = 0; i < plan->baseline.file_count; i++) {
        struct original *original = &plan->originals[i];
        struct likeness key = {original->node.size, original->node.mtime};
        struct entry *entry = map_get(&candidates, &key, sizeof key);
        if (entry && entry != &ambiguous && !entry->holds && original->source == SOURCE_NONE &&
            !original->file->opaque && !file_state_gap(&original->file->state))
            claim(original, entry);
    }
    map_free(&candidates, NULL);
}

/* Format 1 kept a deleted file as a hard link, which a process that had it open could still write to. A write
 * gives it another size, or an mtime between the session's start and its ctime. Any other mtime was set by
 * hand. */
static bool was_written_in_store(const struct undo_plan *plan, const struct original *original)
{
    const struct file_state *state = &original->file->state;
    const struct node *link = &original->source_node;
    bool recent = link->mtime.tv_sec >= plan->store->header->session.from_ns / NS_PER_SECOND - 1 &&
                  link->mtime.tv_sec <= link->ctime_ns / NS_PER_SECOND;
    return link->size != state->size || (recent && !time_equal(link->mtime, state->mtime));
}

static const char *find_gap(struct undo_plan *plan, struct original *original)
{
    const struct file_state *state = &original->file->state;
    const struct node *found =
        original->source == SOURCE_WORKSPACE ? &original->anchor->now : &original->source_node;
    if (original->source == SOURCE_NONE)
        return file_state_gap(state) ? gap_reason(file_state_gap(state))
                                     : "it was only moved or linked, and has gone since";
    if (state->altered)
        return gap_reason(state->altered);
    if (original->source == SOURCE_LINK && was_written_in_store(plan, original))
        return "it was written to after its deletion, by a process that had it open";
    if (original->source != SOURCE_WORKSPACE || original->file->opaque ||
        looks_like(found, original->node.size, original->node.mtime))
        return NULL;
    if (state->left == GAP_OPEN)
        return gap_reason(GAP_OPEN);
    if (plan->store->damaged)
        return gap_reason(GAP_DAMAGED);
    original->edited_since = entry_is_later(plan, original->anchor);
    if (original->edited_since)
        return "the session left its contents alone, so they were not kept, and they have changed since";
    return found->size != original->node.size ? gap_reason(GAP_OUTSIDE) : NULL;
}

void plan_find_originals(struct undo_plan *plan)
{
    struct map by_inode = {0};
    for (size_t i = plan->count; i-- > 0;) {
        struct entry *entry = plan->entries[i];
        if (entry->now.mode)
            map_entry(&by_inode, &entry->now.identity, sizeof entry->now.identity)->value = entry;
    }
    for (size_t i = 0; i < plan->baseline.file_count; i++)
        find_stored(plan, &plan->originals[i], &plan->baseline.files[i]);
    /* Originals that were not kept claim their inodes first, since the workspace is their only source. A kept
     * one with equal contents could otherwise claim the same file, through a reused inode number. */
    for (int stored = 0; stored <= 1; stored++)
        for (size_t i = 0; i < plan->baseline.file_count; i++)
            if (!plan->originals[i].anchor && (plan->originals[i].source != SOURCE_NONE) == stored)
                claim_own_inode(plan, &by_inode, &plan->originals[i]);
    for (size_t i = 0; i < plan->count; i++)
        claim_equal_file(plan, &by_inode, plan->entries[i]);
    claim_likenesses(plan, &by_inode);

    for (size_t i = 0; i < plan->count; i++) {
        struct entry *entry = plan->entries[i];
        entry->holds = entry->now.mode ? first_name(&by_inode, entry->now.identity)->holds : NULL;
        if (entry->holds && entry->holds == entry->original)
            entry->holds->settled = true;
    }
    map_free(&by_inode, NULL);

    for (size_t i = 0; i < plan->baseline.file_count; i++) {
        struct original *original = &plan->originals[i];
        original->gap = find_gap(plan, original);
        /* Other contents under the old time would fool build tools and backups. */
        if (original->gap || original->file->opaque)
            original->node.mtime.tv_nsec = UTIME_OMIT;
    }
}
