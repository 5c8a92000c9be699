#include "policy/util/file.h"

#include "policy/util/alloc.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

int fd_read_all(int fd, size_t limit, struct buf *out)
{
    enum {
        CHUNK = 16384
    };
    buf_truncate(out, 0);
    for (;;) {
        ssize_t got = read(fd, buf_reserve(out, CHUNK), CHUNK);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return (int)got;
        buf_truncate(out, out->length + (size_t)got);
        if (out->length > limit) {
            errno = EFBIG;
            return -1;
        }
    }
}

int file_read_at(int dirfd, const char *path, size_t limit, struct buf *out)
{
    AUTO_CLOSE int fd = openat(dirfd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -1 : fd_read_all(fd, limit, out);
}

int fd_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);
        if (written < 0 && errno != EINTR)
            return -1;
        done += written < 0 ? 0 : (size_t)written;
    }
    return 0;
}

int file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct error *err)
{
    AUTO_FREE char *temporary = xasprintf("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return error_set(err, errno, "cannot write %s", path);
    if (fd_write_all(fd, bytes, length) < 0 || fchmod(fd, mode) < 0 || rename(temporary, path) < 0) {
        int cause = errno;
        unlink(temporary);
        return error_set(err, cause, "cannot write %s", path);
    }
    return 0;
}

int directory_make(const char *path, mode_t mode, struct error *err)
{
    if (mkdir(path, mode) == 0)
        return 0;
    const char *slash = strrchr(path, '/');
    if (errno == ENOENT && slash && slash != path) {
        AUTO_FREE char *parent = xstrndup(path, (size_t)(slash - path));
        if (directory_make(parent, mode, err) < 0)
            return -1;
        if (mkdir(path, mode) == 0)
            return 0;
    }
    int cause = errno;
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return 0;
    return error_set(err, cause, "cannot make the directory %s", path);
}
