#include "cli/run/home/scratch.h"

#include "cli/directories.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "policy/util/tree.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#define OPEN_DIRECTORY (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* A directory this new may be about to be locked. */
#define GRACE_SECONDS 60

static void remove_abandoned(const char *directory)
{
    AUTO_DIR DIR *listing = opendir(directory);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!text_after(entry->d_name, SCRATCH_PREFIX))
            continue;
        struct stat status;
        AUTO_CLOSE int fd = openat(dirfd(listing), entry->d_name, OPEN_DIRECTORY);
        if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid() ||
            status.st_mtime + GRACE_SECONDS > time(NULL) || flock(fd, LOCK_EX | LOCK_NB) < 0)
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s", directory, entry->d_name);
        struct error ignored;
        if (tree_remove(path, &ignored) < 0)
            return; /* a later run tries again */
    }
}

char *scratch_temporary_path(const char *session_id, const char *suffix)
{
    const char *given = getenv("TMPDIR");
    AUTO_FREE char *parent = directories_resolve(given && *given == '/' ? given : "/tmp");
    return xasprintf("%s/" SCRATCH_PREFIX "%s%s", parent, session_id, suffix);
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
    return tree_remove(path, err);
}
