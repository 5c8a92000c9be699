/* --env and --clean-env, and the policy's say on variables. */
#include "audit/mask/mask.h"
#include "audit/mask/variables.h"
#include "cli/run/daemons.h"
#include "cli/run/environment_file.h"
#include "cli/run/run.h"
#include "policy/glob.h"
#include "policy/policy.h"
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <inttypes.h>
#include <strings.h>

struct environment {
    struct strv given; /* NAME=VALUE, from --env */
};

static const struct cli_option options[] = {
    {.name = "env",
     .value = "NAME|NAME=VALUE|@FILE",
     .repeatable = true,
     .configurable = true,
     .help = "Pass a variable, whatever the policy says"},
    {.name = "clean-env",
     .configurable = true,
     .help = "Start from PATH, HOME, TERM, LANG, LC_* and TZ alone"},
    {0},
};

static char *name_of(const char *entry)
{
    return xstrndup(entry, strcspn(entry, "="));
}

static const char *value_of(const char *entry)
{
    const char *equals = strchr(entry, '=');
    return equals ? equals + 1 : "";
}

static bool matches_any(const struct strv *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (glob_match_once(patterns->items[i], GLOB_TEXT, name))
            return true;
    return false;
}

static bool is_basic(const char *name)
{
    static const char *const basics[] = {"PATH", "HOME", "TERM", "LANG", "TZ"};
    for (size_t i = 0; i < COUNT_OF(basics); i++)
        if (text_equal(name, basics[i]))
            return true;
    return text_after(name, "LC_") != NULL;
}

/* Whether the variable tells the agent where its API or its state is. */
static bool steers_agent(const struct profile *profile, const char *name)
{
    for (size_t i = 0; profile && i < profile->relocation_count; i++)
        if (text_equal(profile->relocations[i].variable, name))
            return true;
    return profile && strv_contains(&profile->url_variables, name);
}

static int read_option(const char *option, struct strv *entries, struct error *err)
{
    if (*option == '@')
        return environment_file_read(option + 1, entries, err) < 0 ? EXIT_BAD_POLICY : 0;
    if (!variable_name_is_valid(option, strcspn(option, "="))) {
        error_fill(err, 0, "--env takes NAME, NAME=VALUE or @FILE");
        return EXIT_USAGE;
    }
    strv_add(entries, option);
    return 0;
}

static int read_options(struct run *run, void *state, struct error *err)
{
    struct environment *environment = state;
    const struct strv *values = arguments_values(run->arguments, "env");
    AUTO_STRV struct strv entries = {0};
    for (size_t i = 0; i < values->count; i++) {
        int status = read_option(values->items[i], &entries, err);
        if (status)
            return status;
    }
    for (size_t i = 0; i < entries.count; i++) {
        AUTO_FREE char *name = name_of(entries.items[i]);
        const char *value =
            strchr(entries.items[i], '=') ? value_of(entries.items[i]) : run_getenv(run, name);
        if (!value) {
            error_fill(err, 0, "--env %s: that variable is not set", name);
            return EXIT_BAD_POLICY;
        }
        strv_add_owned(&environment->given, xasprintf("%s=%s", name, value));
        /* The profile's grants are worked out from this process's environment. */
        if (steers_agent(run->profile, name))
            setenv(name, value, 1);
    }
    return 0;
}

/* A proxy variable never counts as a secret, even with a password in it: without it, the command could reach
 * nothing. */
static bool looks_secret(const struct run *run, const char *name, const char *value)
{
    size_t length = strlen(name), suffix = strlen("_proxy");
    if (is_basic(name) || (length > suffix && strcasecmp(name + length - suffix, "_proxy") == 0))
        return false;
    return variable_is_secret(name, value, run->environment.items);
}

enum variable_fate {
    VARIABLE_PASSES,
    VARIABLE_UNWANTED, /* --clean-env */
    VARIABLE_DENIED,   /* the policy's lists */
    VARIABLE_SECRET,
};

static enum variable_fate fate_of(const struct run *run, const char *name, const char *value)
{
    const struct policy_settings *settings = policy_settings(run->policy);
    if (matches_any(&settings->env_pass, name))
        return VARIABLE_PASSES;
    if (arguments_flag(run->arguments, "clean-env") && !is_basic(name))
        return VARIABLE_UNWANTED;
    if (run->audit_only)
        return VARIABLE_PASSES;
    if (matches_any(&settings->env_deny, name) ||
        (settings->env_allow.count && !matches_any(&settings->env_allow, name)))
        return VARIABLE_DENIED;
    if (!settings->env_remove_secrets || strv_contains(&settings->env_allow, name) ||
        !looks_secret(run, name, value))
        return VARIABLE_PASSES;
    bool agents_own =
        run->profile && (matches_any(&run->profile->credentials, name) || steers_agent(run->profile, name));
    return agents_own ? VARIABLE_PASSES : VARIABLE_SECRET;
}

/* Some variables set the password of a server that the session may start. Without one the server might ask
 * for none, so such a variable gets a random value instead of being removed. */
static char *stand_in_for(const char *name, const char *value, enum variable_fate fate)
{
    if (fate == VARIABLE_SECRET)
        return variable_stand_in(name, value);
    return *value && variable_is_lock(name) ? variable_random_password() : NULL;
}

static void filter(struct run *run, const struct strv *given_names)
{
    struct strv kept = {0};
    for (size_t i = 0; i < run->environment.count; i++) {
        const char *entry = run->environment.items[i];
        AUTO_FREE char *name = name_of(entry);
        if (strv_contains(given_names, name))
            continue;
        enum variable_fate fate = fate_of(run, name, value_of(entry));
        if (fate == VARIABLE_PASSES) {
            strv_add(&kept, entry);
            continue;
        }
        AUTO_FREE char *stand_in = stand_in_for(name, value_of(entry), fate);
        if (stand_in)
            strv_add_owned(&kept, xasprintf("%s=%s", name, stand_in));
        if (stand_in || fate != VARIABLE_UNWANTED)
            strv_add_unique(&run->removed_variables, name);
    }
    strv_sort(&run->removed_variables);
    strv_free(&run->environment);
    run->environment = kept;
}

static void set_all(struct run *run, const struct strv *entries)
{
    for (size_t i = 0; i < entries->count; i++) {
        AUTO_FREE char *name = name_of(entries->items[i]);
        const char *value = value_of(entries->items[i]);
        run_setenv(run, name, value);
        if (looks_secret(run, name, value))
            strv_add(&run->secrets, value);
    }
}

static int check_size(const struct run *run, struct error *err)
{
    const struct policy_settings *settings = policy_settings(run->policy);
    size_t bytes = 0, count = run->environment.count;
    for (size_t i = 0; i < count; i++)
        bytes += strlen(run->environment.items[i]) + 1;
    if (settings->env_max_keys && count > settings->env_max_keys)
        return error_set(err, 0, "the command would get %zu variables, and env_policy.max_keys is %" PRIu64,
                         count, settings->env_max_keys);
    if (settings->env_max_bytes && bytes > settings->env_max_bytes)
        return error_set(err, 0,
                         "the command's variables take %zu bytes, and env_policy.max_bytes is %" PRIu64,
                         bytes, settings->env_max_bytes);
    return 0;
}

static int prepare(struct run *run, void *state, struct error *err)
{
    const struct environment *environment = state;
    AUTO_STRV struct strv given_names = {0};
    for (size_t i = 0; i < environment->given.count; i++)
        strv_add_owned(&given_names, name_of(environment->given.items[i]));
    filter(run, &given_names);
    if (!run->audit_only)
        set_all(run, &policy_settings(run->policy)->env_inject);
    set_all(run, &environment->given);
    return !run->audit_only && check_size(run, err) < 0 ? EXIT_BAD_POLICY : 0;
}

static void describe(const struct run *run, void *state, struct buf *out)
{
    (void)state;
    AUTO_STRV struct strv names = {0};
    for (size_t i = 0; i < run->environment.count; i++)
        strv_add_owned(&names, name_of(run->environment.items[i]));
    strv_sort(&names);
    AUTO_FREE char *passed = strv_join(&names, " ");
    AUTO_FREE char *removed = strv_join(&run->removed_variables, " ");
    buf_printf(out, "variables: %s\nremoved variables: %s\n", passed, *removed ? removed : "none");
}

static int start(struct run *run, void *state, struct error *err)
{
    (void)state;
    (void)err;
    daemons_keep_inside(run);
    return 0;
}

static void finish(struct run *run, void *state)
{
    (void)run;
    strv_free(&((struct environment *)state)->given);
}

const struct feature feature_environment = {
    .options = options,
    .state_size = sizeof(struct environment),
    .layers = read_options,
    .prepare = prepare,
    .describe = describe,
    .start = start,
    .finish = finish,
};
