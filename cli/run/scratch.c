#include "cli/run/scratch.h"

#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* A directory this new may be about to be locked. */
#define GRACE_SECONDS 60

/* Follows no symlink. Returns -1 with errno set. */
static int remove_tree(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    /* Some tools make their caches read-only. */
    fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    AUTO_CLOSE int fd = openat(parent, name, OPEN_DIRECTORY);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return -1;
    int directory = take_fd(&fd);
    for (struct dirent *entry; (entry = readdir(listing));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            remove_tree(directory, entry->d_name);
    return unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_abandoned(const char *directory)
{
    AUTO_DIR DIR *listing = opendir(directory);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!text_after(entry->d_name, SCRATCH_PREFIX))
            continue;
        struct stat status;
        AUTO_CLOSE int fd = openat(dirfd(listing), entry->d_name, OPEN_DIRECTORY);
        if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid() &&
            status.st_mtime + GRACE_SECONDS < time(NULL) && flock(fd, LOCK_EX | LOCK_NB) == 0)
            remove_tree(dirfd(listing), entry->d_name);
    }
}

int scratch_make(struct scratch *scratch, struct error *err)
{
    const char *path = scratch->path;
    AUTO_FREE char *parent = xstrndup(path, (size_t)(path_basename(path) - path));
    if (directory_make(parent, 0700, err) < 0)
        return -1;
    remove_abandoned(parent);
    if (mkdir(path, 0700) < 0 || (scratch->fd = open(path, OPEN_DIRECTORY)) < 0)
        return error_set(err, errno, "cannot make %s", path);
    scratch->made = true;
    flock(scratch->fd, LOCK_SH);
    return 0;
}

int scratch_remove(struct scratch *scratch, struct error *err)
{
    AUTO_FREE char *path = TAKE(scratch->path);
    if (!scratch->made)
        return 0;
    AUTO_CLOSE int lock = scratch->fd;
    scratch->made = false;
    return remove_tree(AT_FDCWD, path) < 0 ? error_set(err, errno, "cannot remove %s", path) : 0;
}
