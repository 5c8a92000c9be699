/* agenttrace undo and redo: each takes changes back, and says what it did. */
#include "audit/undo/restore/restore.h"
#include "audit/undo/store/runs.h"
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
    print_line(verb_for(listing, listing->bulk_goes),
               path_in_workspace(bulk, listing->store->extent.workspace), true, counts);
    listing->bulk_restored = listing->bulk_removed = 0;
}

static void list_done(struct listing *listing, const struct entry *entry)
{
    bool removal = entry->action == ACTION_REMOVE;
    bool directory = S_ISDIR(removal ? entry->now.mode : entry->was.mode);
    size_t length = extent_bulk_length(&listing->store->extent, entry->path, directory);
    *(removal ? &listing->removed : &listing->restored) += 1;
    if (listing->bulk && !path_below(entry->path, listing->bulk))
        end_bulk(listing);
    bool inside = length > 0 && entry->path[length];
    bool whole_tree = entry->original || entry->holds;
    if (!inside && (length == 0 || !directory || whole_tree)) {
        const char *attributes = entry->xattrs_differ ? "extended attributes" : "mode, owner or time";
        print_line(verb_for(listing, removal),
                   path_in_workspace(entry->path, listing->store->extent.workspace), directory,
                   entry->action == ACTION_ATTRIBUTES ? attributes : "");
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
                   path_in_workspace(entry->path, plan->store->extent.workspace), false, entry->problem);
        listing->skipped++;
        listing->force_helps |= entry->changed_since || entry->conflict;
    }
    listing->gaps = plan_each_gap(plan, list_gap, NULL);
}

/* A path that the session never touched is most likely mistyped. */
static size_t tell_unknown_paths(const struct undo_plan *plan, const struct strv *given)
{
    AUTO_FREE char *who = selection_describe(plan->store, plan->touches.selection);
    bool whole = plan->touches.selection.scope == SCOPE_SESSION;
    size_t unknown = 0;
    for (size_t i = 0; i < plan->paths->count; i++) {
        const char *pattern = plan->paths->items[i];
        bool known = path_below(plan->store->extent.workspace, pattern);
        for (size_t j = 0; j < plan->count && !known; j++) {
            const struct entry *entry = plan->entries[j];
            bool covers_all_below = !S_ISDIR(entry->was.mode) || entry->original;
            known =
                (whole || entry->touches.chosen) && (path_is_selected(entry->path, pattern) ||
                                                     (covers_all_below && path_below(pattern, entry->path)));
        }
        if (!known)
            cli_say("%s did not change %s", who, given->items[i]);
        unknown += !known;
    }
    return unknown;
}

static bool lists_nothing(const struct listing *listing)
{
    return listing->restored + listing->removed + listing->skipped + listing->gaps == 0;
}

static void conclude(const struct listing *listing, const struct changes *changes,
                     const struct restoration *done, bool forced)
{
    const char *workspace = listing->store->extent.workspace;
    const char *verb = changes->selection.scope == SCOPE_RUNS ? "redo" : "undo";
    AUTO_FREE char *steps = selection_describe(listing->store, changes->selection);
    bool whole = selection_steps(listing->store, changes->selection).scope == SCOPE_SESSION;
    AUTO_FREE char *what =
        xasprintf("%s%ssession %s", whole ? "" : steps, whole ? "" : " of ", changes->session.id);
    fflush(stdout);
    if (lists_nothing(listing))
        cli_say("nothing to %s for %s in %s", verb, what, workspace);
    else
        cli_say("%s%s%s in %s: %zu restored, %zu removed, %zu skipped, %zu not undoable",
                listing->dry_run ? "dry run for " : "",
                changes->selection.scope == SCOPE_RUNS ? "redo of " : "", what, workspace, listing->restored,
                listing->removed, listing->skipped, listing->gaps);
    for (size_t i = 0; i < done->plan->overlapping.count; i++)
        cli_say("session %s ran at the same time, and changed some of the same files",
                done->plan->overlapping.items[i]);
    for (size_t i = 0; i < done->displaced.count; i++)
        cli_say("what was replaced or removed is kept in %s", done->displaced.items[i]);
    if (done->unrecorded)
        cli_say("this %s could not be recorded, so it cannot be taken back: %s", verb,
                strerror(done->unrecorded));
    if (listing->force_helps && !forced)
        cli_say("--force also undoes what has changed since, and keeps a copy of it");
    if (listing->store->live && !listing->dry_run && listing->restored + listing->removed > 0)
        cli_say("the session is still running: tell the agent that its files have changed");
}

static int take_back(const struct arguments *arguments, bool redo)
{
    bool dry_run = arguments_flag(arguments, "dry-run"), force = arguments_flag(arguments, "force");
    AUTO_CHANGES struct changes changes = {0};
    int status =
        changes_open(arguments, (dry_run ? 0 : STORE_WRITABLE) | (force ? STORE_SALVAGE : 0), &changes);
    if (status != 0)
        return status;
    if (redo && !runs_find_redo(changes.store, &changes.selection))
        return cli_failf(EXIT_NO, "nothing to redo: session %s has no undo left to take back",
                         changes.session.id);
    if (changes.none)
        return cli_failf(0, "nothing to undo: no such step of session %s changed a file", changes.session.id);

    const struct plan_options options = {&changes.paths, changes.selection, force};
    AUTO_RESTORATION struct restoration done = {0};
    struct error err;
    if (dry_run ? undo_plan_make(changes.store, &options, &done.plan, &err) < 0
                : store_restore(changes.store, &options, &done, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);

    struct listing listing = {.store = changes.store, .dry_run = dry_run};
    size_t unknown = tell_unknown_paths(done.plan, arguments_paths(arguments));
    list_plan(&listing, done.plan);
    conclude(&listing, &changes, &done, force);
    if (changes.last && lists_nothing(&listing))
        cli_say("'last' does not move back after an undo; give a number from 'agenttrace steps'");
    return listing.skipped + listing.gaps + unknown > 0 ? EXIT_NO : 0;
}

static int undo(const struct arguments *arguments)
{
    return take_back(arguments, false);
}

static int redo(const struct arguments *arguments)
{
    return take_back(arguments, true);
}

static const struct cli_option options[] = {
    {.name = "dry-run", .letter = 'n', .help = "Say what would be done, and change nothing"},
    {.name = "force", .letter = 'f', .help = "Also take back files that have changed again since"},
    {0},
};

const struct command command_undo = {
    .name = "undo",
    .operands = "[SESSION] [-- PATH...]",
    .max_operands = 1,
    .takes_paths = true,
    .summary = "Take back what a session, a prompt or a step changed",
    .description =
        "Restores contents, modes, times, symlinks and directories, and removes what was made: everything, "
        "or each PATH (a file, a directory or a glob). It works while the session runs. What it replaces or "
        "removes is kept in the session's directory. A file that a later step, another session or you have "
        "changed since is named and skipped. The exit status is 1 when something was skipped or had not been "
        "kept. An undo that was interrupted can be run again.",
    .options = {changes_options, options},
    .run = undo,
};

const struct command command_redo = {
    .name = "redo",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "Take back the last undo",
    .description =
        "Puts back what the session's last undo replaced or removed. Run again, it takes back the undo "
        "before that. A file that has changed since is named and skipped. The exit status is 1 when "
        "something was "
        "skipped, or there is no undo to take back.",
    .options = {options},
    .run = redo,
};
