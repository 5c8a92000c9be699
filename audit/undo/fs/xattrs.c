#include "audit/undo/fs/xattrs.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#define XATTRS_MAX (256u << 10)

struct xattr {
    const char *name, *value;
    uint32_t size;
};

/* The calls that take a directory descriptor need Linux 6.13. */
static char *path_of(struct place place)
{
    return place.dir == AT_FDCWD ? xstrdup(place.name)
                                 : xasprintf("/proc/self/fd/%d/%s", place.dir, place.name);
}

/* Three entries of an ACL are the mode, and move with each chmod. The mode is kept on its own. */
static void clear_mode_entries(char *acl, size_t size)
{
    struct posix_acl_xattr_entry entry;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof entry <= size; at += sizeof entry) {
        memcpy(&entry, acl + at, sizeof entry);
        if (le16toh(entry.e_tag) & (ACL_USER_OBJ | ACL_MASK | ACL_OTHER))
            entry.e_perm = 0;
        memcpy(acl + at, &entry, sizeof entry);
    }
}

static int list_names(const char *path, struct strv *out)
{
    ssize_t total = llistxattr(path, NULL, 0);
    if (total <= 0)
        return total == 0 || errno == ENOTSUP ? 0 : -1;
    AUTO_FREE char *names = xmalloc(XATTR_LIST_MAX);
    total = llistxattr(path, names, XATTR_LIST_MAX);
    for (const char *name = names; name - names < total; name += strlen(name) + 1)
        strv_add(out, name);
    strv_sort(out);
    return total < 0 ? -1 : 0;
}

int xattrs_read(struct place place, struct buf *out)
{
    AUTO_FREE char *path = path_of(place);
    AUTO_STRV struct strv names = {0};
    buf_truncate(out, 0);
    if (list_names(path, &names) < 0)
        return -1;
    AUTO_FREE char *value = names.count ? xmalloc(XATTR_SIZE_MAX) : NULL;
    for (size_t i = 0; i < names.count; i++) {
        ssize_t length = lgetxattr(path, names.items[i], value, XATTR_SIZE_MAX);
        if (length < 0)
            return -1;
        uint32_t size = (uint32_t)length;
        if (text_equal(names.items[i], "system.posix_acl_access"))
            clear_mode_entries(value, size);
        buf_add(out, names.items[i], strlen(names.items[i]) + 1);
        buf_add(out, &size, sizeof size);
        buf_add(out, value, size);
        if (out->length > XATTRS_MAX) {
            errno = E2BIG;
            return -1;
        }
    }
    return 0;
}

bool xattrs_match(struct place place, struct xattrs wanted)
{
    AUTO_BUF struct buf present = {0};
    return xattrs_read(place, &present) == 0 && present.length == wanted.size &&
           memcmp(buf_str(&present), wanted.bytes, wanted.size) == 0;
}

/* Takes the first attribute off `rest`. False at the end of what is whole. */
static bool take(struct xattrs *rest, struct xattr *out)
{
    size_t head = strnlen(rest->bytes, rest->size) + 1 + sizeof out->size;
    if (head > rest->size)
        return false;
    *out = (struct xattr){.name = rest->bytes, .value = rest->bytes + head};
    memcpy(&out->size, out->value - sizeof out->size, sizeof out->size);
    if (out->size > rest->size - head)
        return false;
    *rest = (struct xattrs){out->value + out->size, rest->size - head - out->size};
    return true;
}

static bool find(struct xattrs all, const char *name, struct xattr *out)
{
    while (take(&all, out))
        if (text_equal(out->name, name))
            return true;
    return false;
}

/* Even their owner needs the mode's leave to read and change user attributes. */
static void open_up(struct place place, uint32_t mode)
{
    if (!S_ISLNK(mode))
        (void)!node_set_mode(place, mode | S_IRUSR | S_IWUSR);
}

static int replace(struct place place, struct xattrs wanted, uint32_t mode)
{
    AUTO_FREE char *path = path_of(place);
    AUTO_BUF struct buf bytes = {0};
    open_up(place, mode);
    if (xattrs_read(place, &bytes) < 0)
        return -1;
    const struct xattrs present = {buf_str(&bytes), bytes.length};
    struct xattr one, other;
    for (struct xattrs rest = present; take(&rest, &one);)
        if (!find(wanted, one.name, &other) && lremovexattr(path, one.name) < 0)
            return -1;
    for (struct xattrs rest = wanted; take(&rest, &one);) {
        if (find(present, one.name, &other) && other.size == one.size &&
            memcmp(one.value, other.value, one.size) == 0)
            continue;
        if (lsetxattr(path, one.name, one.value, one.size, 0) < 0)
            return -1;
        open_up(place, mode); /* An ACL has just replaced the mode. */
    }
    return 0;
}

int xattrs_restore(struct place place, struct xattrs wanted, uint32_t mode)
{
    if (xattrs_match(place, wanted))
        return 0;
    int result = replace(place, wanted, mode);
    int cause = errno;
    if (!S_ISLNK(mode) && node_set_mode(place, mode) < 0)
        return -1;
    errno = cause;
    return result;
}
