#include "cli/policy/saved.h"

#include "cli/directories.h"
#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/path.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#include <fcntl.h>
#include <sys/file.h>

#define HEADING "# `agenttrace allow --save` and `--remove` rewrite this file, and keep no comments.\n"

/* The whole file is a list of texts, these three for each grant. */
enum {
    WORKSPACE,
    OPTION,
    VALUE,
    PARTS
};

static int read_entry(const struct yaml_value *entry, struct strv *all, struct error *err)
{
    const char *const *keys = YAML_WORDS("workspace", "ro", "rw", "socket", "allow", "with", "rule");
    const struct yaml_value *place = yaml_get(entry, "workspace");
    const char *workspace = "", *value = "";
    if (yaml_check_keys(entry, keys, err) < 0 || yaml_text(place, &workspace, err) < 0)
        return -1;
    if (workspace[0] != '/' || entry->count != 2)
        return yaml_fail(entry, err, "expected one grant, as in {workspace: /path/to/project, rw: /path}");
    const char *const *key = keys + 1;
    while (!yaml_get(entry, *key))
        key++;
    if (yaml_text(yaml_get(entry, *key), &value, err) < 0)
        return -1;
    strv_add(all, workspace);
    strv_add_owned(all, xasprintf("--%s", *key));
    strv_add(all, value);
    return 0;
}

static int read_all(struct strv *all, struct error *err)
{
    AUTO_FREE char *path = path_child(directories_config(), SAVED_GRANTS_FILE);
    AUTO_YAML struct yaml_file *file = NULL;
    const struct yaml_value *root = NULL;
    if (yaml_read(path, &file, err) < 0)
        return err->code == ENOENT || err->code == ENOTDIR ? 0 : -1;
    if (yaml_root(file, &root, err) < 0 || yaml_check_keys(root, YAML_WORDS("grants"), err) < 0)
        return -1;
    const struct yaml_value *list = yaml_get(root, "grants");
    for (size_t i = 0; list && list->type != YAML_EMPTY && i < yaml_length(list); i++)
        if (read_entry(yaml_item(list, i), all, err) < 0)
            return -1;
    return 0;
}

/* An entry whose workspace is "" has been removed. */
static int write_all(const struct strv *all, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, HEADING "grants:\n");
    for (char **entry = all->items; entry && *entry; entry += PARTS) {
        if (!entry[WORKSPACE][0])
            continue;
        buf_add_str(&text, "  - {workspace: ");
        yaml_quote(entry[WORKSPACE], &text);
        buf_printf(&text, ", %s: ", entry[OPTION] + 2);
        yaml_quote(entry[VALUE], &text);
        buf_add_str(&text, "}\n");
    }
    /* A file that is a link into a collection of dotfiles stays one. */
    AUTO_FREE char *named = path_child(directories_config(), SAVED_GRANTS_FILE);
    AUTO_FREE char *path = directories_resolve(named);
    return file_replace(path, text.data, text.length, 0600, err);
}

/* YAML holds only UTF-8, and a path may be any bytes. */
static char *spell(const char *workspace)
{
    struct buf text = {0};
    glob_escape(workspace, &text);
    return buf_take(&text);
}

int saved_grants_list(const char *workspace, struct strv *words, struct error *err)
{
    AUTO_STRV struct strv all = {0};
    AUTO_FREE char *spelled = spell(workspace);
    if (read_all(&all, err) < 0)
        return -1;
    for (char **entry = all.items; entry && *entry; entry += PARTS) {
        if (text_equal(entry[WORKSPACE], spelled)) {
            strv_add(words, entry[OPTION]);
            strv_add(words, entry[VALUE]);
        }
    }
    return 0;
}

static char **find(const struct strv *all, const char *workspace, char *const *grant)
{
    for (char **entry = all->items; entry && *entry; entry += PARTS)
        if (text_equal(entry[WORKSPACE], workspace) && text_equal(entry[OPTION], grant[0]) &&
            text_equal(entry[VALUE], grant[1]))
            return entry;
    return NULL;
}

static int update(const char *workspace, const struct strv *words, bool adding, struct error *err)
{
    if (directory_make(directories_config(), 0700, err) < 0)
        return -1;
    /* Two terminals may save at once. */
    AUTO_CLOSE int lock = open(directories_config(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_set(err, errno, "cannot lock %s", directories_config());
    AUTO_STRV struct strv all = {0};
    AUTO_FREE char *spelled = spell(workspace);
    if (read_all(&all, err) < 0)
        return -1;
    for (char **grant = words->items; grant && *grant; grant += 2) {
        char **entry = find(&all, spelled, grant);
        if (!adding && !entry)
            return error_set(err, 0, "%s %s is not saved for %s", grant[0], grant[1], workspace);
        if (!adding) {
            entry[WORKSPACE][0] = '\0';
        } else if (!entry) {
            strv_add(&all, spelled);
            strv_add(&all, grant[0]);
            strv_add(&all, grant[1]);
        }
    }
    return write_all(&all, err);
}

int saved_grants_add(const char *workspace, const struct strv *words, struct error *err)
{
    return update(workspace, words, true, err);
}

int saved_grants_remove(const char *workspace, const struct strv *words, struct error *err)
{
    return update(workspace, words, false, err);
}
