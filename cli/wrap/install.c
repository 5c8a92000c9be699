#include "cli/wrap/install.h"

#include "cli/directories.h"
#include "cli/wrap/shim.h"
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "policy/util/which.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/stat.h>

#define LIST_SIZE_LIMIT (1 << 20)

void wrap_tell(const char *path, const char *format, ...)
{
    char text[8192];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    AUTO_FREE char *line = xasprintf("%s: %s", path_basename(path), text);
    AUTO_BUF struct buf safe = {0};
    escape_terminal(&safe, line);
    puts(buf_str(&safe));
}

static bool exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

char *wrap_default_directory(void)
{
    return xasprintf("%s/bin", directories_data());
}

static char *list_path(void)
{
    return xasprintf("%s/shims", directories_data());
}

/* Each path ends with a NUL, the one byte that it cannot hold. */
int wrap_list_load(struct strv *shims, struct error *err)
{
    AUTO_FREE char *path = list_path();
    AUTO_BUF struct buf text = {0};
    if (file_read_at(AT_FDCWD, path, LIST_SIZE_LIMIT, &text) < 0)
        return errno == ENOENT ? 0 : error_set(err, errno, "cannot read %s", path);
    for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
        if (text.data[at] == '/')
            strv_add_unique(shims, text.data + at);
    return 0;
}

static int list_update(struct strv *shims, const char *shim, bool listed, struct error *err)
{
    struct strv updated = {0};
    for (size_t i = 0; i < shims->count; i++)
        if (!text_equal(shims->items[i], shim))
            strv_add(&updated, shims->items[i]);
    if (listed)
        strv_add(&updated, shim);
    strv_free(shims);
    *shims = updated;

    AUTO_FREE char *path = list_path();
    AUTO_BUF struct buf text = {0};
    for (size_t i = 0; i < shims->count; i++)
        buf_add(&text, shims->items[i], strlen(shims->items[i]) + 1);
    if (!shims->count)
        return unlink(path) < 0 && errno != ENOENT ? error_set(err, errno, "cannot remove %s", path) : 0;
    if (directory_make(directories_data(), 0700, err) < 0)
        return -1;
    return file_replace(path, text.data, text.length, 0600, err);
}

/* Writes the shim where there is none yet, or one that calls another agenttrace. */
static int refresh(struct strv *shims, const char *path, struct error *err)
{
    bool current = shim_is_current(path);
    if ((!current && shim_write(path, err) < 0) || list_update(shims, path, true, err) < 0)
        return -1;
    wrap_tell(path, "%s %s", current ? "already wrapped by" : "wrapped by", path);
    return 0;
}

int wrap_in_directory(struct strv *shims, const char *name, const char *directory, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    if (exists(path) && !shim_is(path))
        return error_set(err, 0, "%s exists and is not an agenttrace shim; it was left alone", path);
    if (directory_make(directory, 0755, err) < 0)
        return -1;
    return refresh(shims, path, err);
}

/* Where the real command is, or was before an in-place shim took its name. The last component is not
 * resolved: a package manager's symlink is what gets moved. */
static char *find_place(const char *name)
{
    AUTO_STRV struct strv candidates = {0};
    which_all(name, getenv("PATH"), &candidates);
    for (size_t i = 0; i < candidates.count; i++) {
        const char *found = candidates.items[i];
        AUTO_FREE char *parent = xstrndup(found, (size_t)(path_basename(found) - found));
        AUTO_FREE char *directory = directories_resolve(parent);
        AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
        AUTO_FREE char *aside = xasprintf("%s" PROFILE_ASIDE_SUFFIX, path);
        AUTO_FREE char *resolved = directories_resolve(path);
        if (!shim_is(resolved) || exists(aside))
            return TAKE(path);
    }
    return NULL;
}

int wrap_in_place(struct strv *shims, const char *name, struct error *err)
{
    AUTO_FREE char *path = find_place(name);
    if (!path)
        return error_set(err, 0, "%s is not on PATH", name);
    if (shim_is(path))
        return refresh(shims, path, err);

    /* After an update has replaced our shim, what lies aside is the outdated version that we put there. */
    AUTO_FREE char *aside = xasprintf("%s" PROFILE_ASIDE_SUFFIX, path);
    if (exists(aside) && !strv_contains(shims, path))
        return error_set(err, 0, "%s exists and agenttrace did not put it there; it was left alone", aside);
    /* rename() would keep both names of one file, so the outdated one goes first. */
    if ((unlink(aside) < 0 && errno != ENOENT) || rename(path, aside) < 0)
        return error_set(err, errno, "cannot move %s aside", path);
    if (refresh(shims, path, err) == 0)
        return 0;
    if (rename(aside, path) < 0)
        error_add_context(err, "the real program is left at %s", aside);
    return -1;
}

int wrap_remove(struct strv *shims, const char *path, struct error *err)
{
    AUTO_FREE char *aside = xasprintf("%s" PROFILE_ASIDE_SUFFIX, path);
    if (exists(path) && !shim_is(path)) {
        if (unlink(aside) < 0 && errno != ENOENT)
            return error_set(err, errno, "cannot remove the outdated %s", aside);
        wrap_tell(path, "%s is no longer a shim; it was left alone", path);
    } else if (exists(aside)) {
        if (rename(aside, path) < 0)
            return error_set(err, errno, "cannot move %s back", aside);
        wrap_tell(path, "restored %s", path);
    } else {
        if (unlink(path) < 0 && errno != ENOENT)
            return error_set(err, errno, "cannot remove %s", path);
        wrap_tell(path, "removed %s", path);
    }
    return list_update(shims, path, false, err);
}

/* Names the command that puts this very shim back. */
static char *advise_reinstalling(const char *path, const char *problem)
{
    const char *name = path_basename(path);
    AUTO_FREE char *aside = xasprintf("%s" PROFILE_ASIDE_SUFFIX, path);
    AUTO_FREE char *directory = xstrndup(path, (size_t)(name - path - 1)), *usual = wrap_default_directory();
    struct buf advice = {0};
    buf_printf(&advice, "%s %s; run `agenttrace wrap install ", path, problem);
    if (exists(aside)) {
        buf_add_str(&advice, "--in-place ");
    } else if (!text_equal(directory, usual)) {
        buf_add_str(&advice, "--dir ");
        escape_shell(&advice, directory);
        buf_add_char(&advice, ' ');
    }
    escape_shell(&advice, name);
    buf_add_char(&advice, '`');
    return buf_take(&advice);
}

char *wrap_problem(const char *path)
{
    if (!exists(path))
        return advise_reinstalling(path, "is missing");
    if (!shim_is(path))
        return advise_reinstalling(path, "was replaced, perhaps by an update");

    int directory_length = (int)(path_basename(path) - path - 1);
    AUTO_FREE char *first = which(path_basename(path), getenv("PATH"));
    AUTO_FREE char *resolved = first ? directories_resolve(first) : NULL;
    if (!first)
        return xasprintf("%.*s is not on PATH", directory_length, path);
    if (!shim_is(resolved))
        return xasprintf("shadowed by %s; put %.*s first on PATH", first, directory_length, path);
    if (!shim_is_current(path))
        return advise_reinstalling(path, "calls another agenttrace");
    AUTO_FREE char *real = shim_real_program(path);
    return real ? NULL : xstrdup("the real program is not installed");
}
