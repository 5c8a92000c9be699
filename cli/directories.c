#include "cli/directories.h"

#include "policy/util/alloc.h"
#include "policy/util/path.h"
#include "policy/util/text.h"
#include "policy/util/tree.h"

#include <pwd.h>
#include <sys/stat.h>

char *directories_resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved)
        return resolved;
    if (text_equal(path, ".") || text_equal(path, "/"))
        return xstrdup("/");
    const char *name = path_basename(path);
    size_t before = (size_t)(name - path);
    AUTO_FREE char *parent = before == 0 ? xstrdup(".") : xstrndup(path, before > 1 ? before - 1 : 1);
    AUTO_FREE char *base = directories_resolve(parent);
    return *name == '\0' || text_equal(name, ".") ? TAKE(base) : path_child(base, name);
}

char *directories_resolve_parent(const char *path)
{
    const char *name = path_basename(path);
    AUTO_FREE char *parent = xasprintf("%.*s.", (int)(name - path), path);
    AUTO_FREE char *directory = directories_resolve(parent);
    return path_child(directory, name);
}

/* The XDG rules treat an empty or relative value as unset. */
static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

const char *directories_home(void)
{
    static char *home;
    if (!home) {
        const char *path = absolute_variable("HOME");
        const struct passwd *account = path ? NULL : getpwuid(getuid());
        if (account && account->pw_dir[0] == '/')
            path = account->pw_dir;
        home = directories_resolve(path ? path : "/");
    }
    return home;
}

static const char *xdg_directory(char **cache, const char *variable, const char *below_home)
{
    if (!*cache) {
        const char *given = absolute_variable(variable);
        AUTO_FREE char *base = given ? xstrdup(given) : path_child(directories_home(), below_home);
        AUTO_FREE char *path = path_child(base, "agenttrace");
        *cache = directories_resolve(path);
    }
    return *cache;
}

const char *directories_config(void)
{
    static char *path;
    return xdg_directory(&path, "XDG_CONFIG_HOME", ".config");
}

const char *directories_data(void)
{
    static char *path;
    return xdg_directory(&path, "XDG_DATA_HOME", ".local/share");
}

const char *directories_state(void)
{
    static char *path;
    return xdg_directory(&path, "XDG_STATE_HOME", ".local/state");
}

const char *directories_sessions(void)
{
    static char *path;
    if (!path) {
        AUTO_FREE char *name = path_child(directories_state(), "sessions");
        path = directories_resolve(name);
    }
    return path;
}

const char *directories_binary(void)
{
    static char *path;
    if (!path)
        path = realpath("/proc/self/exe", NULL);
    return path ? path : "";
}

/* codex's sandbox makes an empty /tmp/.git as a mount point, which git passes over too. A damaged repository
 * still counts, or the workspace could grow to one further up. */
static bool marks_repository(const char *dot_git)
{
    struct stat info;
    return lstat(dot_git, &info) == 0 && (S_ISREG(info.st_mode) ? info.st_size > 0 : !tree_is_empty(dot_git));
}

char *directories_git_root(const char *start)
{
    AUTO_FREE char *directory = xstrdup(start);
    for (;;) {
        AUTO_FREE char *marker = path_child(directory, ".git");
        if (marks_repository(marker))
            return TAKE(directory);
        char *slash = strrchr(directory, '/');
        if (!slash || text_equal(directory, "/"))
            return NULL;
        slash[slash == directory] = '\0';
    }
}

char *directories_workspace(void)
{
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    if (!cwd)
        return NULL;
    char *root = directories_git_root(cwd);
    return root ? root : TAKE(cwd);
}
