#include "tracer/path/object.h"

#include "policy/util/clock.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

static int read_with(int dirfd, const char *path, int flags, struct identity *out)
{
    const unsigned wanted =
        STATX_TYPE | STATX_MODE | STATX_INO | STATX_UID | STATX_NLINK | STATX_MNT_ID | STATX_BTIME;
    struct statx info;
    if (statx(dirfd, path, flags | AT_EMPTY_PATH | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC, wanted, &info) < 0)
        return errno;
    *out = (struct identity){
        .device = makedev(info.stx_dev_major, info.stx_dev_minor),
        .inode = info.stx_ino,
        .mount = info.stx_mnt_id,
        .born = (int64_t)((uint64_t)info.stx_btime.tv_sec * NS_PER_SECOND + info.stx_btime.tv_nsec),
        .mode = info.stx_mode,
        .owner = info.stx_uid,
        .links = info.stx_nlink,
        .inside_mount = info.stx_attributes_mask & ~info.stx_attributes & STATX_ATTR_MOUNT_ROOT,
    };
    return 0;
}

int identity_read(int dirfd, const char *path, struct identity *out)
{
    return read_with(dirfd, path, AT_SYMLINK_NOFOLLOW, out);
}

int identity_read_target(int dirfd, const char *path, struct identity *out)
{
    return read_with(dirfd, path, 0, out);
}

int object_open(struct object *object, int dirfd, const char *path, int flags, uint64_t resolve)
{
    const struct open_how how = {.flags = (uint64_t)(flags | O_PATH | O_CLOEXEC), .resolve = resolve};
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, dirfd, path, &how, sizeof how);
    struct identity id = {0};
    int code = fd < 0 ? errno : identity_read(fd, "", &id);
    if (code)
        return code;
    object_close(object);
    *object = (struct object){take_fd(&fd), id};
    return 0;
}

int object_reopen(const struct object *object)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", object->fd);
    return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

int object_read_name(const struct object *object, struct buf *name)
{
    char path[40];
    snprintf(path, sizeof path, "/proc/self/fd/%d", object->fd);
    return link_read(AT_FDCWD, path, name);
}

void object_close(struct object *object)
{
    close_fd(&object->fd);
}

bool identity_is_at(const struct identity *id, int dirfd, const char *path, uint64_t resolve)
{
    AUTO_OBJECT struct object found = NO_OBJECT;
    return object_open(&found, dirfd, path, O_NOFOLLOW, resolve | RESOLVE_NO_SYMLINKS) == 0 &&
           identity_same(&found.id, id);
}
