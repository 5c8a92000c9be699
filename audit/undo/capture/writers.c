#include "audit/undo/capture/writers.h"

#include "audit/undo/fs/node.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"

#include <string.h>

#define MAPS_SIZE_MAX (64 << 20)

static bool has_ended(void)
{
    return errno == ENOENT || errno == ESRCH;
}

/* The name is the process's own. In a nested sandbox, or after an unlink, it may lead elsewhere for us. */
static void add_if_same(const char *path, uint64_t inode, struct strv *out)
{
    struct node node;
    if (path[0] == '/' && node_read_path(path, &node) == 0 && S_ISREG(node.mode) &&
        node.identity.inode == inode)
        strv_add_unique(out, path);
}

/* A descriptor's link in /proc has the owner's write bit exactly when it is open for writing. */
static bool add_descriptors(const char *pid, struct strv *out)
{
    AUTO_FREE char *path = xasprintf("/proc/%s/fd", pid);
    AUTO_DIR DIR *dir = opendir(path);
    AUTO_BUF struct buf target = {0};
    if (!dir)
        return has_ended();
    for (const struct dirent *entry; (entry = readdir(dir));) {
        const struct place link = {dirfd(dir), entry->d_name};
        struct statx status;
        int flags = AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT;
        if (node_read_link(link, &target) == 0 && target.data[0] == '/' &&
            statx(link.dir, link.name, flags | AT_SYMLINK_NOFOLLOW, STATX_MODE, &status) == 0 &&
            status.stx_mode & S_IWUSR &&
            statx(link.dir, link.name, flags, STATX_TYPE | STATX_INO, &status) == 0 &&
            S_ISREG(status.stx_mode))
            add_if_same(target.data, status.stx_ino, out);
    }
    return true;
}

static bool add_mappings(const char *pid, struct strv *out)
{
    AUTO_FREE char *path = xasprintf("/proc/%s/maps", pid);
    AUTO_BUF struct buf maps = {0};
    if (file_read_at(AT_FDCWD, path, MAPS_SIZE_MAX, &maps) < 0)
        return has_ended();
    char *rest = maps.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strchr(line, '/'), *rights = strchr(line, ' ');
        char inode[24];
        if (name && rights && rights[2] == 'w' && rights[4] == 's' &&
            sscanf(rights, "%*s %*s %*s %23s", inode) == 1)
            add_if_same(name, strtoull(inode, NULL, 10), out);
    }
    return true;
}

bool writers_find(const struct keeper_options *session, bool mapped, struct strv *out)
{
    AUTO_STRV struct strv names = {0};
    bool known = node_list((struct place){AT_FDCWD, "/proc"}, &names) == 0;
    for (size_t i = 0; i < names.count; i++) {
        int pid = (int)strtol(names.items[i], NULL, 10);
        if (pid > 0 && session->owns(session->context, pid))
            known &= add_descriptors(names.items[i], out) && (!mapped || add_mappings(names.items[i], out));
    }
    return known;
}
