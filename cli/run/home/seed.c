#include "cli/run/home/seed.h"

#include "audit/mask/mask.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#define SETTINGS_SIZE_LIMIT (64 << 20)

/* The length of the string whose opening quote is at `quote`, up to its closing one or the line's end. */
static size_t quoted_length(const char *quote)
{
    size_t length = 1;
    while (quote[length] && quote[length] != *quote && quote[length] != '\n')
        length += quote[length] == '\\' && quote[length + 1] ? 2 : 1;
    return length;
}

/* Settings often hold the name of the variable that has the secret: API_KEY, ${API_KEY}, {env:API_KEY}. */
static bool names_a_variable(const char *value, size_t length)
{
    if (*value == '$' || text_after(value, "{env:"))
        return true;
    return strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == length && mask_name_is_secret(value, length);
}

static bool follows_secret_key(const char *text, const char *value)
{
    const char *end = value;
    while (end > text && isblank((unsigned char)end[-1]))
        end--;
    if (end == text || (end[-1] != ':' && end[-1] != '='))
        return false;
    for (end--; end > text && strchr(" \t\"'", end[-1]);)
        end--;
    const char *start = end;
    while (start > text && (isalnum((unsigned char)start[-1]) || strchr("_-", start[-1])))
        start--;
    return mask_name_is_secret(start, (size_t)(end - start));
}

void settings_without_secrets(const char *text, struct buf *out)
{
    AUTO_BUF struct buf emptied = {0};
    for (const char *at = text; *at;) {
        size_t plain = strcspn(at, "\"'");
        buf_add(&emptied, at, plain);
        at += plain;
        if (!*at)
            break;
        size_t length = quoted_length(at);
        bool secret = follows_secret_key(text, at) && !names_a_variable(at + 1, length - 1);
        buf_add(&emptied, at, secret ? 1 : length);
        at += length;
        if (*at)
            buf_add_char(&emptied, *at++);
    }
    mask_text(NULL, MASK_VALUES, buf_str(&emptied), out);
}

/* What root makes in a home belongs to that home's owner. */
static int inherit_owner(int directory, const char *name)
{
    struct stat status;
    if (geteuid() != 0)
        return 0;
    if (fstat(directory, &status) < 0)
        return -1;
    return fchownat(directory, name, status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW);
}

/* Opens the directory that is to hold `name`, making it if need be. Returns -1 with errno set. */
static int open_parent(int home, const char *name)
{
    AUTO_CLOSE int directory = fcntl(home, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; directory >= 0 && (slash = strchr(name, '/')); name = slash + 1) {
        AUTO_FREE char *step = xstrndup(name, (size_t)(slash - name));
        AUTO_CLOSE int parent = take_fd(&directory);
        if (mkdirat(parent, step, 0700) == 0 ? inherit_owner(parent, step) == 0 : errno == EEXIST)
            directory = openat(parent, step, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return take_fd(&directory);
}

/* Something in the way is the home's own, and stays. */
static int unless_taken(const char *name, struct error *err)
{
    if (errno == EEXIST || errno == ENOTDIR || errno == ELOOP)
        return 0;
    return error_set(err, errno, "cannot put %s in the private home", name);
}

int home_seed_copy(int home, const char *name, const char *source, struct error *err)
{
    AUTO_BUF struct buf text = {0}, cleaned = {0};
    if (file_read_at(AT_FDCWD, source, SETTINGS_SIZE_LIMIT, &text) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : error_set(err, errno, "cannot read %s", source);
    AUTO_CLOSE int parent = open_parent(home, name);
    if (parent < 0)
        return unless_taken(name, err);
    AUTO_CLOSE int file = openat(parent, path_basename(name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    settings_without_secrets(buf_str(&text), &cleaned);
    if (file < 0 || fd_write_all(file, buf_str(&cleaned), cleaned.length) < 0 ||
        inherit_owner(parent, path_basename(name)) < 0)
        return unless_taken(name, err);
    return 0;
}

int home_seed_link(int home, const char *name, const char *target, struct error *err)
{
    if (access(target, F_OK) < 0)
        return 0;
    AUTO_CLOSE int parent = open_parent(home, name);
    if (parent < 0 || symlinkat(target, parent, path_basename(name)) < 0)
        return unless_taken(name, err);
    return 0;
}

int home_seed_kept(int home, const char *name, const char *kept, struct error *err)
{
    if (directory_make(kept, 0700, err) < 0)
        return -1;
    AUTO_CLOSE int root = open(kept, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int parent = root < 0 ? -1 : open_parent(root, name);
    const char *last = path_basename(name);
    if ((parent < 0 || (text_ends_with(name, ".db") ? mknodat(parent, last, S_IFREG | 0600, 0)
                                                    : mkdirat(parent, last, 0700)) < 0) &&
        unless_taken(name, err) < 0)
        return -1;
    AUTO_FREE char *target = xasprintf("%s/%s", kept, name);
    return home_seed_link(home, name, target, err);
}

int home_seed_write_back(int home, const char *name, const char *target, struct error *err)
{
    AUTO_CLOSE int parent = open_parent(home, name);
    AUTO_CLOSE int file =
        parent < 0 ? -1 : openat(parent, path_basename(name), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_FREE char *resolved = realpath(target, NULL);
    AUTO_BUF struct buf text = {0};
    struct stat status;
    if (file < 0 || !resolved || fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return 0;
    if (fd_read_all(file, SETTINGS_SIZE_LIMIT, &text) < 0)
        return error_set(err, errno, "cannot read %s in the private home", name);
    return file_replace(resolved, buf_str(&text), text.length, 0600, err);
}
