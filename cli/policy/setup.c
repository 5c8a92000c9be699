#include "cli/policy/setup.h"

#include "cli/directories.h"
#include "cli/policy/repository.h"
#include "policy/glob.h"
#include "policy/lint.h"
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
     .help = "Grant what a tool needs: ssh-agent, gpg, git, gh, glab, npm, pypi, cargo, maven, aws, kube, "
             "docker, podman"},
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
    if (policy_new_here(arguments_value(arguments, "workspace"), &policy, err) < 0 ||
        add_base(arguments, policy, err) < 0)
        return -1;
    const struct strv *overlays = arguments_values(arguments, "overlay");
    for (size_t i = 0; i < overlays->count; i++) {
        if (policy_add_file(policy, overlays->items[i], err) < 0)
            return -1;
    }
    if (add_repository(arguments, policy, err) < 0)
        return -1;
    policy_protect(policy, &(struct protection){.path = directories_binary()});
    protect_directory(policy, directories_config(), "XDG_CONFIG_HOME", ".config", false);
    protect_directory(policy, directories_state(), "XDG_STATE_HOME", ".local/state", true);
    *out = TAKE(policy);
    return 0;
}

/* Such as /var/run. For root, the owner does not tell one from a session's. */
static bool is_system_link(const char *directory, const struct stat *link)
{
    return link->st_uid == 0 &&
           (geteuid() != 0 || text_equal(directory, "/") || text_equal(directory, "/var"));
}

/* Resolves where a path starts, and moves *path past that. The shell spells two directories its own way. */
static char *resolve_start(const char **path)
{
    static const char *const variables[] = {"PWD", "HOME"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *start = getenv(variables[i]);
        const char *rest = start && start[0] == '/' ? path_below(*path, start) : NULL;
        if (rest) {
            *path = rest;
            return directories_resolve(start);
        }
    }
    return directories_resolve(**path == '/' ? "/" : ".");
}

/* Stops at a link that a session may have made. The policy follows that one, and lets it open nothing
 * protected. */
static char *resolve_for_grant(const char *path)
{
    char *resolved = resolve_start(&path);
    AUTO_FREE char *names = xstrdup(path);
    bool following = true;
    for (char *rest = names, *name = NULL; (name = strsep(&rest, "/"));) {
        if (!name[0])
            continue;
        AUTO_FREE char *directory = resolved;
        AUTO_FREE char *child = path_child(directory, name);
        struct stat info;
        if (following && lstat(child, &info) == 0 && S_ISLNK(info.st_mode))
            following = is_system_link(directory, &info);
        resolved = following ? directories_resolve(child) : TAKE(child);
    }
    return resolved;
}

/* The last component is always left to the policy. */
static void add_literal_path(const char *value, enum grant_kind kind, struct buf *pattern)
{
    AUTO_BUF struct buf path = {0};
    buf_add_str(&path, value);
    while (path.length > 1 && (text_ends_with(path.data, "/") || text_ends_with(path.data, "/.")))
        buf_truncate(&path, path.length - 1);
    const char *name = path_basename(path.data);
    AUTO_FREE char *directory = xstrndup(path.data, (size_t)(name - path.data));
    AUTO_FREE char *resolved = kind == GRANT_DENY ? directories_resolve(directory[0] ? directory : ".")
                                                  : resolve_for_grant(directory);
    glob_escape(resolved, pattern);
    buf_add_str(pattern, text_equal(resolved, "/") ? "" : "/");
    glob_escape(name, pattern);
}

/* A path on the command line is relative to the current directory, and is no glob if it exists as typed. */
static char *flag_pattern(const char *value, enum grant_kind kind)
{
    struct stat info;
    bool literal = lstat(value, &info) == 0 || (!strpbrk(value, "*?[{\\$") && value[0] != '~');
    bool abstract = kind == GRANT_SOCKET && value[0] == '@';
    struct buf pattern = {0};
    if (literal && !abstract && value[0]) {
        add_literal_path(value, kind, &pattern);
        return buf_take(&pattern);
    }
    if (!abstract && !strchr("/~$", value[0]) && !text_after(value, "**")) {
        AUTO_FREE char *here = directories_resolve(".");
        glob_escape(here, &pattern);
        buf_add_char(&pattern, '/');
    }
    buf_add_str(&pattern, value);
    return buf_take(&pattern);
}

static int add_path_flags(const struct arguments *arguments, struct policy *policy, struct error *err)
{
    /* Each goes in front of those before it. */
    static const struct {
        const char *option, *rule;
        enum grant_kind kind;
    } flags[] = {
        {"--socket", "flag-socket", GRANT_SOCKET},
        {"--rw", "flag-rw", GRANT_WRITE},
        {"--ro", "flag-ro", GRANT_READ_ONLY},
        {"--deny", "flag-deny", GRANT_DENY},
    };
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        const struct strv *values = arguments_values(arguments, flags[i].option + 2);
        for (size_t j = 0; j < values->count; j++) {
            AUTO_FREE char *pattern = flag_pattern(values->items[j], flags[i].kind);
            struct grant grant = {
                .kind = flags[i].kind, .pattern = pattern, .name = flags[i].rule, .source = flags[i].option};
            if (policy_grant(policy, &grant, err) < 0)
                return -1;
        }
    }
    return 0;
}

static int add_bundles(const struct arguments *arguments, struct policy *policy, struct error *err)
{
    AUTO_FREE char *names = strv_join(arguments_values(arguments, "with"), ",");
    for (char *rest = names, *name = NULL; (name = strsep(&rest, ", "));) {
        if (name[0] && policy_add_bundle(policy, name, err) < 0)
            return -1;
    }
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
    if (add_bundles(arguments, policy, err) < 0 || add_path_flags(arguments, policy, err) < 0 ||
        policy_finish(policy, err) < 0)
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
