/* The variables that describe where a policy runs. */
#include "policy/git/places.h"
#include "policy/load/load.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

static void set_recorded(struct policy *policy, const char *name, const char *value)
{
    variables_set(policy, name, value);
    strv_add_unique(&policy->used_variables, name);
}

/* A ":" in a name is written "\:". */
static void set_list(struct policy *policy, const char *name, const struct strv *list)
{
    AUTO_BUF struct buf value = {0};
    for (size_t i = 0; i < list->count; i++) {
        buf_add_str(&value, i ? ":" : "");
        for (const char *at = list->items[i]; *at; at++)
            buf_printf(&value, "%s%c", *at == ':' ? "\\" : "", *at);
    }
    set_recorded(policy, name, buf_str(&value));
}

static char *parent_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash != path ? xstrndup(path, (size_t)(slash - path)) : xstrdup("/");
}

static void describe_git(struct policy *policy, const char *root)
{
    struct git_places places = {0};
    git_places_find(policy, root, &places);
    set_list(policy, "DOT_GIT", &places.dot_git);
    set_list(policy, "GIT_DIRS", &places.granted);
    set_list(policy, "OTHER_GIT_DIRS", &places.others);
    set_list(policy, "WORKTREE_GIT_DIR", &places.worktree);
    set_list(policy, "GIT_CONFIG_FILES", &places.config_files);
    set_list(policy, "PROJECT_HOOK_DIRS", &places.inner_hooks);
    set_list(policy, "OUTSIDE_HOOK_DIRS", &places.outer_hooks);
    set_recorded(policy, "REPOSITORY", places.repository ?: "");
    git_places_free(&places);
}

static void describe_search_path(struct policy *policy, const struct policy_context *context)
{
    AUTO_STRV struct strv directories = {0};
    AUTO_STRV struct strv toolchains = {0};
    AUTO_FREE char *search_path = xstrdup(policy_variable(policy, "PATH") ?: "");
    AUTO_FREE char *local = xasprintf("%s/.local", context->home);
    for (char *rest = search_path, *entry = NULL; (entry = strsep(&rest, ":"));) {
        const char *directory = entry[0] == '/' ? links_resolve(policy, entry) : "/";
        /* A whole workspace, home or /tmp on PATH cannot be treated as a program directory. */
        if (path_below(context->workspace, directory) || path_below(context->home, directory) ||
            text_equal(directory, "/tmp"))
            continue;
        /* A virtual environment or node_modules/.bin is the project's own. A workspace that holds the
         * home is no project, and ~/.local/bin stays closed. */
        if (!path_below(directory, context->workspace) || path_below(context->home, context->workspace))
            strv_add_unique(&directories, entry);
        AUTO_FREE char *parent = parent_of(directory);
        const char *name = path_basename(directory);
        bool installation = (text_ends_with(name, "bin") || text_equal(name, "shims")) &&
                            !path_below(local, parent) && !path_below(context->workspace, parent) &&
                            !text_equal(parent, "/tmp");
        strv_add_unique(&toolchains, installation ? parent : directory);
    }
    set_list(policy, "PATH_DIRS", &directories);
    set_list(policy, "TOOLCHAIN_DIRS", &toolchains);
}

/* Many tools ignore the XDG variable, and the others leave their old files behind. */
static void describe_homes(struct policy *policy, const char *name, const char *variable, const char *usual)
{
    AUTO_STRV struct strv places = {0};
    strv_add_owned(&places, xasprintf("%s/%s", policy_variable(policy, "HOME"), usual));
    const char *moved = policy_variable(policy, variable);
    if (moved && moved[0] == '/')
        strv_add_unique(&places, moved);
    set_list(policy, name, &places);
}

void variables_take_context(struct policy *policy, const struct policy_context *context)
{
    /* Kept in the record even when unused, for a replay under another policy. */
    static const char *const usual[] = {"PATH",           "TMPDIR",          "USER",
                                        "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
                                        "XDG_STATE_HOME", "XDG_RUNTIME_DIR"};
    for (char *const *entry = context->environment; entry && *entry; entry++) {
        const char *equals = strchrnul(*entry, '=');
        AUTO_FREE char *name = xstrndup(*entry, (size_t)(equals - *entry));
        if (*equals && !policy_variable(policy, name))
            variables_set(policy, name, equals + 1);
    }
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        strv_add(&policy->used_variables, usual[i]);
    const char *git_root = context->git_root ?: context->workspace;
    set_recorded(policy, "PROJECT_ROOT", context->workspace);
    set_recorded(policy, "GIT_ROOT", git_root);
    set_recorded(policy, "HOME", context->home);
    describe_homes(policy, "CONFIG_HOMES", "XDG_CONFIG_HOME", ".config");
    describe_homes(policy, "DATA_HOMES", "XDG_DATA_HOME", ".local/share");
    describe_git(policy, git_root);
    describe_search_path(policy, context);
}
