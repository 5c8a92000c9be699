/* agenttrace undo: takes back a session's changes, and says what it did. */
#include "audit/undo/diff/diff.h"
#include "audit/undo/restore/restore.h"
#include "cli/commands/changes.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

struct listing {
    const struct undo_store *store;
    bool dry_run;
    size_t restored, removed, skipped, gaps;
    bool force_helps;

    /* The .git directory or rebuildable tree whose entries are being summed up. */
    char *bulk;
    bool bulk_goes;
    size_t bulk_restored, bulk_removed;
};

static void print_line(const char *verb, const char *path, bool directory, const char *detail)
{
    AUTO_BUF struct buf line = {0};
    buf_printf(&line, "%-13s ", verb);
    escape_terminal(&line, path);
    buf_add_str(&line, directory ? "/" : "");
    if (*detail) {
        buf_add_str(&line, " (");
        escape_terminal(&line, detail);
        buf_add_char(&line, ')');
    }
    puts(line.data);
}

static const char *verb_for(const struct listing *listing, bool removal)
{
    if (listing->dry_run)
        return removal ? "would remove" : "would restore";
    return removal ? "removed" : "restored";
}

static void end_bulk(struct listing *listing)
{
    AUTO_FREE char *bulk = TAKE(listing->bulk);
    if (!bulk)
        return;
    AUTO_FREE char *counts =
        xasprintf("in it: %zu back, %zu removed", listing->bulk_restored, listing->bulk_removed);
    print_line(verb_for(listing, listing->bulk_goes), path_in_workspace(bulk, listing->store->workspace),
               true, counts);
    listing->bulk_restored = listing->bulk_removed = 0;
}

static void list_done(struct listing *listing, const struct entry *entry)
{
    bool removal = entry->action == ACTION_REMOVE;
    bool directory = S_ISDIR(removal ? entry->now.mode : entry->was.mode);
    size_t length = store_bulk_length(listing->store, entry->path, directory);
    *(removal ? &listing->removed : &listing->restored) += 1;
    if (listing->bulk && !path_below(entry->path, listing->bulk))
        end_bulk(listing);
    bool inside = length > 0 && entry->path[length];
    bool whole_tree = entry->original || entry->holds;
    if (!inside && (length == 0 || !directory || whole_tree)) {
        const char *attributes = entry->xattrs_differ ? "extended attributes" : "mode, owner or time";
        print_line(verb_for(listing, removal), path_in_workspace(entry->path, listing->store->workspace),
                   directory, entry->action == ACTION_ATTRIBUTES ? attributes : "");
        return;
    }
    if (!listing->bulk) {
        listing->bulk = xstrndup(entry->path, length);
        listing->bulk_goes = removal && !inside;
    }
    *(removal ? &listing->bulk_removed : &listing->bulk_restored) += inside;
}

static void list_gap(void *context, const char *path, const char *reason)
{
    (void)context;
    print_line("not undoable", path, false, reason);
}

static void list_plan(struct listing *listing, const struct undo_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        if (entry_is_active(plan->entries[i]))
            list_done(listing, plan->entries[i]);
    end_bulk(listing);
    for (size_t i = 0; i < plan->count; i++) {
        const struct entry *entry = plan->entries[i];
        if (!entry->selected || !entry->problem || !*entry->problem)
            continue;
        print_line(listing->dry_run ? "would skip" : "skipped",
                   path_in_workspace(entry->path, plan->store->workspace), false, entry->problem);
        listing->skipped++;
        listing->force_helps |= entry->changed_since;
    }
    listing->gaps = plan_each_gap(plan, list_gap, NULL);
}

/* A path that the session never touched is most likely mistyped. */
static size_t tell_unknown_paths(const struct undo_plan *plan, const struct strv *given)
{
    size_t unknown = 0;
    for (size_t i = 0; i < plan->paths->count; i++) {
        const char *pattern = plan->paths->items[i];
        bool known = path_below(plan->store->workspace, pattern);
        for (size_t j = 0; j < plan->count && !known; j++) {
            const struct entry *entry = plan->entries[j];
            bool covers_all_below = !S_ISDIR(entry->was.mode) || entry->original;
            known = path_is_selected(entry->path, pattern) ||
                    (covers_all_below && path_below(pattern, entry->path));
        }
        if (!known)
            cli_say("the session did not change %s", given->items[i]);
        unknown += !known;
    }
    return unknown;
}

static void conclude(const struct listing *listing, const char *id, const struct strv *displaced, bool forced)
{
    fflush(stdout);
    if (listing->restored + listing->removed + listing->skipped + listing->gaps == 0)
        cli_say("nothing to undo for session %s in %s", id, listing->store->workspace);
    else
        cli_say("%ssession %s in %s: %zu restored, %zu removed, %zu skipped, %zu not undoable",
                listing->dry_run ? "dry run for " : "", id, listing->store->workspace, listing->restored,
                listing->removed, listing->skipped, listing->gaps);
    for (size_t i = 0; i < displaced->count; i++)
        cli_say("what was replaced or removed is kept in %s", displaced->items[i]);
    if (listing->force_helps && !forced)
        cli_say("--force also undoes what has changed since, and keeps a copy of it");
}

static int run(const struct arguments *arguments)
{
    bool dry_run = arguments_flag(arguments, "dry-run");
    AUTO_CHANGES struct changes changes = {0};
    int status = changes_open(arguments, dry_run ? CHANGES_REHEARSE : CHANGES_UNDO, &changes);
    if (status != 0)
        return status;

    const struct plan_options options = {.paths = &changes.paths,
                                         .force = arguments_flag(arguments, "force")};
    AUTO_UNDO_PLAN struct undo_plan *plan = NULL;
    AUTO_STRV struct strv displaced = {0};
    struct error err;
    if (dry_run ? undo_plan_make(changes.store, &options, &plan, &err) < 0
                : store_restore(changes.store, &options, &plan, &displaced, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);

    struct listing listing = {.store = changes.store, .dry_run = dry_run};
    size_t unknown = tell_unknown_paths(plan, arguments_paths(arguments));
    list_plan(&listing, plan);
    conclude(&listing, changes.session.id, &displaced, options.force);
    return listing.skipped + listing.gaps + unknown > 0 ? EXIT_NO : 0;
}

static const struct cli_option options[] = {
    {.name = "dry-run", .letter = 'n', .help = "Say what would be done, and change nothing"},
    {.name = "force", .letter = 'f', .help = "Also undo files that have changed since the session ended"},
    {0},
};

const struct command command_undo = {
    .name = "undo",
    .operands = "[SESSION] [-- PATH...]",
    .max_operands = 1,
    .takes_paths = true,
    .summary = "Take back what a session changed in the workspace",
    .description =
        "Restores contents, modes, times, symlinks and directories, and removes what the session made: "
        "everything, or each PATH (a file, a directory or a glob). What it replaces or removes is kept in "
        "the session's directory. A file that has changed since the session ended is skipped. The exit "
        "status is 1 when something was skipped or had not been kept, or the session is still running. An "
        "undo that was interrupted can be run again.",
    .options = {options},
    .run = run,
};
