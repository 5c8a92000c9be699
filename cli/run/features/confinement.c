/* `run`'s kernel confinement: the user, capabilities, Landlock, --fast and --require. */
#include "cli/run/run.h"

#include "cli/directories.h"
#include "cli/run/placeholders.h"
#include "cli/run/settings.h"
#include "policy/revision.h"
#include "policy/util/text.h"
#include "tracer/confine/privileges.h"
#include "tracer/confine/wall.h"

#include <fcntl.h>
#include <sys/stat.h>

struct confinement {
    struct privileges privileges;
    struct wall wall;
    struct placeholders placeholders;
    int landlock_abi;
    bool obeys_file_modes;
};

static const struct cli_option options[] = {
    {.name = "fast",
     .configurable = true,
     .help = "Leave reads to the kernel: they are enforced, but do not stop and are not recorded"},
    {.name = "user", .value = "NAME", .configurable = true, .help = "As root, run the command as this user"},
    {.name = "keep-caps", .help = "As root, leave the command its capabilities"},
    {.name = "require",
     .value = "LAYER",
     .choices = "ptrace|seccomp|pinning|capabilities|landlock|signal-scope|gate",
     .repeatable = true,
     .configurable = true,
     .help = "Refuse to start without this layer"},
    {0},
};

static int choose_user(struct run *run, void *state, struct error *err)
{
    struct privileges *privileges = &((struct confinement *)state)->privileges;
    const char *name = arguments_value(run->arguments, "user");
    if (!name)
        return 0;
    if (privileges_set_user(privileges, name, err) < 0) {
        error_add_context(err, "--user");
        return EXIT_USAGE;
    }
    if (privileges->uid != 0 && arguments_flag(run->arguments, "keep-caps")) {
        error_fill(err, 0, "--keep-caps cannot be combined with --user %s, who has no capabilities", name);
        return EXIT_USAGE;
    }
    if (geteuid() == 0)
        return 0;
    if (privileges->uid != geteuid() || (strchr(name, ':') && privileges->gid != getegid())) {
        error_fill(err, 0, "--user %s: only root can run a command as another user", name);
        return EXIT_CANNOT_ENFORCE;
    }
    privileges_free(privileges);
    return 0;
}

/* Why a layer is off, or NULL when it is on. */

static const char *without_capability_drop(const struct run *run)
{
    if (run->audit_only)
        return "--audit-only leaves capabilities alone";
    return arguments_flag(run->arguments, "keep-caps") ? "--keep-caps is given" : NULL;
}

static const char *without_file_wall(const struct run *run, int abi)
{
    if (run->audit_only)
        return "--audit-only sets up no Landlock ruleset";
    if (policy_settings(run->policy)->nested_sandboxes)
        return "nested sandboxes are allowed, and Landlock file rules would break them";
    return abi < LANDLOCK_ABI_FILES ? "the kernel lacks Landlock ABI 2 (Linux 5.19)" : NULL;
}

static const char *without_signal_scope(const struct run *run, int abi)
{
    if (run->audit_only)
        return "--audit-only sets up no Landlock ruleset";
    if (policy_allows_outside_signals(run->policy))
        return "the policy allows signals to processes outside the session";
    return abi < LANDLOCK_ABI_SIGNALS ? "the kernel lacks Landlock ABI 6 (Linux 6.12)" : NULL;
}

static int settle_layers(struct run *run, int abi, struct error *err)
{
    /* Without any of the first three the tracer starts no command. */
    const struct {
        const char *name;
        const char *absence;
    } layers[] = {
        {"ptrace", NULL},
        {"seccomp", NULL},
        {"pinning", NULL},
        {"capabilities", without_capability_drop(run)},
        {"landlock", without_file_wall(run, abi)},
        {"signal-scope", without_signal_scope(run, abi)},
        {"gate", strv_contains(&run->layers, "gate") ? NULL : "the network options leave it out"},
    };
    const struct strv *required = arguments_values(run->arguments, "require");
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        if (!layers[i].absence)
            strv_add_unique(&run->layers, layers[i].name);
        else if (strv_contains(required, layers[i].name))
            return error_set(err, 0, "the required layer %s is off: %s", layers[i].name, layers[i].absence);
    }
    return 0;
}

static void leave_reads_to_kernel(struct run *run, struct confinement *confinement)
{
    struct error why;
    const char *obstacle = without_file_wall(run, confinement->landlock_abi);
    AUTO_STRV struct strv settings = {0};
    if (!obstacle && (settings_without_copies(run->policy, &settings, &why) < 0 ||
                      wall_plan_reads(&confinement->wall, run->policy, &why) < 0))
        obstacle = why.message;
    if (obstacle) {
        run_say(run, "--fast has no effect, and reads keep stopping: %s", obstacle);
        return;
    }
    for (size_t i = 0; i < settings.count; i++)
        strv_add(&confinement->wall.readable, settings.items[i]);
    run->options.skip_reads = true;
    strv_add(&run->not_recorded, "reads (--fast)");
}

static void warn_of_unwritable_workspace(const struct run *run, const struct privileges *privileges)
{
    struct stat found;
    if (geteuid() != 0 || (privileges->keep_all && !privileges->user) || stat(run->workspace, &found) < 0 ||
        privileges_can_write(privileges, run->workspace))
        return;
    if (privileges->user)
        run_say(run, "user %s cannot write the workspace %s: run as its owner with --user %u, or chown it",
                privileges->user, run->workspace, found.st_uid);
    else if (found.st_uid == 0)
        run_say(run,
                "root without capabilities cannot write the workspace %s: chmod u+w it, or pass --keep-caps",
                run->workspace);
    else
        run_say(
            run,
            "root without capabilities cannot write the workspace %s: run as its owner with --user %u, or "
            "pass --keep-caps",
            run->workspace, found.st_uid);
}

/* Rules about "~" follow HOME, so they miss the credentials in another home. */
static void warn_of_other_home(const struct run *run, const struct privileges *privileges)
{
    AUTO_FREE char *home = privileges->home ? realpath(privileges->home, NULL) : NULL;
    if (home && !run->audit_only && !text_equal(home, directories_home()))
        run_say(run,
                "HOME stays %s, so the rules about ~ do not protect %s: start with HOME=%s to change that",
                directories_home(), home, home);
}

static int confine(void *state, struct error *err)
{
    const struct confinement *confinement = state;
    if (privileges_apply(&confinement->privileges, err) < 0)
        return -1;
    return landlock_apply(&confinement->wall, err);
}

static int prepare(struct run *run, void *state, struct error *err)
{
    struct confinement *confinement = state;
    confinement->landlock_abi = landlock_abi();
    if (settle_layers(run, confinement->landlock_abi, err) < 0)
        return EXIT_CANNOT_ENFORCE;

    const struct policy_settings *settings = policy_settings(run->policy);
    struct privileges *privileges = &confinement->privileges;
    privileges->keep_all = !strv_contains(&run->layers, "capabilities");
    privileges->keep_packages = settings->keep_package_caps;
    privileges->keep_setfcap = settings->nested_sandboxes;
    warn_of_unwritable_workspace(run, privileges);
    if (privileges->user) {
        warn_of_other_home(run, privileges);
        run_setenv(run, "USER", privileges->user);
        run_setenv(run, "LOGNAME", privileges->user);
    }

    confinement->wall.restricts_signals = strv_contains(&run->layers, "signal-scope");
    if (!run->dry_run)
        placeholders_hold(&confinement->placeholders);
    if (arguments_flag(run->arguments, "fast"))
        leave_reads_to_kernel(run, confinement);
    run->launch.confine = confine;
    run->launch.confine_context = confinement;
    return 0;
}

static void describe(const struct run *run, void *state, struct buf *out)
{
    const struct confinement *confinement = state;
    buf_printf(out, "landlock abi: %d\n", confinement->landlock_abi);
    if (confinement->privileges.user)
        buf_printf(out, "user: %s\n", confinement->privileges.user);
    if (run->options.skip_reads)
        buf_add_str(out, "reads: left to Landlock, and not recorded\n");
}

/* The wall is planned last, when the directories that other features make are there to be granted. */
static int start(struct run *run, void *state, struct error *err)
{
    (void)err;
    struct confinement *confinement = state;
    placeholders_hold(&confinement->placeholders);
    placeholders_add(&confinement->placeholders, &confinement->wall.missing);
    if (!strv_contains(&run->layers, "landlock"))
        return 0;
    /* The wide trees go first, so that the policy's own patterns below them need no look at the disk. */
    if (!run->fixed_by)
        wall_plan_live_grants(&confinement->wall);
    wall_plan_files(&confinement->wall, run->policy);
    return 0;
}

/* Refuses a live grant that the Landlock wall would defeat. The call would otherwise go on failing, while the
 * record showed it as allowed. */
static int admit(const struct run *run, void *state, const struct opening *opening, struct error *err)
{
    (void)run;
    const struct wall *wall = &((const struct confinement *)state)->wall;
    const char *obstacle = NULL;
    if (opening->reads && !wall_admits_reading(wall, opening->base))
        obstacle = "under --fast, Landlock decides on reads";
    else if (opening->changes && !wall_admits_changing(wall, opening->base))
        obstacle = "Landlock keeps the system's own trees, and new ones in /, from being changed";
    else if (opening->kind == KIND_SIGNAL && wall->restricts_signals)
        obstacle = "Landlock keeps signals inside the session";
    if (!obstacle)
        return 0;
    return error_set(err, 0,
                     "only a new `agenttrace run` can be granted %s: %s, and its rules cannot be widened",
                     opening->subject, obstacle);
}

static bool can_use(const char *directory)
{
    return faccessat(AT_FDCWD, directory, R_OK | W_OK | X_OK, AT_EACCESS) == 0;
}

/* The tracer answers a call that is bound to fail from its own lookup. With root's capabilities it would
 * look into directories that the command cannot search, and give the wrong error. */
static int ready(struct run *run, void *state, struct error *err)
{
    (void)err;
    struct confinement *confinement = state;
    const struct privileges *privileges = &confinement->privileges;
    if (geteuid() != 0 || privileges->user || privileges->keep_all || privileges->keep_packages)
        return 0;
    confinement->obeys_file_modes = privileges_obey_file_modes(true);
    if (!can_use(run->session_directory) || !can_use(run->workspace))
        privileges_obey_file_modes(false);
    return 0;
}

static void finish(struct run *run, void *state)
{
    (void)run;
    struct confinement *confinement = state;
    if (confinement->obeys_file_modes)
        privileges_obey_file_modes(false);
    placeholders_release(&confinement->placeholders);
    privileges_free(&confinement->privileges);
    wall_free(&confinement->wall);
}

const struct feature feature_confinement = {
    .options = options,
    .state_size = sizeof(struct confinement),
    .layers = choose_user,
    .prepare = prepare,
    .describe = describe,
    .start = start,
    .ready = ready,
    .admit = admit,
    .finish = finish,
};
