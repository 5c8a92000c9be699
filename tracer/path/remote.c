#include "tracer/path/remote.h"

#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define TABLE_LASTS_NS NS_PER_SECOND

struct scout {
    struct errand errand;
    int dirfd;
    char *path;
};

static void run_scout(struct errand *errand)
{
    const struct scout *scout = (struct scout *)errand;
    struct stat unused;
    fstatat(scout->dirfd, scout->path, &unused, AT_EMPTY_PATH | AT_NO_AUTOMOUNT);
}

static void destroy_scout(struct errand *errand)
{
    struct scout *scout = (struct scout *)errand;
    close_fd(&scout->dirfd);
    free(scout->path);
    free(scout);
}

static bool turn_back(struct remote_mounts *remote, int dirfd, const char *path)
{
    remote->turned_back = true;
    if (*remote->scout)
        return true;
    struct scout *scout = xmalloc(sizeof *scout);
    *scout = (struct scout){.errand = {.run = run_scout, .destroy = destroy_scout},
                            .dirfd = dirfd < 0 ? -1 : fcntl(dirfd, F_DUPFD_CLOEXEC, 0),
                            .path = xstrdup(path)};
    *remote->scout = &scout->errand;
    return true;
}

bool remote_bars_path(struct remote_mounts *remote, const char *path)
{
    for (size_t i = 0; remote->scout && i < remote->table.count; i++)
        if (path_below(path, remote->table.items[i].point))
            return turn_back(remote, -1, path);
    return false;
}

bool remote_bars_step(struct remote_mounts *remote, dev_t device, int dirfd, const char *rest)
{
    for (size_t i = 0; remote->scout && i < remote->table.count; i++)
        if (remote->table.items[i].device == device)
            return turn_back(remote, dirfd, rest);
    return false;
}

static bool is_remote(const char *type)
{
    static const char *const starts[] = {"fuse",     "nfs",  "cifs", "smb",   "9p",
                                         "virtiofs", "ceph", "afs",  "lustre"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_after(type, starts[i]))
            return !text_equal(type, "fusectl") && !text_equal(type, "nfsd");
    return false;
}

static void read_table(struct mounts *table)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    mounts_load(table, getpid());
    size_t kept = 0;
    for (size_t i = 0; i < table->count; i++)
        if (is_remote(table->items[i].type) && !path_below(here ? here : "/", table->items[i].point))
            table->items[kept++] = table->items[i];
    table->count = kept;
}

void remote_begin_watch(struct remote_mounts *remote, struct errand **scout)
{
    int64_t now = clock_steady_ns();
    if (!remote->read_ns || now - remote->read_ns > TABLE_LASTS_NS) {
        read_table(&remote->table);
        remote->read_ns = now;
    }
    remote->scout = scout;
}

bool remote_end_watch(struct remote_mounts *remote)
{
    bool turned_back = remote->turned_back;
    remote->scout = NULL;
    remote->turned_back = false;
    return turned_back;
}
