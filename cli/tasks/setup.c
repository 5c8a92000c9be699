#include "cli/tasks/setup.h"

#include "cli/directories.h"
#include "cli/tasks/progress.h"
#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/digest.h"
#include "policy/util/escape.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

/* Ordinary work changes these, and a push that names its remote and branch does not look at them. */
#define HARMLESS_KEYS "{branch.*.{remote,merge,rebase,description},user.{name,email}}"

#define PROGRAM_KEYS \
    "{core.{sshcommand,askpass,gitproxy},credential*.helper,remote.*.{receivepack,uploadpack},gpg*.program}"

static const char *const program_variables[] = {"GIT_SSH",     "GIT_SSH_COMMAND",   "GIT_ASKPASS",
                                                "SSH_ASKPASS", "GIT_PROXY_COMMAND", "GIT_EXEC_PATH",
                                                "LD_PRELOAD",  "LD_LIBRARY_PATH"};

int setup_find_url(const struct git *git, const char *remote, struct buf *url, struct buf *relative,
                   struct error *err)
{
    if (git_ask(git, GIT_WORDS("remote", "get-url", "--push", "--all", "--", remote), url, err) < 0)
        return error_set(err, 0, "the repository has no remote called %s", remote);
    if (strchr(url->data, '\n'))
        return error_set(err, 0, "the remote %s has several URLs to push to", remote);
    if (!strchr("/~", url->data[0]) && url->data[strcspn(url->data, ":/")] != ':') {
        AUTO_FREE char *whole = path_child(git->root, url->data);
        buf_set(relative, url->data);
        buf_set(url, whole);
    }
    return 0;
}

/* The last of these settings is git_try()'s own, which switches hooks off. */
int setup_find_hooks(const struct git *git, struct buf *directory, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv values = {0};
    if (git_ask(git, GIT_WORDS("config", "-z", "--type=path", "--get-all", "core.hooksPath"), &text, err) < 0)
        return -1;
    strv_add_packed(&values, &text);
    if (values.count >= 2) {
        const char *value = values.items[values.count - 2];
        buf_printf(directory, "%s%s%s", value[0] == '/' ? "" : git->root, value[0] == '/' ? "" : "/", value);
        return 0;
    }
    if (git_ask(git, GIT_WORDS("rev-parse", "--git-common-dir"), directory, err) < 0)
        return -1;
    buf_add_str(directory, "/hooks");
    return 0;
}

/* A key with several values gets a digest of them all, in order. */
static void add_part(json_t *setup, const char *kind, const char *name, const char *value)
{
    AUTO_BUF struct buf key = {0};
    buf_printf(&key, "%s ", kind);
    escape_terminal(&key, name);
    AUTO_FREE char *all = xasprintf("%s %s", json_text_at(setup, key.data) ?: "", value);
    json_object_set_new(setup, key.data, json_string(digest_of(all, strlen(all)).hex));
}

/* A symlink counts with its text and with what it leads to. */
static void add_file(json_t *setup, const char *path)
{
    AUTO_FREE char *target = directories_resolve(path);
    add_part(setup, "file", path, target);
    add_part(setup, "file", path, digest_of_path(target).hex);
}

static void add_directory(json_t *setup, const char *parent, const char *name)
{
    AUTO_FREE char *directory = name ? path_child(parent, name) : xstrdup(parent);
    AUTO_DIR DIR *entries = opendir(directory);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        AUTO_FREE char *path = path_child(directory, entry->d_name);
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            add_file(setup, path);
    }
}

/* A push to a path runs that repository's hooks, as the user. git tries these endings in turn. */
static void add_local_remote(json_t *setup, const char *url)
{
    static const char *const endings[] = {"/.git", "", ".git/.git", ".git"};
    const char *path = text_after(url, "file://") ?: url;
    for (size_t i = 0; strchr("/~", path[0]) && i < COUNT_OF(endings); i++) {
        AUTO_FREE char *directory = xasprintf("%s%s%s", path[0] == '~' ? directories_home() : "",
                                              path + (path[0] == '~'), endings[i]);
        AUTO_FREE char *config = path_child(directory, "config"),
                       *common = path_child(directory, "commondir");
        add_file(setup, directory);
        add_file(setup, config);
        add_file(setup, common);
        add_directory(setup, directory, "hooks");
    }
}

json_t *setup_describe(const struct git *git, const char *remote, struct error *err)
{
    AUTO_STRV struct strv config = {0};
    AUTO_BUF struct buf hooks = {0}, url = {0}, relative = {0};
    if (git_list_config(git, &config, err) < 0 || setup_find_hooks(git, &hooks, err) < 0 ||
        setup_find_url(git, remote, &url, &relative, err) < 0)
        return NULL;
    json_t *setup = json_object();
    for (size_t i = 0; i < config.count; i++) {
        char *value = config.items[i];
        const char *key = strsep(&value, "\n");
        if (!glob_match_once(HARMLESS_KEYS, GLOB_TEXT, key))
            add_part(setup, "config", key, value ?: "");
    }
    add_part(setup, "the URL of", remote, url.data);
    add_directory(setup, hooks.data, NULL);
    add_local_remote(setup, url.data);
    return setup;
}

static void list_differences(json_t *these, const json_t *those, struct strv *out)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(these, name, value)
    {
        if (!json_equal(value, json_object_get(those, name)))
            strv_add_unique(out, name);
    }
}

int setup_compare(json_t *before, json_t *now, struct error *err)
{
    AUTO_STRV struct strv names = {0};
    list_differences(now, before, &names);
    list_differences(before, now, &names);
    AUTO_FREE char *list = strv_join(&names, ", ");
    if (names.count)
        return error_set(err, 0,
                         "git's set-up is not as the run found it: %.700s. Put it back, or if the change is "
                         "right, start again with --accept-git-changes",
                         list);
    return 0;
}

static int check_command(const struct git *git, const char *name, const char *command, struct error *err)
{
    AUTO_FREE char *words = xstrdup(command ?: "");
    for (char *rest = words, *word = NULL; (word = strsep(&rest, " \t\"'!=:;"));) {
        AUTO_FREE char *whole =
            xasprintf("%s%s", word[0] == '~' ? directories_home() : "", word + (word[0] == '~'));
        AUTO_FREE char *path = whole[0] == '/' ? directories_resolve(whole) : NULL;
        if ((path && path_below(path, git->root)) || strstr(command ?: "", git->root))
            return error_set(err, 0, "%s names a file in the work tree, which an agent could rewrite", name);
    }
    return 0;
}

int setup_check_programs(const struct git *git, struct error *err)
{
    AUTO_STRV struct strv config = {0};
    if (git_list_config(git, &config, err) < 0)
        return -1;
    for (size_t i = 0; i < config.count; i++) {
        char *value = config.items[i];
        const char *key = strsep(&value, "\n");
        if (glob_match_once(PROGRAM_KEYS, GLOB_TEXT, key) && check_command(git, key, value, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < COUNT_OF(program_variables); i++)
        if (check_command(git, program_variables[i], getenv(program_variables[i]), err) < 0)
            return -1;
    return 0;
}
