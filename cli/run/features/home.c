/* --home, --ephemeral-home, and the private home and temporary directory that a policy can ask for.
 * In the policy, "~" goes on meaning the user's real home, which stays as protected as before. */
#include "cli/directories.h"
#include "cli/run/environment_file.h"
#include "cli/run/home/scratch.h"
#include "cli/run/home/seed.h"
#include "cli/run/run.h"
#include "policy/policy.h"
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/digest.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "tracer/confine/privileges.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

struct home {
    char *path; /* NULL: the user's own */
    struct scratch ephemeral;
    struct scratch temporary;
    bool borrows_login;  /* the user asked for no separate identity: only the policy wants a private home */
    char *conversations; /* with `borrows_login`: where this workspace's are kept, since the home is not */
    struct strv settings;
    struct strv shared;
};

static const struct cli_option options[] = {
    {.name = "home", .value = "NAME", .configurable = true, .help = "Use a private home that is kept"},
    {.name = "ephemeral-home", .configurable = true, .help = "Use a private home that is thrown away"},
    {0},
};

/* These would lead back to the real home. */
static const char *const home_variables[] = {"XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME",
                                             "XDG_STATE_HOME"};

/* The caller frees it. */
static char *real_file(const struct run *run, const char *name)
{
    return run->profile ? profile_home_file(run->profile, name)
                        : xasprintf("%s/%s", directories_home(), name);
}

/* The name that --user gave, or NULL. Only root can change users. */
static const char *other_user(const struct run *run)
{
    return geteuid() == 0 ? arguments_value(run->arguments, "user") : NULL;
}

/* Another user could not reach a directory in root's home. Neither place is the temporary directory,
 * where codex refuses to keep its helpers. The caller frees the result. */
static char *homes_directory(const struct run *run, bool kept)
{
    if (other_user(run))
        return directories_resolve(kept ? "/var/lib/agenttrace-homes" : "/var/tmp");
    AUTO_FREE char *own = xasprintf("%s/homes", directories_data());
    return directories_resolve(own);
}

static int choose_paths(const struct run *run, struct home *home, struct error *err)
{
    const char *name = arguments_overruled(run->arguments, "home", "ephemeral-home")
                           ? NULL
                           : arguments_value(run->arguments, "home");
    bool ephemeral = arguments_flag(run->arguments, "ephemeral-home") &&
                     !arguments_overruled(run->arguments, "ephemeral-home", "home");
    bool by_policy = policy_settings(run->draft)->private_home;
    if (name && ephemeral)
        return error_set(err, 0, "--home and --ephemeral-home exclude each other");
    if (name && (*name == '.' || strlen(name) > NAME_MAX || !variable_name_is_valid(name, strlen(name)) ||
                 text_after(name, SCRATCH_PREFIX)))
        return error_set(err, 0, "--home takes a name of letters, digits, '.', '-' and '_', not '%s'", name);

    AUTO_FREE char *homes = name || ephemeral || by_policy ? homes_directory(run, name != NULL) : NULL;
    if (name) {
        home->path = xasprintf("%s/%s", homes, name);
    } else if (ephemeral || by_policy) {
        home->path = xasprintf("%s/" SCRATCH_PREFIX "%s", homes, run->session_id);
        home->ephemeral.path = xstrdup(home->path);
        home->borrows_login = !ephemeral && run->profile && !other_user(run);
    }
    if (home->borrows_login && run->profile->conversations.count)
        home->conversations = xasprintf("%s/.conversations/%s-%.16s", homes, run->profile->name,
                                        digest_of(run->workspace, strlen(run->workspace)).hex);
    if (by_policy || policy_settings(run->draft)->private_tmp)
        home->temporary.path = scratch_temporary_path(run->session_id, "");
    return 0;
}

static void list_contents(const struct profile *profile, struct home *home)
{
    strv_add(&home->settings, ".gitconfig");
    strv_add(&home->shared, ".agents");
    for (size_t i = 0; profile && i < profile->settings.count; i++)
        strv_add_unique(&home->settings, profile->settings.items[i]);
    for (size_t i = 0; profile && i < profile->shared.count; i++)
        strv_add_unique(&home->shared, profile->shared.items[i]);
}

static int grant_path(struct run *run, enum grant_kind kind, const char *name, const char *path,
                      struct error *err)
{
    struct grant grant = {
        .kind = kind, .pattern = path, .literal = true, .name = name, .source = "private home"};
    return path ? policy_grant(run->draft, &grant, err) : 0;
}

static int add_rules(struct run *run, const struct home *home, struct error *err)
{
    if (grant_path(run, GRANT_WRITE, "private-home", home->path, err) < 0 ||
        grant_path(run, GRANT_WRITE, "private-conversations", home->conversations, err) < 0 ||
        grant_path(run, GRANT_WRITE, "private-tmp", home->temporary.path, err) < 0)
        return -1;
    for (size_t i = 0; i < home->shared.count; i++) {
        AUTO_FREE char *path = real_file(run, home->shared.items[i]);
        if (access(path, F_OK) == 0 && grant_path(run, GRANT_READ_ONLY, "shared-skills", path, err) < 0)
            return -1;
    }
    struct profile_home where = {.private_home = home->path,
                                 .borrows_login = home->borrows_login,
                                 .conversations = home->conversations};
    return run->profile ? profile_apply(run->profile, &where, run->draft, err) : 0;
}

static int plan(struct run *run, void *state, struct error *err)
{
    struct home *home = state;
    if (choose_paths(run, home, err) < 0)
        return EXIT_USAGE;
    if (home->path)
        list_contents(run->profile, home);
    return add_rules(run, home, err) < 0 ? EXIT_BAD_POLICY : 0;
}

static bool may_make(const struct run *run, const char *directory)
{
    struct request request = {
        .kind = KIND_FILE, .operation = OP_MKDIR, .facts = FACT_MISSING, .target = directory};
    return policy_decide(run->policy, &request).decision == DECISION_ALLOW;
}

/* Even a headless Chromium, which is what --nested is mostly for, keeps crash reports beside the user's
 * browser profile. Where that is closed, it gets a place of its own. */
static void move_browser_profile(struct run *run)
{
    if (!arguments_flag(run->arguments, "nested") || run->audit_only || run_getenv(run, "CHROME_CONFIG_HOME"))
        return;
    AUTO_FREE char *usual = xasprintf("%s/.config/chromium", directories_home());
    AUTO_FREE char *chrome = xasprintf("%s/.config/google-chrome", directories_home());
    AUTO_FREE char *instead = xasprintf("%s/.cache/agenttrace-browser", directories_home());
    if (!may_make(run, usual) && !may_make(run, chrome) && may_make(run, instead))
        run_setenv(run, "CHROME_CONFIG_HOME", instead);
}

static int prepare(struct run *run, void *state, struct error *err)
{
    (void)err;
    const struct home *home = state;
    if (home->temporary.path)
        run_setenv(run, "TMPDIR", home->temporary.path);
    if (!home->path) {
        move_browser_profile(run);
        return 0;
    }
    run_setenv(run, "HOME", home->path);
    for (size_t i = 0; i < COUNT_OF(home_variables); i++)
        run_unsetenv(run, home_variables[i]);
    for (size_t i = 0; run->profile && i < run->profile->relocation_count; i++)
        run_unsetenv(run, run->profile->relocations[i].variable);
    /* rustup's proxies would otherwise look for their toolchains in the new home. */
    AUTO_FREE char *toolchains = xasprintf("%s/.rustup", directories_home());
    if (!run_getenv(run, "RUSTUP_HOME") && access(toolchains, F_OK) == 0)
        run_setenv(run, "RUSTUP_HOME", toolchains);
    return 0;
}

static void describe(const struct run *run, void *state, struct buf *out)
{
    (void)run;
    const struct home *home = state;
    if (home->path)
        buf_printf(out, "home: %s (%s)\n", home->path, home->ephemeral.path ? "thrown away" : "kept");
    if (home->conversations)
        buf_printf(out, "conversations: %s (kept)\n", home->conversations);
    if (home->temporary.path)
        buf_printf(out, "temporary directory: %s\n", home->temporary.path);
}

/* With --user, the directory belongs to the user that the command runs as. */
static int hand_over(const struct run *run, int directory, struct error *err)
{
    if (!other_user(run))
        return 0;
    CLEANUP(privileges_free) struct privileges user = {0};
    if (privileges_set_user(&user, other_user(run), err) < 0)
        return -1;
    if (fchown(directory, user.uid, user.gid) < 0)
        return error_set(err, errno, "cannot give a private directory to %s", other_user(run));
    return 0;
}

typedef int home_step(int home, const char *name, const char *real, struct error *err);

static int for_each(const struct run *run, int directory, const struct strv *names, home_step *step,
                    struct error *err)
{
    for (size_t i = 0; i < names->count; i++) {
        AUTO_FREE char *real = real_file(run, names->items[i]);
        if (step(directory, names->items[i], real, err) < 0)
            return -1;
    }
    return 0;
}

static int make_kept_home(const struct run *run, const char *path, struct error *err)
{
    AUTO_FREE char *homes = homes_directory(run, true);
    if (other_user(run) && mkdir(homes, 0711) == 0)
        chmod(homes, 0711); /* whatever the umask */
    return directory_make(path, 0700, err);
}

static int make_home(const struct run *run, struct home *home, struct error *err)
{
    if ((home->ephemeral.path ? scratch_make(&home->ephemeral, err) : make_kept_home(run, home->path, err)) <
        0)
        return -1;
    AUTO_CLOSE int directory = open(home->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return error_set(err, errno, "cannot open the private home %s", home->path);
    if (hand_over(run, directory, err) < 0 ||
        for_each(run, directory, &home->settings, home_seed_copy, err) < 0 ||
        for_each(run, directory, &home->shared, home_seed_link, err) < 0)
        return -1;
    for (size_t i = 0; home->conversations && i < run->profile->conversations.count; i++)
        if (home_seed_kept(directory, run->profile->conversations.items[i], home->conversations, err) < 0)
            return -1;
    return home->borrows_login ? for_each(run, directory, &run->profile->login_files, home_seed_link, err)
                               : 0;
}

static int start(struct run *run, void *state, struct error *err)
{
    struct home *home = state;
    if (home->temporary.path &&
        (scratch_make(&home->temporary, err) < 0 || hand_over(run, home->temporary.fd, err) < 0))
        return EXIT_CANNOT_ENFORCE;
    return home->path && make_home(run, home, err) < 0 ? EXIT_CANNOT_ENFORCE : 0;
}

static void finish(struct run *run, void *state)
{
    struct home *home = state;
    struct error err;
    /* A refreshed token may be the only valid one. */
    if (home->borrows_login && home->ephemeral.made &&
        for_each(run, home->ephemeral.fd, &run->profile->login_files, home_seed_write_back, &err) < 0)
        cli_say("%s", err.message);
    if (scratch_remove(&home->ephemeral, &err) < 0)
        cli_say("%s", err.message);
    if (scratch_remove(&home->temporary, &err) < 0)
        cli_say("%s", err.message);
    strv_free(&home->settings);
    strv_free(&home->shared);
    free(home->conversations);
    free(home->path);
}

const struct feature feature_home = {
    .options = options,
    .state_size = sizeof(struct home),
    .layers = plan,
    .prepare = prepare,
    .describe = describe,
    .start = start,
    .finish = finish,
};
