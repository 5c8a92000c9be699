#include "tracer/staging/files.h"

#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "tracer/path/object.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>

static char *directory_of(const char *path)
{
    size_t length = (size_t)(path_basename(path) - path);
    return xstrndup(path, length > 1 ? length - 1 : length);
}

static int open_parent(const char *path, struct object *out)
{
    AUTO_FREE char *directory = directory_of(path);
    return object_open(out, AT_FDCWD, directory, O_DIRECTORY, RESOLVE_NO_SYMLINKS);
}

static int read_entry(const char *path, size_t limit, bool closed, struct version *out)
{
    AUTO_OBJECT struct object entry = NO_OBJECT;
    int code = object_open(&entry, AT_FDCWD, path, O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    if (code)
        return code;
    out->mode = entry.id.mode;
    if (S_ISLNK(entry.id.mode) && !closed) {
        buf_set(&out->contents, "");
        ssize_t length = readlinkat(entry.fd, "", buf_reserve(&out->contents, PATH_MAX), PATH_MAX);
        buf_truncate(&out->contents, length < 0 ? 0 : (size_t)length);
        return length < 0 ? errno : 0;
    }
    if (!S_ISREG(entry.id.mode) || (closed && entry.id.links != 1))
        return EINVAL;
    AUTO_CLOSE int fd = object_reopen(&entry);
    /* The kernel grants a read lease only while there is no writer. Its signal must be one that we ignore. */
    if (fd < 0 || (closed && (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0)))
        return errno;
    return fd_read_all(fd, limit, &out->contents) < 0 ? errno : 0;
}

int version_read(const char *path, size_t limit, struct version *out)
{
    return read_entry(path, limit, false, out);
}

int version_read_closed(const char *path, size_t limit, struct version *out)
{
    return read_entry(path, limit, true, out);
}

bool version_equal(const struct version *a, const struct version *b)
{
    return !((a->mode ^ b->mode) & (S_IFMT | S_IXUSR)) && a->contents.length == b->contents.length &&
           memcmp(buf_str(&a->contents), buf_str(&b->contents), a->contents.length) == 0;
}

void version_free(struct version *version)
{
    buf_free(&version->contents);
}

char *staged_name_new(const char *directory)
{
    uint64_t random = 0;
    (void)!getrandom(&random, sizeof random, 0);
    return xasprintf("%s/" POLICY_STAGED_PREFIX "%016" PRIx64, directory, random);
}

static void move_aside(int directory, const char *name)
{
    AUTO_FREE char *staged = staged_name_new("");
    AUTO_FREE char *aside = xasprintf("%s.displaced-%s", name, staged + strlen("/" POLICY_STAGED_PREFIX));
    renameat(directory, name, directory, aside);
}

/* Under --user the supervisor is root, and what it makes must belong to the directory's owner. */
static void hand_over(int directory, const char *name)
{
    struct stat info;
    if (geteuid() == 0 && fstat(directory, &info) == 0)
        (void)!fchownat(directory, name, info.st_uid, info.st_gid, AT_SYMLINK_NOFOLLOW);
}

static int make_parent(const char *path, struct object *out)
{
    int code = open_parent(path, out);
    if (code != ENOENT && code != ENOTDIR)
        return code;
    AUTO_FREE char *directory = directory_of(path);
    AUTO_OBJECT struct object above = NO_OBJECT;
    if ((code = make_parent(directory, &above)))
        return code;
    struct stat info;
    if (fstatat(above.fd, path_basename(directory), &info, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISDIR(info.st_mode))
        move_aside(above.fd, path_basename(directory));
    if (mkdirat(above.fd, path_basename(directory), ACCESSPERMS) < 0)
        return errno;
    hand_over(above.fd, path_basename(directory));
    return open_parent(path, out);
}

static int write_entry(int directory, const char *name, const struct version *version)
{
    if (S_ISLNK(version->mode))
        return symlinkat(buf_str(&version->contents), directory, name);
    AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 || fd_write_all(fd, buf_str(&version->contents), version->contents.length) < 0)
        return -1;
    return fchmod(fd, version->mode & ACCESSPERMS);
}

int version_write(const char *path, const struct version *version)
{
    AUTO_OBJECT struct object parent = NO_OBJECT;
    int code = make_parent(path, &parent);
    if (code)
        return code;
    AUTO_FREE char *staged = staged_name_new(".");
    struct stat info;
    if (fstatat(parent.fd, path_basename(path), &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(info.st_mode))
        move_aside(parent.fd, path_basename(path));
    if (write_entry(parent.fd, staged, version) == 0) {
        hand_over(parent.fd, staged);
        if (renameat(parent.fd, staged, parent.fd, path_basename(path)) == 0)
            return 0;
    }
    code = errno;
    unlinkat(parent.fd, staged, 0);
    return code;
}

int staged_rename(const char *from, const char *to)
{
    AUTO_OBJECT struct object source = NO_OBJECT;
    AUTO_OBJECT struct object destination = NO_OBJECT;
    int code = open_parent(from, &source) ?: open_parent(to, &destination);
    if (code)
        return code;
    return renameat(source.fd, path_basename(from), destination.fd, path_basename(to)) < 0 ? errno : 0;
}

void staged_remove(const char *path)
{
    AUTO_OBJECT struct object parent = NO_OBJECT;
    if (open_parent(path, &parent) == 0)
        unlinkat(parent.fd, path_basename(path), 0);
}
