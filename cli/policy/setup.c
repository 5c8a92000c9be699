#include "cli/policy/setup.h"

#include "cli/directories.h"
#include "cli/options/arguments.h"
#include "cli/policy/administrator.h"
#include "cli/policy/path_option.h"
#include "cli/policy/repository.h"
#include "cli/policy/saved.h"
#include "cli/policy/set_aside.h"
#include "cli/run/network/layer.h"
#include "policy/lint.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

#include <sys/stat.h>

const struct cli_option policy_options[] = {
    {.name = "policy",
     .value = "NAME|FILE",
     .configurable = true,
     .help = "Use this policy in place of the default: coding-agent, strict, container, observe or a file"},
    {.name = "overlay",
     .value = "FILE",
     .repeatable = true,
     .configurable = true,
     .help = "Merge this policy file on top"},
    {.name = "ro",
     .value = "PATH",
     .repeatable = true,
     .configurable = true,
     .help = "Grant a tree or glob read-only; a protected path opens only if it is named"},
    {.name = "rw",
     .value = "PATH",
     .repeatable = true,
     .configurable = true,
     .help = "Grant reading and changing a tree or glob"},
    {.name = "deny",
     .value = "PATH",
     .repeatable = true,
     .configurable = true,
     .help = "Deny a tree or glob, whatever else grants it"},
    {.name = "socket",
     .value = "PATH",
     .repeatable = true,
     .configurable = true,
     .help = "Grant a unix socket; @NAME is an abstract one"},
    {.name = "with",
     .value = "TOOL,...",
     .repeatable = true,
     .configurable = true,
     .help = "Grant what a tool needs: ssh-agent, gpg, git, git-hooks, git-setup, gh, glab, npm, pypi, "
             "cargo, go, maven, ruby, nuget, aws, kube, docker, podman"},
    {.name = "workspace",
     .value = "DIR",
     .help = "The project's directory (default: the git root, else the current one)"},
    {.name = "nested", .configurable = true, .help = "Let programs set up sandboxes of their own"},
    {0},
};

int workspace_find(const char *given, char **out, struct error *err)
{
    AUTO_FREE char *workspace = given ? realpath(given, NULL) : directories_workspace();
    struct stat info;
    if (!workspace || stat(workspace, &info) < 0)
        return error_set(err, errno, "cannot use %s as the workspace", given ?: "the current directory");
    if (!S_ISDIR(info.st_mode))
        return error_set(err, ENOTDIR, "cannot use %s as the workspace", workspace);
    *out = TAKE(workspace);
    return 0;
}

int policy_new_here(const char *given_workspace, struct policy **out, struct error *err)
{
    AUTO_FREE char *workspace = NULL;
    if (workspace_find(given_workspace, &workspace, err) < 0)
        return -1;
    AUTO_FREE char *git_root = directories_git_root(workspace);
    *out = policy_new(&(struct policy_context){
        .workspace = workspace, .git_root = git_root, .home = directories_home(), .environment = environ});
    return 0;
}

/* Under the name that the next run will look up too, since a link on the way could be replaced. */
static void protect_directory(struct policy *policy, const char *resolved, const char *variable,
                              const char *usual, bool hidden)
{
    const char *base = getenv(variable);
    AUTO_FREE char *named = base && base[0] == '/' ? xasprintf("%s/agenttrace", base)
                                                   : xasprintf("%s/%s/agenttrace", directories_home(), usual);
    AUTO_FREE char *target = directories_resolve(named);
    policy_protect(policy, &(struct protection){.path = text_equal(target, resolved) ? named : resolved,
                                                .hidden = hidden});
}

/* A file of the configuration may be a link into a collection of dotfiles, which a session can be working on.
 */
static void protect_linked_settings(struct policy *policy)
{
    static const char *const names[] = {"config.yaml", "policy.yaml", SAVED_GRANTS_FILE};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = path_child(directories_config(), names[i]);
        struct stat info;
        if (lstat(path, &info) == 0 && S_ISLNK(info.st_mode))
            policy_protect(policy, &(struct protection){.path = path});
    }
}

static int add_base(const struct arguments *arguments, struct policy *policy, struct error *err)
{
    const char *chosen = arguments_value(arguments, "policy");
    if (chosen)
        return policy_add(policy, chosen, err);
    AUTO_FREE char *override = xasprintf("%s/policy.yaml", directories_config());
    struct stat info;
    if (policy_add(policy, POLICY_DEFAULT, err) < 0)
        return -1;
    return lstat(override, &info) == 0 ? policy_add_file(policy, override, err) : 0;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int add_repository(const struct arguments *arguments, struct policy *policy, struct error *err)
{
    AUTO_REPOSITORY_POLICY struct repository_policy file = {0};
    if (repository_policy_read(policy_variable(policy, "PROJECT_ROOT"), policy_variable(policy, "GIT_ROOT"),
                               &file, err) < 0)
        return -1;
    if (!file.path || is_same_file(arguments_value(arguments, "policy"), file.path))
        return 0;
    enum trust trust = repository_policy_trust(&file);
    if (trust == TRUST_CURRENT)
        return policy_add_text(policy, file.path, buf_str(&file.text), file.text.length, err);
    bool left_out = false;
    if (policy_add_untrusted(policy, file.path, buf_str(&file.text), file.text.length, &left_out, err) < 0)
        return -1;
    AUTO_FREE char *warning =
        xasprintf("%s %s, so only its deny rules apply; read it, then run `agenttrace policy trust`",
                  file.path, trust == TRUST_STALE ? "has changed since it was trusted" : "is not trusted");
    if (left_out)
        policy_add_warning(policy, warning);
    return 0;
}

int policy_setup_begin(const struct arguments *arguments, struct policy **out, struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    if (administrator_bind(arguments, err) < 0 ||
        policy_new_here(arguments_value(arguments, "workspace"), &policy, err) < 0 ||
        add_base(arguments, policy, err) < 0)
        return -1;
    const struct strv *overlays = arguments_values(arguments, "overlay");
    for (size_t i = 0; i < overlays->count; i++) {
        if (policy_add_file(policy, overlays->items[i], err) < 0)
            return -1;
    }
    if (add_repository(arguments, policy, err) < 0 || administrator_add_rules(policy, err) < 0)
        return -1;
    policy_protect(policy, &(struct protection){.path = directories_binary()});
    protect_directory(policy, directories_config(), "XDG_CONFIG_HOME", ".config", false);
    protect_directory(policy, directories_state(), "XDG_STATE_HOME", ".local/state", true);
    protect_linked_settings(policy);
    set_aside_warn(arguments, policy);
    *out = TAKE(policy);
    return 0;
}

/* Where a grant comes from. It is part of its rule's name. */
enum origin {
    ORIGIN_FLAG,
    ORIGIN_SAVED,
    ORIGIN_LIVE,
};

/* In the order in which flags are added: each goes in front of those before it. */
static const struct path_option {
    const char *name;
    enum grant_kind kind;
} path_options[] = {
    {"--socket", GRANT_SOCKET},
    {"--rw", GRANT_WRITE},
    {"--ro", GRANT_READ_ONLY},
    {"--deny", GRANT_DENY},
};

static const struct path_option *path_option_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(path_options); i++)
        if (text_equal(path_options[i].name, name))
            return &path_options[i];
    return NULL;
}

void grant_words_add(struct strv *words, const char *option, const char *value)
{
    const struct path_option *path = path_option_named(option);
    AUTO_FREE char *names = xstrdup(value);
    for (char *rest = names, *name; (name = strsep(&rest, text_equal(option, "--with") ? ", " : ""));) {
        if (!name[0])
            continue;
        strv_add(words, option);
        strv_add_owned(words, path ? path_option_pattern(name, path->kind) : xstrdup(name));
    }
}

bool grant_option_is_live(const char *option)
{
    const struct path_option *path = path_option_named(option);
    return path ? path->kind != GRANT_DENY
                : text_equal(option, "--allow") || text_equal(option, "--with") ||
                      text_equal(option, GRANT_RULE);
}

/* Every grant passes through here, whether it is a flag, was saved, or is made while the session runs. */
static int add_grant(struct policy *policy, enum origin origin, const char *option, const char *value,
                     struct error *err)
{
    static const char *const origins[] = {"flag", "saved", "live"};
    if (origin != ORIGIN_FLAG && !grant_option_is_live(option))
        return error_set(err, 0, "%s can only be given to `agenttrace run`", option);
    if (administrator_permits(text_equal(option, GRANT_RULE) ? "overlay" : option + 2, value, err) < 0)
        return -1;
    if (text_equal(option, "--with"))
        return policy_add_bundle(policy, value, err);
    if (text_equal(option, GRANT_RULE))
        return policy_add_granting(policy, "agenttrace allow", value, err);
    AUTO_FREE char *name = xasprintf("%s-%s", origins[origin], option + 2);
    const struct path_option *path = path_option_named(option);
    if (!path)
        return network_grant(policy, value, name, err) == 0 ? 0 : -1;
    /* `agenttrace allow` only widens, so its --ro takes no right to write away. */
    enum grant_kind kind = path->kind == GRANT_READ_ONLY && origin != ORIGIN_FLAG ? GRANT_READ : path->kind;
    return policy_grant(policy,
                        &(struct grant){.kind = kind, .pattern = value, .name = name, .source = option}, err);
}

static int add_grants(struct policy *policy, enum origin origin, const struct strv *words, struct error *err)
{
    for (size_t i = 0; i + 1 < words->count; i += 2)
        if (add_grant(policy, origin, words->items[i], words->items[i + 1], err) < 0)
            return -1;
    return 0;
}

static void take_flag(const struct arguments *arguments, const char *option, struct strv *words)
{
    const struct strv *values = arguments_values(arguments, option + 2);
    for (size_t i = 0; i < values->count; i++)
        grant_words_add(words, option, values->items[i]);
}

static int add_flags(const struct arguments *arguments, struct policy *policy, struct error *err)
{
    AUTO_STRV struct strv words = {0};
    take_flag(arguments, "--with", &words);
    for (size_t i = 0; i < COUNT_OF(path_options); i++)
        take_flag(arguments, path_options[i].name, &words);
    return add_grants(policy, ORIGIN_FLAG, &words, err);
}

static int add_saved(const struct arguments *arguments, struct policy *policy, bool quiet, struct error *err)
{
    AUTO_STRV struct strv words = {0};
    if (saved_grants_list(policy_variable(policy, "PROJECT_ROOT"), &words, err) < 0)
        return -1;
    bool offline = text_equal(arguments_value(arguments, "net") ?: "", "none");
    size_t used = 0;
    for (size_t i = 0; i < words.count; i += 2) {
        if (offline && text_equal(words.items[i], "--allow"))
            continue;
        if (add_grant(policy, ORIGIN_SAVED, words.items[i], words.items[i + 1], err) < 0)
            return error_prefix(err, "saved grant %zu (`agenttrace allow --remove %zu` drops it)", i / 2 + 1,
                                i / 2 + 1);
        used++;
    }
    if (used && !quiet)
        cli_say("using %zu grant%s saved for this workspace; see `agenttrace allow --list`", used,
                used == 1 ? "" : "s");
    return 0;
}

int policy_setup_default(const char *workspace, struct policy **out, struct error *err)
{
    struct setting setting = {.option = &(struct cli_option){.name = "workspace"}};
    strv_add(&setting.values, workspace);
    const struct arguments arguments = {.settings = &setting, .setting_count = 1};
    AUTO_POLICY struct policy *policy = NULL;
    int status = policy_setup_begin(&arguments, &policy, err) < 0
                     ? -1
                     : policy_setup_finish(&arguments, policy, true, err);
    strv_free(&setting.values);
    *out = status < 0 ? NULL : TAKE(policy);
    return status;
}

int policy_setup_revise(const struct policy *current, const struct strv *words, struct policy **out,
                        struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    if (policy_reopen(current, &policy, err) < 0 || add_grants(policy, ORIGIN_LIVE, words, err) < 0)
        return -1;
    policy_raise_rules(policy, "--deny");
    if (policy_finish(policy, err) < 0)
        return -1;
    *out = TAKE(policy);
    return 0;
}

int policy_setup_finish(const struct arguments *arguments, struct policy *policy, bool quiet,
                        struct error *err)
{
    enum {
        MAX_SHADOWS_SHOWN = 5
    };
    if (arguments_flag(arguments, "nested"))
        policy_allow_nested_sandboxes(policy);
    if (add_saved(arguments, policy, quiet, err) < 0 || add_flags(arguments, policy, err) < 0)
        return -1;
    policy_raise_rules(policy, JUDGE_SOURCE);
    if (policy_finish(policy, err) < 0)
        return -1;
    if (quiet)
        return 0;
    const struct strv *warnings = policy_warnings(policy);
    for (size_t i = 0; i < warnings->count; i++)
        cli_say("warning: %s", warnings->items[i]);
    AUTO_STRV struct strv shadowed = {0};
    policy_find_shadowed_denials(policy, &shadowed);
    for (size_t i = 0; i < shadowed.count && i < MAX_SHADOWS_SHOWN; i++)
        cli_say("warning: %s", shadowed.items[i]);
    if (shadowed.count > MAX_SHADOWS_SHOWN)
        cli_say("warning: %zu more denials are shadowed; see `agenttrace policy lint`",
                shadowed.count - MAX_SHADOWS_SHOWN);
    return 0;
}
