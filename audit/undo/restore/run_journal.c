#include "audit/undo/restore/run_journal.h"

#include "audit/undo/fs/checksum.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"

#define UNFINISHED RUNS_FOLDER "/new"

static void flush(struct run_journal *run)
{
    if (journal_flush(&run->journal) < 0)
        run->failure = run->failure ?: errno;
}

/* A rebuildable tree, whose entries the plan has not listed. */
static bool is_unlisted(const struct entry *entry)
{
    return S_ISDIR(entry->now.mode) && (entry->holds || (entry->original && entry->original->file->opaque));
}

static uint32_t number_of(struct run_journal *run, const struct node *node)
{
    struct map_entry *entry = map_entry(&run->files, &node->identity, sizeof node->identity);
    entry->value = entry->value ?: (void *)run->files.count;
    return (uint32_t)(uintptr_t)entry->value;
}

static void add_xattrs(struct run_journal *run, const struct entry *entry, uint32_t file)
{
    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_BUF struct buf xattrs = {0};
    const struct xattrs_record record = {.file = file, .changed = entry->xattrs_differ};
    if (entry->now.mode && (!file || record.changed) && place_open(entry->path, &place) == 0 &&
        xattrs_read(place, &xattrs) == 0 && (xattrs.length > 0 || record.changed))
        journal_add_xattrs(&run->journal, record, entry->path, &xattrs);
}

static void add_entry(struct run_journal *run, const struct entry *entry, uint32_t actor)
{
    struct name_record name = {.node = entry->now, .opaque = is_unlisted(entry) ? GAP_REBUILDABLE : GAP_NONE};
    if (S_ISREG(name.node.mode) || name.opaque)
        name.file = number_of(run, &name.node);
    journal_add_name(&run->journal, &name, entry->path, entry->now_link ?: "");
    add_xattrs(run, entry, name.file);
    if (!entry_is_active(entry))
        return;
    struct touch_record touch = {clock_wall_ns(), .actor = actor, .deep = entry->action >= ACTION_REMOVE};
    if (S_ISREG(name.node.mode))
        touch.identity = name.node.identity;
    journal_add_about(&run->journal, RECORD_TOUCH, &touch, sizeof touch, entry->path);
    const struct file_state gone = {.file = name.file, .gone = GAP_REBUILDABLE};
    if (name.opaque && touch.deep && !entry->holds)
        journal_add(&run->journal, RECORD_STATE, &gone, sizeof gone, "", 0);
}

static bool has_work(const struct undo_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        if (entry_is_active(plan->entries[i]))
            return true;
    /* A `redo` that finds all as it should be has still dealt with its `undo`. */
    return plan->touches.selection.scope == SCOPE_RUNS;
}

static void add_entries(struct run_journal *run, uint32_t actor)
{
    const struct undo_plan *plan = run->plan;
    struct map needed = {0};
    for (size_t i = plan->count; i-- > 0;) {
        struct entry *entry = plan->entries[i];
        if (!entry_is_active(entry) && !map_get_str(&needed, entry->path))
            continue;
        map_entry_str(&needed, entry->path)->value = entry;
        if (entry->parent)
            map_entry_str(&needed, entry->parent->path)->value = entry;
    }
    for (size_t i = 0; i < plan->count; i++)
        if (map_get_str(&needed, plan->entries[i]->path))
            add_entry(run, plan->entries[i], actor);
    map_free(&needed, NULL);
    for (size_t i = 0; i < plan->count; i++) {
        const struct entry *entry = plan->entries[i];
        if (entry_is_active(entry) && entry->action >= ACTION_REMOVE && S_ISDIR(entry->now.mode))
            journal_add_text(&run->journal, RECORD_COMPLETE, entry->path);
    }
}

/* The journal gets its name only once it is whole, so that a kill leaves none that looks damaged. */
void run_journal_begin(struct run_journal *run, const struct undo_plan *plan)
{
    const struct undo_store *store = plan->store;
    *run = (struct run_journal){.plan = plan, .journal.fd = -1};
    if (!has_work(plan))
        return;
    AUTO_FREE char *name = xasprintf(RUNS_FOLDER "/%u", store->run_count + 1);
    unlinkat(store->folder, UNFINISHED, 0);
    if ((mkdirat(store->folder, RUNS_FOLDER, 0700) == 0 || errno == EEXIST) &&
        journal_create(&run->journal, store->folder, UNFINISHED, store->header->device) == 0) {
        const struct segment_record segment = {clock_wall_ns(), .undone = plan->touches.selection};
        journal_add(&run->journal, RECORD_SEGMENT, &segment, sizeof segment, "", 0);
        add_entries(run, ACTOR_RUN | (store->run_count + 1));
        if (journal_flush(&run->journal) == 0 && fdatasync(run->journal.fd) == 0 &&
            renameat(store->folder, UNFINISHED, store->folder, name) == 0)
            return;
    }
    run->failure = errno;
    journal_close(&run->journal);
    unlinkat(store->folder, UNFINISHED, 0);
}

void run_journal_add_displaced(struct run_journal *run, const struct node *node, struct place place,
                               const char *path)
{
    AUTO_CONTENTS struct contents contents = NO_CONTENTS;
    struct node copy;
    uint32_t file = (uint32_t)(uintptr_t)map_remove(&run->files, &node->identity, sizeof node->identity);
    struct kept_record kept = {.state = {file, KEPT_DISPLACED, .size = node->size, .mtime = node->mtime}};
    if (run->journal.fd < 0 || !file || node_read(place, &copy) < 0 ||
        contents_open_as_owner(place, &copy, &contents) < 0 ||
        checksum_contents(&contents, &kept.checksum) < 0)
        return;
    const char *in_store = path_below(path, run->plan->store->path);
    journal_add_about(&run->journal, RECORD_KEPT, &kept, sizeof kept, in_store ? in_store + 1 : path);
    flush(run);
}

int run_journal_end(struct run_journal *run, int64_t start_ns)
{
    struct run_outcome outcome = {0};
    for (size_t i = 0; i < run->plan->count && run->journal.fd >= 0; i++) {
        const struct entry *entry = run->plan->entries[i];
        outcome.changed += entry_is_active(entry);
        outcome.skipped += entry->selected && entry->problem && *entry->problem;
        if (entry_is_active(entry) && entry->was.mode)
            journal_add_end(&run->journal, entry->path, false);
    }
    if (run->journal.fd >= 0) {
        journal_add(&run->journal, RECORD_OUTCOME, &outcome, sizeof outcome, "", 0);
        flush(run);
        run->journal.header->undo_runs[0] = (struct time_span){start_ns, clock_wall_ns()};
        fdatasync(run->journal.fd);
    }
    journal_close(&run->journal);
    map_free(&run->files, NULL);
    return run->failure;
}
