#include "audit/undo/fs/copy.h"

#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/map.h"

#include <inttypes.h>
#include <linux/fs.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>

#define COPY_CHUNK (8u << 20)
#define COMPARE_CHUNK (256u << 10)

void contents_close(struct contents *contents)
{
    close_fd(&contents->fd);
}

int contents_open(struct place place, const struct node *node, struct contents *out)
{
    *out = (struct contents){.fd = node_open(place, node), .bytes = "", .size = node->size};
    return out->fd < 0 ? -1 : 0;
}

int contents_open_as_owner(struct place place, const struct node *node, struct contents *out)
{
    if (contents_open(place, node, out) == 0)
        return 0;
    if (errno != EACCES || node_set_mode(place, node->mode | S_IRUSR) < 0)
        return -1;
    int result = contents_open(place, node, out);
    return node_set_mode(place, node->mode) < 0 ? -1 : result;
}

int contents_open_path(const char *path, const struct node *node, struct contents *out)
{
    AUTO_PLACE struct place place = NO_PLACE;
    return place_open(path, &place) < 0 ? -1 : contents_open(place, node, out);
}

int contents_read(const struct contents *contents, uint64_t offset, size_t limit, struct buf *out)
{
    uint64_t rest = offset < contents->size ? contents->size - offset : 0;
    size_t wanted = rest < limit ? rest : limit;
    if (contents->fd < 0) {
        buf_add(out, contents->bytes + offset, wanted);
        return 0;
    }
    while (wanted > 0) {
        ssize_t got = pread(contents->fd, buf_reserve(out, wanted), wanted, (off_t)offset);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return (int)got;
        buf_truncate(out, out->length + (size_t)got);
        offset += (size_t)got;
        wanted -= (size_t)got;
    }
    return 0;
}

uint64_t contents_next_data(const struct contents *contents, uint64_t offset)
{
    if (contents->fd < 0 || offset >= contents->size || contents->size <= COMPARE_CHUNK)
        return offset;
    off_t data = lseek(contents->fd, (off_t)offset, SEEK_DATA);
    return data >= 0 ? (uint64_t)data : errno == ENXIO ? contents->size : offset;
}

uint64_t contents_disk_size(const struct contents *contents)
{
    struct stat status;
    return contents->fd < 0 || fstat(contents->fd, &status) < 0
               ? contents->size
               : MIN(contents->size, (uint64_t)status.st_blocks * S_BLKSIZE);
}

bool contents_equal(const struct contents *a, const struct contents *b)
{
    AUTO_BUF struct buf left = {0};
    AUTO_BUF struct buf right = {0};
    for (uint64_t offset = 0; a->size == b->size && offset < a->size; offset += COMPARE_CHUNK) {
        uint64_t in_a = contents_next_data(a, offset), in_b = contents_next_data(b, offset);
        offset = MIN(in_a, in_b);
        buf_truncate(&left, 0);
        buf_truncate(&right, 0);
        if (contents_read(a, offset, COMPARE_CHUNK, &left) < 0 ||
            contents_read(b, offset, COMPARE_CHUNK, &right) < 0 || left.length != right.length ||
            memcmp(buf_str(&left), buf_str(&right), left.length) != 0)
            return false;
    }
    return a->size == b->size;
}

/* Copies the stretches that hold data, so that holes stay holes. */
static int copy_data(const struct contents *from, int to, const atomic_bool *cancel)
{
    off_t offset = 0, size = (off_t)from->size;
    while (offset < size) {
        if (cancel && *cancel) {
            errno = ECANCELED;
            return -1;
        }
        off_t data = lseek(from->fd, offset, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        offset = data < 0 ? offset : data;
        off_t hole = lseek(from->fd, offset, SEEK_HOLE);
        size_t length = hole > offset && hole - offset < COPY_CHUNK ? (size_t)(hole - offset) : COPY_CHUNK;
        ssize_t sent = lseek(to, offset, SEEK_SET) < 0 ? -1 : sendfile(to, from->fd, &offset, length);
        if (sent < 0 && errno != EINTR)
            return -1;
        if (sent == 0)
            break;
    }
    return ftruncate(to, size);
}

/* Best effort: not every file system takes every attribute. */
static void copy_extended_attributes(int from, int to)
{
    AUTO_FREE char *names = xmalloc(XATTR_LIST_MAX + XATTR_SIZE_MAX);
    char *value = names + XATTR_LIST_MAX;
    ssize_t total = flistxattr(from, names, XATTR_LIST_MAX);
    for (const char *name = names; name - names < total; name += strlen(name) + 1) {
        ssize_t length = fgetxattr(from, name, value, XATTR_SIZE_MAX);
        if (length >= 0)
            fsetxattr(to, name, value, (size_t)length, 0);
    }
}

/* Finding out by trying would fill the disk for a moment, and the record may be on it. */
static int check_room(const struct contents *from, int to)
{
    struct statvfs disk;
    if (fstatvfs(to, &disk) < 0 || !disk.f_blocks)
        return 0;
    uint64_t needed = contents_disk_size(from);
    errno = ENOSPC;
    return needed > (geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_frsize ? -1 : 0;
}

static int fill(const struct contents *from, int to, const atomic_bool *cancel)
{
    if (from->fd < 0)
        return fd_write_all(to, from->bytes, from->size);
    if (ioctl(to, FICLONE, from->fd) < 0 && (check_room(from, to) < 0 || copy_data(from, to, cancel) < 0))
        return -1;
    copy_extended_attributes(from->fd, to);
    return 0;
}

int contents_copy(const struct contents *from, struct place to, const struct node *like,
                  const atomic_bool *cancel)
{
    /* The name follows from the final one, so that a second try clears what a killed one left. */
    AUTO_FREE char *name = xasprintf(".agenttrace-%016" PRIx64, hash_bytes(to.name, strlen(to.name)));
    struct place partial = {to.dir, name};
    unlinkat(to.dir, name, 0);
    AUTO_CLOSE int fd = openat(to.dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -1;
    if (fill(from, fd, cancel) == 0 && close(take_fd(&fd)) == 0 &&
        (!like || node_set_attributes(partial, like) == 0) && move_to_free_name(partial, to) == 0)
        return 0;
    int cause = errno;
    unlinkat(to.dir, name, 0);
    errno = cause;
    return -1;
}

int move_to_free_name(struct place from, struct place to)
{
    if (renameat2(from.dir, from.name, to.dir, to.name, RENAME_NOREPLACE) == 0)
        return 0;
    struct node taken;
    if (errno != EINVAL || node_read(to, &taken) < 0) /* NFS and some FUSE file systems lack the flag. */
        return -1;
    errno = EEXIST;
    return taken.mode ? -1 : renameat(from.dir, from.name, to.dir, to.name);
}
