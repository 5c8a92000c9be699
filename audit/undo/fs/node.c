#include "audit/undo/fs/node.h"

#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"

#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

static int open_directory(int from, const char *path, size_t length)
{
    AUTO_FREE char *part = xstrndup(path, length);
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, from, part, &how, sizeof how);
}

int place_open(const char *path, struct place *out)
{
    const char *name = path_basename(path);
    AUTO_CLOSE int dir = -1;
    for (const char *rest = path; rest < name;) {
        const char *end = name - rest < PATH_MAX ? name - 1 : memrchr(rest, '/', PATH_MAX - 1);
        if (!end) {
            errno = ENAMETOOLONG;
            return -1;
        }
        int next = open_directory(dir, rest, (size_t)(end + 1 - rest));
        if (next < 0)
            return -1;
        close_fd(&dir);
        dir = next;
        rest = end + 1;
    }
    *out = (struct place){take_fd(&dir), *name ? name : "."};
    return 0;
}

int place_open_resolved(const char *path, struct place *out)
{
    if (strlen(path) >= PATH_MAX)
        return place_open(path, out);
    *out = (struct place){AT_FDCWD, path};
    return 0;
}

void place_close(struct place *place)
{
    close_fd(&place->dir);
}

bool errno_means_absent(void)
{
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG;
}

static int64_t stamp_ns(struct statx_timestamp stamp)
{
    return (int64_t)((uint64_t)stamp.tv_sec * NS_PER_SECOND + stamp.tv_nsec);
}

int node_read(struct place place, struct node *out)
{
    struct statx found;
    int flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT;
    *out = (struct node){0};
    if (statx(place.dir, place.name, flags, STATX_BASIC_STATS | STATX_BTIME, &found) < 0)
        return errno_means_absent() ? 0 : -1;
    *out = (struct node){
        .identity = {makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino},
        .size = found.stx_size,
        .special_device = makedev(found.stx_rdev_major, found.stx_rdev_minor),
        .mode = found.stx_mode,
        .links = found.stx_nlink,
        .uid = found.stx_uid,
        .gid = found.stx_gid,
        .atime = {found.stx_atime.tv_sec, found.stx_atime.tv_nsec},
        .mtime = {found.stx_mtime.tv_sec, found.stx_mtime.tv_nsec},
        .ctime_ns = stamp_ns(found.stx_ctime),
        .birth_ns = found.stx_mask & STATX_BTIME ? stamp_ns(found.stx_btime) : 0,
    };
    return 0;
}

int node_read_path(const char *path, struct node *out)
{
    AUTO_PLACE struct place place = NO_PLACE;
    *out = (struct node){0};
    if (place_open(path, &place) < 0)
        return errno_means_absent() ? 0 : -1;
    return node_read(place, out);
}

int node_read_link(struct place place, struct buf *text)
{
    buf_truncate(text, 0);
    ssize_t length = readlinkat(place.dir, place.name, buf_reserve(text, PATH_MAX), PATH_MAX);
    buf_truncate(text, length < 0 ? 0 : (size_t)length);
    return length < 0 ? -1 : 0;
}

int node_list(struct place place, struct strv *names)
{
    AUTO_CLOSE int fd = openat(place.dir, place.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_DIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir)
        return -1;
    take_fd(&fd);
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(dir);
        if (!entry)
            return errno ? -1 : 0;
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            strv_add(names, entry->d_name);
    }
}

bool node_allows(struct place place, int access)
{
    return faccessat(place.dir, place.name, access, AT_EACCESS) == 0;
}

int node_open(struct place place, const struct node *expected)
{
    AUTO_CLOSE int fd =
        openat(place.dir, place.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct node opened;
    if (fd < 0 || node_read((struct place){fd, ""}, &opened) < 0)
        return -1;
    if (!S_ISREG(opened.mode) || !identity_equal(opened.identity, expected->identity)) {
        errno = ESTALE;
        return -1;
    }
    return take_fd(&fd);
}

int node_make_special(struct place place, const struct node *node, const char *link_text)
{
    if (S_ISLNK(node->mode))
        return symlinkat(link_text, place.dir, place.name);
    return mknodat(place.dir, place.name, node->mode, node->special_device);
}

int node_set_mode(struct place place, uint32_t mode)
{
    return fchmodat(place.dir, place.name, mode & ALLPERMS, AT_SYMLINK_NOFOLLOW);
}

int node_set_times(struct place place, const struct node *node)
{
    const struct timespec times[] = {node->atime, node->mtime};
    return utimensat(place.dir, place.name, times, AT_SYMLINK_NOFOLLOW);
}

int node_set_attributes(struct place place, const struct node *node)
{
    uint32_t mode = node->mode;
    /* A file that cannot go back to its owner must not run with the rights of another. */
    if (fchownat(place.dir, place.name, node->uid, node->gid, AT_SYMLINK_NOFOLLOW) < 0 && S_ISREG(mode))
        mode &= ~(uint32_t)(S_ISUID | S_ISGID);
    if (!S_ISLNK(mode) && node_set_mode(place, mode) < 0)
        return -1;
    return node_set_times(place, node);
}

size_t path_parent_length_of(const char *path, size_t length)
{
    const char *slash = memrchr(path, '/', length);
    return !slash ? 0 : slash == path ? 1 : (size_t)(slash - path);
}

size_t path_parent_length(const char *path)
{
    return path_parent_length_of(path, strlen(path));
}

bool time_is_after(struct timespec time, int64_t ns)
{
    return time.tv_sec != ns / NS_PER_SECOND ? time.tv_sec > ns / NS_PER_SECOND
                                             : time.tv_nsec > ns % NS_PER_SECOND;
}

const char *path_in_workspace(const char *path, const char *workspace)
{
    const char *rest = path_below(path, workspace);
    return !rest ? path : *rest ? rest + 1 : ".";
}
