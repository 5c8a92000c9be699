/* The variables that describe where a policy runs. */
#include "policy/load/load.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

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

/* The path that one of git's pointer files holds after `label`, resolved; or NULL. */
static char *read_git_pointer(const char *directory, const char *name, const char *label)
{
    AUTO_FREE char *file = xasprintf("%s/%s", directory, name);
    AUTO_BUF struct buf text = {0};
    struct stat info;
    if (stat(file, &info) < 0 || !S_ISREG(info.st_mode) || file_read_at(AT_FDCWD, file, PATH_MAX, &text) < 0)
        return NULL;
    const char *target = text_after(buf_str(&text), label);
    if (!target)
        return NULL;
    AUTO_FREE char *path =
        xasprintf("%s/%.*s", *target == '/' ? "" : directory, (int)strcspn(target, "\r\n"), target);
    return realpath(path, NULL);
}

/* The git directory of a linked worktree or a submodule. A session can write the .git file that points
 * to it, so the pointer counts only when something outside the checkout agrees. */
static void find_outside_git_directory(const char *root, const char *dot_git, struct strv *out,
                                       struct strv *own)
{
    AUTO_FREE char *directory = read_git_pointer(root, ".git", "gitdir: ");
    if (!directory)
        return;
    AUTO_FREE char *back = read_git_pointer(directory, "gitdir", "");
    AUTO_FREE char *parent = parent_of(directory);
    const char *modules = strstr(directory, "/.git/modules/");
    AUTO_FREE char *superproject = modules ? xstrndup(directory, (size_t)(modules - directory)) : NULL;
    if (back && text_equal(back, dot_git) && text_equal(path_basename(parent), "worktrees")) {
        AUTO_FREE char *common = parent_of(parent);
        AUTO_FREE char *head = xasprintf("%s/HEAD", common);
        if (access(head, F_OK) == 0) {
            strv_add(out, common);
            strv_add(own, directory);
        }
    } else if (superproject && path_below(root, superproject)) {
        strv_add(out, directory);
    }
}

static void describe_git(struct policy *policy, const char *root)
{
    AUTO_FREE char *dot_git = xasprintf("%s/.git", root);
    AUTO_STRV struct strv existing = {0};
    AUTO_STRV struct strv outside = {0};
    AUTO_STRV struct strv own = {0};
    struct stat info;
    if (lstat(dot_git, &info) == 0 && (S_ISDIR(info.st_mode) || info.st_size > 0)) {
        strv_add(&existing, dot_git);
        find_outside_git_directory(root, dot_git, &outside, &own);
    }
    set_list(policy, "DOT_GIT", &existing);
    set_list(policy, "GIT_DIRS", &outside);
    set_list(policy, "WORKTREE_GIT_DIR", &own);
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
