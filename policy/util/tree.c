#include "policy/util/tree.h"

#include "policy/util/text.h"

#include <fcntl.h>
#include <sys/stat.h>

static DIR *open_listing(int parent, const char *name)
{
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        take_fd(&fd);
    return listing;
}

static const char *next_child(DIR *listing)
{
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

bool tree_is_empty(const char *path)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, path);
    return listing && !next_child(listing);
}

/* Goes on after a failure, and returns the first errno value, or 0. */
static int remove_at(int parent, const char *name)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return errno;
    fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    AUTO_DIR DIR *listing = open_listing(parent, name);
    if (!listing)
        return errno == ENOENT ? 0 : errno;
    int first = 0;
    for (const char *child; (child = next_child(listing));) {
        int code = remove_at(dirfd(listing), child);
        first = first ? first : code;
    }
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : first ? first : errno;
}

int tree_remove(const char *path, struct error *err)
{
    int code = remove_at(AT_FDCWD, path);
    return code ? error_set(err, code, "cannot remove %s", path) : 0;
}

static uint64_t size_at(int parent, const char *name)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return 0;
    uint64_t size = (uint64_t)status.st_blocks * S_BLKSIZE;
    AUTO_DIR DIR *listing = S_ISDIR(status.st_mode) ? open_listing(parent, name) : NULL;
    for (const char *child; listing && (child = next_child(listing));)
        size += size_at(dirfd(listing), child);
    return size;
}

uint64_t tree_size(const char *path)
{
    return size_at(AT_FDCWD, path);
}
