/* agenttrace wrap: makes an agent's plain command run supervised. */
#include "cli/command.h"
#include "cli/control/protocol.h"
#include "cli/directories.h"
#include "cli/wrap/install.h"
#include "cli/wrap/shim.h"
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/which.h"

static const struct cli_option options[] = {
    {.name = "dir", .value = "DIR", .help = "Put the shims here (default: $XDG_DATA_HOME/agenttrace/bin)"},
    {.name = "in-place", .help = "Move the real program aside, and put the shim under its name"},
    {0},
};

/* The commands of all known agents, or only those that PATH has. */
static int agent_commands(bool installed, struct strv *names, struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s/" PROFILE_DIRECTORY, directories_config());
    AUTO_STRV struct strv known = {0};
    if (profile_commands(directory, &known, err) < 0)
        return -1;
    for (size_t i = 0; i < known.count; i++) {
        AUTO_FREE char *found = which(known.items[i], getenv("PATH"));
        if (found || !installed)
            strv_add(names, known.items[i]);
    }
    return 0;
}

static bool is_selected(const struct strv *names, const char *shim)
{
    return !names->count || strv_contains(names, path_basename(shim));
}

static int install_one(const struct arguments *arguments, struct strv *shims, const char *name,
                       struct error *err)
{
    if (arguments_flag(arguments, "in-place"))
        return wrap_in_place(shims, name, err);
    const char *given = arguments_value(arguments, "dir");
    AUTO_FREE char *directory = given ? directories_resolve(given) : wrap_default_directory();
    return wrap_in_directory(shims, name, directory, err);
}

static int install(const struct arguments *arguments, struct strv *shims, struct strv *names)
{
    struct error err;
    if (arguments_flag(arguments, "in-place") && arguments_value(arguments, "dir"))
        return cli_failf(EXIT_USAGE, "--in-place and --dir exclude each other");
    if (!names->count && agent_commands(true, names, &err) < 0)
        return cli_fail(EXIT_BAD_POLICY, &err);
    if (!names->count)
        return cli_failf(EXIT_NO, "no known agent is on PATH; name the command to wrap");

    int status = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (install_one(arguments, shims, names->items[i], &err) < 0) {
            status = cli_fail(EXIT_NO, &err);
            continue;
        }
        const char *newest = shims->items[shims->count - 1];
        AUTO_FREE char *problem = wrap_problem(newest);
        if (problem)
            wrap_tell(newest, "not in effect yet: %s", problem);
    }
    return status;
}

static int uninstall(struct strv *shims, const struct strv *names)
{
    AUTO_STRV struct strv chosen = {0};
    for (size_t i = 0; i < shims->count; i++)
        if (is_selected(names, shims->items[i]))
            strv_add(&chosen, shims->items[i]);
    if (!chosen.count)
        puts("nothing to remove");
    int status = 0;
    struct error err;
    for (size_t i = 0; i < chosen.count; i++)
        if (wrap_remove(shims, chosen.items[i], &err) < 0)
            status = cli_fail(EXIT_NO, &err);
    AUTO_FREE char *directory = wrap_default_directory();
    rmdir(directory); /* only if that left it empty */
    return status;
}

static int show_status(const struct strv *shims, const struct strv *names)
{
    int status = 0;
    AUTO_STRV struct strv seen = {0};
    for (size_t i = 0; i < shims->count; i++) {
        const char *shim = shims->items[i];
        if (!is_selected(names, shim))
            continue;
        strv_add(&seen, path_basename(shim));
        AUTO_FREE char *problem = wrap_problem(shim);
        if (problem) {
            wrap_tell(shim, "%s", problem);
            status = EXIT_NO;
        } else {
            wrap_tell(shim, "supervised, through %s", shim);
        }
    }
    for (size_t i = 0; i < names->count; i++) {
        if (!strv_contains(&seen, names->items[i])) {
            wrap_tell(names->items[i], "not wrapped");
            status = EXIT_NO;
        }
    }
    if (!seen.count && !names->count)
        puts("nothing is wrapped");
    return status;
}

/* Adds the shims on PATH that the list lacks: another user may have installed them, or it was lost. */
static void discover(struct strv *shims, const struct strv *names)
{
    struct error ignored;
    AUTO_STRV struct strv known = {0}, found = {0};
    if (!names->count && agent_commands(false, &known, &ignored) == 0)
        names = &known;
    for (size_t i = 0; i < names->count; i++)
        which_all(names->items[i], getenv("PATH"), &found);
    for (size_t i = 0; i < found.count; i++) {
        AUTO_FREE char *path = directories_resolve(found.items[i]);
        if (shim_is(path))
            strv_add_unique(shims, path);
    }
}

/* What a shim calls: `words` are its own path and the user's arguments. */
static int launch(char *const *words)
{
    const char *name = path_basename(words[0]);
    AUTO_FREE char *real = shim_real_program(words[0]);
    if (!real)
        return cli_failf(EXIT_NOT_FOUND, "%s: only its shim %s is on PATH", name, words[0]);

    AUTO_STRV struct strv argv = {0};
    if (!control_inside_session()) {
        strv_add(&argv, directories_binary());
        strv_add(&argv, "run");
        strv_add(&argv, "--");
    }
    strv_add(&argv, real);
    for (words++; *words; words++)
        strv_add(&argv, *words);
    execvp(argv.items[0], argv.items);
    return cli_failf(EXIT_NOT_EXECUTABLE, "cannot run %s: %s", argv.items[0], strerror(errno));
}

static int wrap(const struct arguments *arguments)
{
    const struct strv *operands = arguments_operands(arguments);
    const char *action = operands->items[0];
    if (text_equal(action, "launch") && operands->count > 1)
        return launch(operands->items + 1);

    AUTO_STRV struct strv names = {0}, shims = {0};
    for (size_t i = 1; i < operands->count; i++) {
        const char *name = operands->items[i];
        if (!*name || *name == '.' || strchr(name, '/') || text_equal(name, "agenttrace"))
            return cli_failf(EXIT_USAGE, "'%s' is not the name of an agent's command", name);
        strv_add_unique(&names, name);
    }
    struct error err;
    if (wrap_list_load(&shims, &err) < 0)
        return cli_fail(EXIT_BAD_POLICY, &err);
    if (text_equal(action, "install"))
        return install(arguments, &shims, &names);
    discover(&shims, &names);
    if (text_equal(action, "uninstall"))
        return uninstall(&shims, &names);
    if (text_equal(action, "status"))
        return show_status(&shims, &names);
    return cli_failf(EXIT_USAGE, "wrap takes install, uninstall or status, not '%s'", action);
}

const struct command command_wrap = {
    .name = "wrap",
    .operands = "install|uninstall|status [COMMAND...]",
    .min_operands = 1,
    .max_operands = -1,
    .summary = "Make an agent's plain command run supervised",
    .description =
        "install writes a shim for each COMMAND (default: every known agent on PATH). A shim forwards "
        "all its arguments, refuses to start the agent if agenttrace is gone, and steps aside inside "
        "a session. status exits 1 when a shim is shadowed on PATH or was replaced by an update. "
        "uninstall restores what was there before.",
    .options = {options},
    .run = wrap,
};
