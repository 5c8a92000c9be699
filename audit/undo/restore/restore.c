/* Four passes: stage the files, clear the way from the leaves up, put things in place from the root down, and
 * give the directories their modes and times. Each action is one system call as far as the workspace can
 * tell.
 */
#include "audit/undo/restore/restore.h"

#include "audit/undo/capture/lease.h"
#include "audit/undo/restore/displaced.h"
#include "audit/undo/restore/staging.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"

#include <stddef.h>

#define LEASE_NS NS_PER_SECOND

struct restore {
    struct undo_plan *plan;
    struct displaced displaced;
    struct run_journal journal;
    struct lease lease;
};

typedef int action_function(struct restore *restore, struct entry *entry, struct place place);

static void carry_out(struct restore *restore, struct entry *entry, action_function *action, const char *verb)
{
    AUTO_PLACE struct place place = NO_PLACE;
    lease_renew(&restore->lease);
    if (place_open(entry->path, &place) < 0 || action(restore, entry, place) < 0)
        entry_set_problem(entry, "cannot %s: %s", verb, strerror(errno));
}

static void stage(struct restore *restore, struct entry *entry)
{
    if (!entry_is_active(entry) || entry->action != ACTION_RESTORE || !entry->original)
        return;
    lease_renew(&restore->lease);
    entry->original->unplaced++;
    if (original_stage(restore->plan, entry->original) < 0)
        entry_set_problem(entry, "cannot prepare it: %s", strerror(errno));
}

static int clear_tree(struct restore *restore, struct entry *entry, struct place place)
{
    if (entry->holds) {
        errno = EBUSY;
        return entry->holds->staged ? 0 : -1;
    }
    bool unlisted = entry->original && entry->original->file->opaque;
    return unlisted ? displace(&restore->displaced, entry->path)
                    : unlinkat(place.dir, place.name, AT_REMOVEDIR);
}

static int clear_entry(struct restore *restore, struct entry *entry, struct place place)
{
    struct original *held = entry->holds;
    struct node node;
    if (S_ISDIR(entry->now.mode))
        return clear_tree(restore, entry, place);
    if (!held || node_read(place, &node) < 0 || !identity_equal(node.identity, entry->now.identity))
        return displace(&restore->displaced, entry->path);
    /* Just one more name of a file that stays. */
    if ((held->settled || held->staged == STAGED_ITSELF) && node.links > 1)
        return unlinkat(place.dir, place.name, 0);
    return displace(&restore->displaced, entry->path);
}

static void clear(struct restore *restore, struct entry *entry)
{
    if (entry_is_active(entry) && entry->action >= ACTION_REMOVE && entry->now.mode)
        carry_out(restore, entry, clear_entry, "take it out of the way");
}

/* After the owner, since setting that takes a file's capabilities away. */
static void restore_xattrs(struct entry *entry, struct place place)
{
    if (entry->was_xattrs.bytes && xattrs_restore(place, entry->was_xattrs, entry->was.mode) < 0)
        entry_set_problem(entry, "cannot restore its extended attributes: %s", strerror(errno));
}

static int place_entry(struct restore *restore, struct entry *entry, struct place place)
{
    bool directory = S_ISDIR(entry->was.mode);
    int result = 0;
    if (entry->action == ACTION_RESTORE && entry->original)
        result = original_place(restore->plan, entry->original, place);
    else if (entry->action == ACTION_RESTORE)
        result = directory ? mkdirat(place.dir, place.name, 0700)
                           : node_make_special(place, &entry->was, entry->was_link);
    if (result < 0 || directory)
        return result;
    if ((entry->action == ACTION_ATTRIBUTES || !entry->original) &&
        node_set_attributes(place, &entry->was) < 0)
        return -1;
    restore_xattrs(entry, place);
    return 0;
}

static void put_in_place(struct restore *restore, struct entry *entry)
{
    if (entry_is_active(entry) && entry->action != ACTION_REMOVE)
        carry_out(restore, entry, place_entry, "restore it");
}

static int finish_entry(struct restore *restore, struct entry *entry, struct place place)
{
    (void)restore;
    if (node_set_attributes(place, &entry->was) < 0)
        return -1;
    restore_xattrs(entry, place);
    return 0;
}

static void finish_directory(struct restore *restore, struct entry *entry)
{
    struct undo_plan *plan = restore->plan;
    if (entry->parent && entry->action >= ACTION_REMOVE && !entry_is_active(entry))
        entry->parent->unfinished = true;
    if (entry_is_active(entry)) {
        if (S_ISDIR(entry->was.mode))
            carry_out(restore, entry, finish_entry, "restore its mode and times");
        return;
    }
    AUTO_PLACE struct place place = NO_PLACE;
    if (!S_ISDIR(entry->now.mode) || place_open(entry->path, &place) < 0)
        return;
    if (entry->opened && node_set_mode(place, entry->now.mode) < 0)
        entry_set_problem(entry, "cannot give it its mode back: %s", strerror(errno));
    /* Only the owner may set a time, and a directory is restored well enough without. */
    if (entry->selected && !entry->unfinished && !entry->original && S_ISDIR(entry->was.mode) &&
        extent_root_of(&plan->store->extent, entry->path) &&
        !plan_is_later(plan, entry->now.ctime_ns, &entry->now))
        (void)!node_set_times(place, &entry->was);
}

static void apply(struct restore *restore)
{
    struct undo_plan *plan = restore->plan;
    /* The staging directory needs the workspace, which may itself be gone. */
    struct entry *root = map_get_str(&plan->by_path, plan->store->extent.workspace);
    struct entry *early = root && root->action == ACTION_RESTORE ? root : NULL;
    if (early) {
        clear(restore, early);
        put_in_place(restore, early);
    }
    for (size_t i = 0; i < plan->count; i++)
        stage(restore, plan->entries[i]);
    for (size_t i = plan->count; i-- > 0;)
        if (plan->entries[i] != early)
            clear(restore, plan->entries[i]);
    for (size_t i = 0; i < plan->count; i++)
        if (plan->entries[i] != early)
            put_in_place(restore, plan->entries[i]);
    for (size_t i = 0; i < plan->baseline.file_count; i++)
        original_unstage(plan, &plan->originals[i]);
    store_remove_staging(plan->store);
    for (size_t i = plan->count; i-- > 0;)
        finish_directory(restore, plan->entries[i]);
}

/* Notes when this run works, so that the next does not take its traces for someone's edits. */
static int begin_run(const struct undo_store *store, int64_t now, struct lease *lease, struct error *err)
{
    size_t offset = offsetof(struct journal_header, undo_runs) +
                    (store->header->undo_count - 1) % UNDO_RUNS_REMEMBERED * sizeof(struct time_span);
    struct time_span span = {now, now};
    if (journal_patch(store->journal, offset, &span, sizeof span) < 0)
        return error_set(err, errno, "cannot write the undo journal in %s", store->path);
    return lease_start(lease, store->journal, offset + offsetof(struct time_span, until_ns), LEASE_NS, err);
}

int store_restore(struct undo_store *store, const struct plan_options *options, struct restoration *out,
                  struct error *err)
{
    struct restore restore = {.displaced = {.store = store, .journal = &restore.journal}};
    int64_t start_ns = ctime_boundary();
    if (begin_run(store, start_ns, &restore.lease, err) < 0)
        return -1;
    int result = undo_plan_make(store, options, &restore.plan, err);
    if (result == 0) {
        run_journal_begin(&restore.journal, restore.plan);
        apply(&restore);
        *out = (struct restoration){restore.plan, restore.displaced.folders,
                                    run_journal_end(&restore.journal, start_ns)};
    }
    lease_end(&restore.lease);
    return result;
}

void restoration_free(struct restoration *restoration)
{
    undo_plan_free(&restoration->plan);
    strv_free(&restoration->displaced);
}
