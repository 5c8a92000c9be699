/* --agent: picks the profile, and adjusts the agent's command line. The profile's file rules depend on
 * which home is used, so cli/run/features/home.c adds them. */
#include "policy/profile.h"

#include "cli/directories.h"
#include "cli/run/login.h"
#include "cli/wrap/shim.h"
#include "policy/profile/rule_text.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/which.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#define HELP_TIMEOUT_MS 120000 /* npx may have to download the agent first */
#define HELP_SIZE_LIMIT (1 << 20)

struct agent {
    struct profile *profile;
    struct login login;
    bool must_ask; /* only its --help can tell whether this version has the supervision arguments */
};

static const struct cli_option options[] = {
    {.name = "agent",
     .value = "NAME|none",
     .configurable = true,
     .help = "Use this agent's profile (default: found from the command)"},
    {0},
};

/* The shim would step aside anyway, but only the real program tells which executable is the agent's. */
static void skip_shim(struct strv *argv)
{
    AUTO_FREE char *found = which(argv->items[0], getenv("PATH"));
    AUTO_FREE char *resolved = found ? realpath(found, NULL) : NULL;
    char *real = resolved && shim_is(resolved) ? shim_real_program(resolved) : NULL;
    if (real) {
        free(argv->items[0]);
        argv->items[0] = real;
    }
}

static int choose(struct run *run, void *state, struct error *err)
{
    struct agent *agent = state;
    skip_shim(&run->argv);
    AUTO_FREE char *directory = xasprintf("%s/" PROFILE_DIRECTORY, directories_config());
    const char *name = arguments_value(run->arguments, "agent");
    if (profile_select(name, run->argv.items, directory, &agent->profile, err) < 0)
        return err->code == ENOENT ? EXIT_USAGE : EXIT_BAD_POLICY;
    run->profile = agent->profile;
    if (!agent->profile)
        return 0;

    AUTO_STRV struct strv words = {0};
    const struct strv *variables = arguments_values(run->arguments, "env");
    for (size_t i = 0; i < run->argv.count + variables->count; i++)
        strv_add(&words, i < run->argv.count ? run->argv.items[i] : variables->items[i - run->argv.count]);
    if (profile_find_providers(agent->profile, &words, err) < 0)
        return EXIT_BAD_POLICY;

    AUTO_BUF struct buf overlay = {0};
    login_plan(&agent->login, run, &overlay);
    return rule_text_apply(agent->profile, &overlay, run->draft, err) < 0 ? EXIT_BAD_POLICY : 0;
}

static void replace_command(struct run *run, struct strv command)
{
    strv_free(&run->argv);
    run->argv = command;
    if (run->task)
        run->task_index = command.count - 1;
}

static void add_supervision_args(struct run *run)
{
    const struct profile *profile = run->profile;
    struct strv command = {0};
    profile_supervised_command(profile, run->argv.items, &command);
    replace_command(run, command);
    AUTO_FREE char *added = strv_join(&profile->supervision.args, " ");
    run_say(run, "starting %s with %s: %s", profile->name, added, profile->supervision.reason);
}

static int prepare(struct run *run, void *state, struct error *err)
{
    struct agent *agent = state;
    if (!agent->profile)
        return 0;
    if (run->task) {
        struct strv command = {0};
        if (profile_task_command(agent->profile, run->argv.items, run->task, &command, err) < 0)
            return EXIT_BAD_POLICY;
        replace_command(run, command);
    }
    if (profile_needs_supervision_args(agent->profile, run->argv.items)) {
        agent->must_ask = !profile_executable_has_supervision_args(agent->profile);
        if (!agent->must_ask)
            add_supervision_args(run);
    }
    /* Without this, some agents look the browser up themselves, and start it by another name. */
    if (agent->login.browser && !run_getenv(run, "BROWSER"))
        run_setenv(run, "BROWSER", agent->login.browser);
    return 0;
}

static void describe(const struct run *run, void *state, struct buf *out)
{
    const struct agent *agent = state;
    if (!run->profile) {
        buf_add_str(out, "profile: none\n");
        return;
    }
    buf_printf(out, "profile: %s (%s)\n", run->profile->name, run->profile->origin);
    AUTO_FREE char *providers = strv_join(&run->profile->providers_in_use, " ");
    if (*providers)
        buf_printf(out, "providers: %s\n", providers);
    if (agent->must_ask)
        buf_printf(out, "added if its --help lists it: %s\n", run->profile->supervision.args.items[0]);
}

static int start(struct run *run, void *state, struct error *err)
{
    struct agent *agent = state;
    return login_start(&agent->login, run, err) < 0 ? EXIT_CANNOT_ENFORCE : 0;
}

/* Runs `AGENT --help`, supervised like everything else. */
static int ask_for_help(struct run *run, struct buf *help, struct outcome *outcome, struct error *err)
{
    AUTO_STRV struct strv argv = {0};
    for (size_t i = 0; i <= run->profile->command_index; i++)
        strv_add(&argv, run->argv.items[i]);
    strv_add(&argv, "--help");
    AUTO_CLOSE int input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int output = memfd_create("help", MFD_CLOEXEC);
    if (input < 0 || output < 0)
        return error_set(err, errno, "cannot capture the help of %s", run->profile->name);

    struct launch launch = run->launch;
    launch.argv = argv.items;
    launch.envp = run->environment.items;
    launch.stdio[0] = input;
    launch.stdio[1] = launch.stdio[2] = output;
    launch.detached = true;
    launch.timeout_ms = run->timeout_ms ? run->timeout_ms : HELP_TIMEOUT_MS;
    /* What keeps this from starting keeps the real command from starting too, and is reported then. */
    struct error ignored;
    if (tracer_run(run->tracer, &launch, outcome, &ignored) < 0)
        return 0;
    if (lseek(output, 0, SEEK_SET) < 0 || fd_read_all(output, HELP_SIZE_LIMIT, help) < 0)
        return error_set(err, errno, "cannot read the help of %s", run->profile->name);
    return 0;
}

static int ready(struct run *run, void *state, struct error *err)
{
    const struct agent *agent = state;
    if (!agent->must_ask)
        return 0;
    AUTO_BUF struct buf help = {0};
    struct outcome outcome = {0};
    if (ask_for_help(run, &help, &outcome, err) < 0)
        return EXIT_CANNOT_ENFORCE;
    if (outcome.signal) {
        error_fill(err, 0, "stopped before %s started", run->profile->name);
        return EXIT_SIGNAL_BASE + outcome.signal;
    }
    if (strstr(buf_str(&help), run->profile->supervision.args.items[0]))
        add_supervision_args(run);
    return 0;
}

static void finish(struct run *run, void *state)
{
    struct agent *agent = state;
    login_finish(&agent->login);
    profile_free(agent->profile);
    run->profile = NULL;
}

const struct feature feature_profile = {
    .options = options,
    .state_size = sizeof(struct agent),
    .layers = choose,
    .prepare = prepare,
    .describe = describe,
    .start = start,
    .ready = ready,
    .finish = finish,
};

static int mark_optional(struct run *run, void *state, struct error *err)
{
    (void)state;
    return run->profile && profile_mark_optional(run->profile, run->draft, err) < 0 ? EXIT_BAD_POLICY : 0;
}

/* A feature of its own, because it must know what the network options have closed. */
const struct feature feature_optional = {.layers = mark_optional};
