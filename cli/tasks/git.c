#include "cli/tasks/git.h"

#include "cli/control/outside.h"
#include "policy/util/alloc.h"
#include "policy/util/program.h"
#include "policy/util/text.h"
#include "policy/util/which.h"

enum {
    OUTPUT_LIMIT = 1 << 28
};

/* Replaced commits and grafts would show a history other than the one that is pushed. */
static const char *const fixed_variables[] = {"GIT_NO_REPLACE_OBJECTS=1", "GIT_GRAFT_FILE=/dev/null/none",
                                              "GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0",
                                              "GIT_TERMINAL_PROMPT=0"};

static void set_variable(struct strv *environment, const char *entry)
{
    size_t length = strcspn(entry, "=") + 1;
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], entry, length) == 0) {
            free(environment->items[i]);
            environment->items[i] = xstrdup(entry);
            return;
        }
    }
    strv_add(environment, entry);
}

static void set_path_variable(struct git *git, const char *name, const char *value)
{
    AUTO_FREE char *entry = xasprintf("%s=%s", name, value);
    set_variable(&git->environment, entry);
}

int git_try(const struct git *git, const char *const *words, size_t limit, struct buf *out, struct error *err)
{
    AUTO_STRV struct strv argv = {0};
    for (const char *const *word =
             GIT_WORDS("git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false");
         *word; word++)
        strv_add(&argv, *word);
    for (; *words; words++)
        strv_add(&argv, *words);
    return program_run(&(struct program_call){git->program, (const char *const *)argv.items,
                                              git->environment.items, "/", limit, false},
                       out, err);
}

int git_ask(const struct git *git, const char *const *words, struct buf *out, struct error *err)
{
    int status = git_try(git, words, OUTPUT_LIMIT, out, err);
    while (words[0][0] == '-' && words[1])
        words += strlen(words[0]) == 2 ? 2 : 1;
    if (status != 0)
        return status < 0 ? -1 : error_set(err, 0, "git %s failed with status %d", words[0], status);
    buf_truncate(out, out->length - (out->length && out->data[out->length - 1] == '\n'));
    return 0;
}

int git_do(const struct git *git, const char *const *words, struct error *err)
{
    AUTO_BUF struct buf ignored = {0};
    return git_ask(git, words, &ignored, err);
}

int git_open(const struct policy *policy, struct git *git, struct error *err)
{
    AUTO_FREE char *search = outside_search_path(policy);
    if (!(git->program = which("git", search)))
        return error_set(err, 0, "git is not installed");
    for (char **entry = environ; *entry; entry++)
        strv_add(&git->environment, *entry);
    set_path_variable(git, "PATH", search);
    for (size_t i = 0; i < COUNT_OF(fixed_variables); i++)
        set_variable(&git->environment, fixed_variables[i]);

    const char *workspace = policy_variable(policy, "PROJECT_ROOT");
    AUTO_BUF struct buf root = {0}, directory = {0}, branch = {0};
    if (git_ask(git, GIT_WORDS("-C", workspace, "rev-parse", "--show-toplevel"), &root, err) < 0 ||
        git_ask(git, GIT_WORDS("-C", workspace, "rev-parse", "--absolute-git-dir"), &directory, err) < 0)
        return error_set(err, 0, "%s is not in a git repository", workspace);
    set_path_variable(git, "GIT_WORK_TREE", git->root = buf_take(&root));
    set_path_variable(git, "GIT_DIR", git->directory = buf_take(&directory));
    if (git_ask(git, GIT_WORDS("symbolic-ref", "-q", "HEAD"), &branch, err) < 0)
        return error_set(err, 0, "no branch is checked out; make one with `git switch -c NAME`");
    git->branch = buf_take(&branch);
    return git_tip(git, &branch, err) < 0 ? error_set(err, 0, "the branch has no commit yet") : 0;
}

void git_close(struct git *git)
{
    free(git->program);
    strv_free(&git->environment);
    free(git->root);
    free(git->directory);
    free(git->branch);
}

int git_tip(const struct git *git, struct buf *out, struct error *err)
{
    if (git_ask(git, GIT_WORDS("symbolic-ref", "-q", "HEAD"), out, err) < 0 ||
        !text_equal(out->data, git->branch))
        return error_set(err, 0, "%s is no longer checked out", git->branch);
    return git_ask(git, GIT_WORDS("rev-parse", "-q", "--verify", "HEAD^{commit}"), out, err);
}

int git_list_config(const struct git *git, struct strv *out, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (git_ask(git, GIT_WORDS("config", "--list", "-z"), &text, err) < 0)
        return -1;
    strv_add_packed(out, &text);
    return 0;
}

/* git compares a file through its filter, which may be a script in the workspace. Without the filter a file
 * can look changed when it is not, which at worst keeps it out of a commit. */
static int ask_without_filters(const struct git *git, const char *const *words, struct buf *out,
                               struct error *err)
{
    AUTO_STRV struct strv config = {0}, argv = {0};
    if (git_list_config(git, &config, err) < 0)
        return -1;
    for (size_t i = 0; i < config.count; i++) {
        char *key = config.items[i];
        key[strcspn(key, "\n")] = '\0';
        if (!text_after(key, "filter."))
            continue;
        if (strchr(key, '='))
            return error_set(err, 0, "the filter in %s cannot be switched off", key);
        strv_add(&argv, "-c");
        strv_add_owned(&argv, xasprintf("%s=", key));
    }
    for (; *words; words++)
        strv_add(&argv, *words);
    return git_ask(git, (const char *const *)argv.items, out, err);
}

int git_list_uncommitted(const struct git *git, struct strv *out, struct error *err)
{
    const size_t state_width = strlen("?? ");
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv entries = {0};
    if (ask_without_filters(git,
                            GIT_WORDS("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames",
                                      "--ignore-submodules=all"),
                            &text, err) < 0)
        return -1;
    strv_add_packed(&entries, &text);
    for (size_t i = 0; i < entries.count; i++)
        if (strlen(entries.items[i]) > state_width)
            strv_add(out, entries.items[i] + state_width);
    return 0;
}

int git_restore_index(const struct git *git, const char *tree, struct error *err)
{
    AUTO_BUF struct buf now = {0};
    if (git_save_index(git, &now, err) == 0 && text_equal(now.data, tree))
        return 0;
    return ask_without_filters(git, GIT_WORDS("reset", "-q", tree, "--", ":/"), &now, err);
}

int git_save_index(const struct git *git, struct buf *tree, struct error *err)
{
    return ask_without_filters(git, GIT_WORDS("write-tree"), tree, err);
}
