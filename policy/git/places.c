#include "policy/git/places.h"

#include "policy/git/config.h"
#include "policy/git/layout.h"
#include "policy/load/load.h"
#include "policy/util/alloc.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

enum {
    MAX_CONFIG_FILES = 64
};

struct search {
    struct policy *policy;
    const char *checkout;
    struct git_places *places;
    const char *directory; /* of the config that is being read */
    bool bare;
    char *work_tree; /* core.worktree, resolved */
};

static const char *variable(const struct search *search, const char *name)
{
    const char *value = policy_variable(search->policy, name);
    return value && *value ? value : NULL;
}

/* The absolute form of a path in a config. Its last part stays as it is, so that a symlink is covered too. */
static char *complete(const struct search *search, const char *base, const char *value)
{
    const char *in_home = text_after(value, "~/");
    AUTO_FREE char *path = in_home         ? path_child(variable(search, "HOME") ?: "/", in_home)
                           : *value == '/' ? xstrdup(value)
                                           : path_child(base, value);
    char *name = strrchr(path, '/');
    if (!name || !name[1] || text_equal(name, "/.") || text_equal(name, "/.."))
        return xstrdup(links_resolve(search->policy, path));
    *name = '\0';
    return path_child(links_resolve(search->policy, path), name + 1);
}

static void add_hooks(const struct search *search, const char *value)
{
    AUTO_FREE char *path = complete(search, search->checkout, value);
    const char *workspace = variable(search, "PROJECT_ROOT") ?: "/";
    const char *resolved = links_resolve(search->policy, path);
    /* /dev/null switches hooks off. In the workspace's root, hooks are known by their names. */
    if (path_below(resolved, "/dev") || path_below(workspace, resolved))
        return;
    strv_add_unique(
        path_below(resolved, workspace) ? &search->places->inner_hooks : &search->places->outer_hooks, path);
}

static void add_config_file(const struct search *search, const char *base, const char *value)
{
    AUTO_FREE char *path = complete(search, base, value);
    if (search->places->config_files.count < MAX_CONFIG_FILES && !path_below(path, "/dev"))
        strv_add_unique(&search->places->config_files, path);
}

/* A condition is taken to hold, because another branch or remote can make it so. */
static void note_setting(const struct git_setting *setting, void *context)
{
    struct search *search = context;
    AUTO_BUF struct buf value = {0};
    git_setting_value(setting, &value);
    if (!value.length)
        return;
    if (text_equal(setting->key, "core.hookspath") || text_equal(setting->key, "init.templatedir")) {
        add_hooks(search, value.data);
    } else if (text_equal(setting->key, "include.path") || text_equal(setting->key, "includeif.*.path")) {
        add_config_file(search, search->directory, value.data);
    } else if (text_equal(setting->key, "core.bare")) {
        search->bare = !text_equal(value.data, "false");
    } else if (text_equal(setting->key, "core.worktree")) {
        free(search->work_tree);
        search->work_tree = git_path_resolve(search->directory, value.data) ?: xstrdup("");
    }
}

static void read_config(struct search *search, const char *directory, const char *name)
{
    AUTO_BUF struct buf text = {0};
    search->directory = directory;
    if (git_file_read(directory, name, GIT_CONFIG_MAX, &text))
        git_config_visit(buf_str(&text), text.length, note_setting, search);
}

static bool is_git_directory(const char *directory)
{
    AUTO_FREE char *head = path_child(directory, "HEAD");
    AUTO_FREE char *objects = path_child(directory, "objects");
    return access(head, F_OK) == 0 && access(objects, F_OK) == 0;
}

/* An earlier session may have written the .git file, to get at another repository. So the pointer counts
 * only when the directory at its end agrees. */
static bool belongs_to_checkout(const struct search *search, const char *own, const char *common)
{
    if (!text_equal(own, common)) {
        AUTO_FREE char *back = git_pointer_read(own, "gitdir", "");
        AUTO_FREE char *dot_git = path_child(search->checkout, ".git");
        AUTO_FREE char *expected = xasprintf("%s/worktrees/%s", common, path_basename(own));
        return back && text_equal(back, dot_git) && text_equal(own, expected);
    }
    if (search->work_tree)
        return text_equal(search->work_tree, search->checkout);
    const char *modules = strstr(own, "/.git/modules/");
    AUTO_FREE char *superproject = modules ? xstrndup(own, (size_t)(modules - own)) : NULL;
    if (superproject)
        return path_below(search->checkout, superproject);
    /* --separate-git-dir leaves no pointer back: the directory is neither bare nor another checkout's .git.
     */
    return !search->bare && !text_equal(path_basename(own), ".git");
}

static void add_repository(struct search *search, const char *own, bool named_by_user)
{
    const char *moved = named_by_user ? variable(search, "GIT_COMMON_DIR") : NULL;
    AUTO_FREE char *common = (moved ? realpath(moved, NULL) : NULL) ?: git_common_directory(own);
    search->bare = true;
    free(TAKE(search->work_tree));
    read_config(search, common, "config");
    read_config(search, own, "config.worktree");
    bool granted = !path_below(common, search->checkout) && is_git_directory(common) &&
                   (named_by_user || belongs_to_checkout(search, own, common));
    strv_add_unique(granted ? &search->places->granted : &search->places->others, common);
    if (!text_equal(own, common))
        strv_add_unique(&search->places->worktree, own);
    if (!path_below(own, common))
        strv_add_unique(&search->places->others, own);
    free(TAKE(search->places->repository));
    if (granted || path_below(common, search->checkout))
        search->places->repository = xstrdup(own);
}

static void read_user_configs(struct search *search)
{
    static const char *const variables[] = {"GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"};
    const char *home = variable(search, "HOME") ?: "/", *moved = variable(search, "XDG_CONFIG_HOME");
    AUTO_FREE char *settings = moved ? path_child(moved, "git") : path_child(home, ".config/git");
    read_config(search, "/etc", "gitconfig");
    read_config(search, settings, "config");
    read_config(search, home, ".gitconfig");
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (variable(search, variables[i]))
            add_config_file(search, search->checkout, variable(search, variables[i]));
    if (variable(search, "GIT_TEMPLATE_DIR"))
        add_hooks(search, variable(search, "GIT_TEMPLATE_DIR"));

    /* The list grows while its files include others. */
    for (size_t i = 0; i < search->places->config_files.count; i++) {
        const char *path = search->places->config_files.items[i], *name = path_basename(path);
        AUTO_FREE char *directory = xstrndup(path, (size_t)(name - path));
        read_config(search, directory, name);
    }
}

void git_places_find(struct policy *policy, const char *checkout, struct git_places *out)
{
    struct search search = {.policy = policy, .checkout = checkout, .places = out};
    AUTO_FREE char *dot_git = path_child(checkout, ".git");
    struct stat info;
    /* Sandboxes leave an empty file of this name as a mount point. */
    if (lstat(dot_git, &info) == 0 && (S_ISDIR(info.st_mode) || info.st_size > 0))
        strv_add(&out->dot_git, dot_git);

    AUTO_FREE char *own = git_directory_of(checkout);
    if (own || is_git_directory(checkout))
        add_repository(&search, own ?: checkout, false);
    AUTO_FREE char *named =
        variable(&search, "GIT_DIR") ? realpath(variable(&search, "GIT_DIR"), NULL) : NULL;
    if (named)
        add_repository(&search, named, true);
    read_user_configs(&search);
    free(search.work_tree);
}

void git_places_free(struct git_places *places)
{
    struct strv *lists[] = {&places->dot_git,    &places->granted,      &places->others,
                            &places->worktree,   &places->config_files, &places->inner_hooks,
                            &places->outer_hooks};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strv_free(lists[i]);
    free(TAKE(places->repository));
}
