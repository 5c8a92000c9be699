#include "cli/tasks/inspector.h"

#include "cli/directories.h"
#include "cli/policy/path_option.h"
#include "cli/policy/setup.h"
#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/map.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

enum {
    LARGEST_FILE_MIB = 5,
    OLD_FILE_LIMIT = 64 << 20,
};

int inspector_open(const struct arguments *arguments, const struct git *git, struct inspector *inspector,
                   struct error *err)
{
    inspector->git = git;
    inspector->masker = masker_new();
    masker_add_environment(inspector->masker, environ);
    masker_add_environment(inspector->masker, arguments_values(arguments, "env")->items ?: (char *[]){NULL});
    const struct strv *values = arguments_values(arguments, "commit-allow");
    for (size_t i = 0; i < values->count; i++) {
        AUTO_FREE char *pattern = path_option_pattern(values->items[i], GRANT_WRITE);
        AUTO_GLOB struct glob *glob = NULL;
        if (glob_compile(pattern, GLOB_PATH, &glob, err) < 0)
            return error_prefix(err, "--commit-allow");
        strv_add_owned(&inspector->permitted, xasprintf("%s{,/**}", pattern));
    }
    if (policy_new_here(arguments_value(arguments, "workspace"), &inspector->yardstick, err) < 0 ||
        policy_add(inspector->yardstick, POLICY_DEFAULT, err) < 0)
        return -1;
    return policy_finish(inspector->yardstick, err);
}

void inspector_close(struct inspector *inspector)
{
    policy_free(inspector->yardstick);
    masker_free(inspector->masker);
    strv_free(&inspector->permitted);
    strv_free(&inspector->refusals);
}

void inspector_refuse(struct inspector *inspector, const char *path, const char *reason)
{
    AUTO_FREE char *whole = path_child(inspector->git->root, path), *here = directories_resolve(".");
    for (size_t i = 0; i < inspector->permitted.count; i++)
        if (glob_match_once(inspector->permitted.items[i], GLOB_PATH, whole))
            return;
    struct buf text = {0};
    buf_printf(&text, "%s %s; to permit it, pass --commit-allow ", path, reason);
    escape_shell(&text, text_equal(here, inspector->git->root) && path[0] != '-' ? path : whole);
    strv_add_owned(&inspector->refusals, buf_take(&text));
}

/* A password in a URL is a secret, except in the examples and templates that most projects have. */
static bool is_example(const char *line)
{
    return strstr(line, "@localhost") || strstr(line, "@127.0.0.1") || strstr(line, "example") ||
           strpbrk(line, "${<%");
}

static bool holds_secret(const struct inspector *inspector, const char *path, const char *line)
{
    AUTO_BUF struct buf bare = {0};
    bool excused = mask_drop_logins(line, &bare) && is_example(line);
    return (strstr(line, "-----BEGIN ") && strstr(line, "PRIVATE KEY")) || mask_finds_key(line) ||
           mask_finds_secret(inspector->masker, path_is_dotenv(path) ? MASK_COMMAND : MASK_VALUES,
                             excused ? bare.data : line);
}

/* A line that the file had before is not this commit's doing. */
static int inspect_contents(struct inspector *inspector, const char *path, const char *old_id,
                            const char *new_id, struct error *err)
{
    AUTO_BUF struct buf text = {0}, old = {0};
    int status =
        git_try(inspector->git, GIT_WORDS("cat-file", "blob", new_id), LARGEST_FILE_MIB << 20, &text, err);
    if (status < 0 && err->code == EFBIG) {
        AUTO_FREE char *reason = xasprintf("is larger than %d MiB", LARGEST_FILE_MIB);
        inspector_refuse(inspector, path, reason);
        return 0;
    }
    if (status != 0)
        return status < 0 ? -1 : error_set(err, 0, "cannot read the committed %s", path);
    bool old_is_read = !old_id[strspn(old_id, "0")];
    for (size_t at = 0, number = 1, length = 0; at < text.length; at += length + 1) {
        length = strcspn(text.data + at, "\n");
        AUTO_FREE char *line = xstrndup(text.data + at, length);
        if (holds_secret(inspector, path, line)) {
            if (!old_is_read && git_try(inspector->git, GIT_WORDS("cat-file", "blob", old_id), OLD_FILE_LIMIT,
                                        &old, err) != 0)
                buf_truncate(&old, 0);
            old_is_read = true;
            if (!memmem(buf_str(&old), old.length, line, length)) {
                AUTO_FREE char *reason = xasprintf("holds a secret on line %zu", number);
                inspector_refuse(inspector, path, reason);
                break;
            }
        }
        number += text.data[at + length] == '\n';
    }
    return 0;
}

/* `entry` is ":OLD_MODE NEW_MODE OLD_ID NEW_ID STATUS". */
static int inspect_change(struct inspector *inspector, char *entry, const char *path, struct error *err)
{
    enum {
        OLD_MODE,
        NEW_MODE,
        OLD_ID,
        NEW_ID,
        FIELD_COUNT
    };
    const char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = strsep(&entry, " ") ?: "";
    if (text_equal(fields[NEW_MODE], "000000"))
        return 0;
    AUTO_FREE char *whole = path_child(inspector->git->root, path);
    if (policy_runs_later(inspector->yardstick, whole))
        inspector_refuse(inspector, path, "is a file that runs later");
    bool is_submodule = text_equal(fields[NEW_MODE], "160000");
    return is_submodule ? 0 : inspect_contents(inspector, path, fields[OLD_ID], fields[NEW_ID], err);
}

int inspector_inspect(struct inspector *inspector, const char *base, const char *commit,
                      const struct strv *expected, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv words = {0};
    if (git_ask(inspector->git,
                GIT_WORDS("diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames",
                          "--ignore-submodules=none", base, commit),
                &text, err) < 0)
        return -1;
    strv_add_packed(&words, &text);
    struct map wanted = {0};
    for (size_t i = 0; i < expected->count; i++)
        map_entry(&wanted, expected->items[i],
                  strlen(expected->items[i]) - text_ends_with(expected->items[i], "/"))
            ->value = inspector;
    int status = 0;
    for (size_t i = 0; status == 0 && i + 1 < words.count; i += 2) {
        if (!map_get_str(&wanted, words.items[i + 1]))
            inspector_refuse(inspector, words.items[i + 1],
                             "was added to the commit by a hook, not by the task");
        status = inspect_change(inspector, words.items[i], words.items[i + 1], err);
    }
    map_free(&wanted, NULL);
    return status;
}
