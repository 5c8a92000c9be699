/* agenttrace diff: the session's net change as a patch. */
#include "audit/undo/diff/diff.h"
#include "cli/commands/changes.h"

static int run(const struct arguments *arguments)
{
    AUTO_CHANGES struct changes changes = {0};
    int status = changes_open(arguments, 0, &changes);
    if (status != 0)
        return status;
    if (changes.none)
        return 0;
    if (changes.session.live && changes.selection.scope == SCOPE_SESSION)
        cli_say("session %s is still running: this is what it has changed so far", changes.session.id);

    struct patch_style style = {.stat = arguments_flag(arguments, "stat"),
                                .binary = arguments_flag(arguments, "binary"),
                                .terminal = isatty(STDOUT_FILENO),
                                .colour = cli_colours_output()};
    AUTO_UNDO_PLAN struct undo_plan *plan = NULL;
    struct error err;
    if (undo_plan_make(changes.store,
                       &(struct plan_options){.paths = &changes.paths, .selection = changes.selection}, &plan,
                       &err) < 0 ||
        plan_write_diff(plan, style, stdout, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    return 0;
}

static const struct cli_option options[] = {
    {.name = "stat", .help = "Show how many lines changed in each file, instead of the patch"},
    {.name = "binary", .help = "Put binary files into the patch, so that 'git apply' takes them too"},
    {0},
};

const struct command command_diff = {
    .name = "diff",
    .operands = "[SESSION] [-- PATH...]",
    .max_operands = 1,
    .takes_paths = true,
    .summary = "Show what a session, a prompt or a step changed, as a patch",
    .description =
        "Compares the state that the session found with the workspace as it is now, for the paths that the "
        "session touched. With --step, --prompt or --since, shows just what those steps did. 'git apply' "
        "accepts the result. Binary files, .git, files changed since the "
        "session and whatever could not be kept are named before the patch. A PATH is a file, a directory or "
        "a glob.",
    .options = {changes_options, options},
    .run = run,
};
