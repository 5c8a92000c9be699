#include "tracer/path/view.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/vfs.h>

static const char deleted_mark[] = " (deleted)";

void path_append(struct buf *path, const char *tail, size_t length)
{
    if (length && *tail == '/')
        tail++, length--;
    if (length && (path->length != 1 || path->data[0] != '/'))
        buf_add_char(path, '/');
    buf_add(path, tail, length);
}

int host_init(struct host *host)
{
    struct identity proc = {0};
    *host = (struct host){.root = NO_OBJECT};
    int code = object_open(&host->root, AT_FDCWD, "/", 0, 0);
    if (code == 0)
        code = identity_read(AT_FDCWD, "/proc/self", &proc);
    host->procfs = proc.device;
    host->mount_watch = procfs_open(getpid(), "mountinfo", O_RDONLY);
    mounts_load(&host->mounts, getpid());
    return code;
}

/* Every file on a sandbox's private /tmp leads here, and reading the table takes longer than all the rest. */
static void refresh_mounts(struct host *host)
{
    if (host->mount_watch < 0 || poll(&(struct pollfd){host->mount_watch, POLLPRI, 0}, 1, 0) != 0)
        mounts_load(&host->mounts, getpid());
}

void host_free(struct host *host)
{
    object_close(&host->root);
    close_fd(&host->mount_watch);
    mounts_free(&host->mounts);
    mounts_free(&host->remote.table);
    for (size_t i = 0; i < COUNT_OF(host->long_names); i++)
        free(host->long_names[i].name);
}

static struct long_name *find_long_name(struct host *host, const struct identity *id)
{
    for (size_t i = 0; i < COUNT_OF(host->long_names); i++) {
        struct long_name *known = &host->long_names[i];
        if (known->name && identity_same(&known->id, id) && known->id.born == id->born)
            return known;
    }
    return NULL;
}

void host_remember_name(struct host *host, const struct identity *id, const char *name)
{
    struct long_name *place = find_long_name(host, id);
    if (!place)
        place = &host->long_names[host->next_long_name++ % COUNT_OF(host->long_names)];
    free(place->name);
    *place = (struct long_name){*id, xstrdup(name)};
}

bool host_mount_is_read_only(struct host *host, pid_t tid, uint64_t id)
{
    struct known_mount *known = &host->known_mounts[id % COUNT_OF(host->known_mounts)];
    if (known->id != id || known->generation != host->generation) {
        CLEANUP(mounts_free) struct mounts mounts = {0};
        mounts_load(&mounts, tid);
        const struct mount *mount = mounts_find(&mounts, id);
        *known = (struct known_mount){id, host->generation, mount && mount->read_only};
    }
    return known->read_only;
}

static void close_root(struct view *view)
{
    if (!view || !view->seat)
        return;
    object_close(&view->root);
    *TAKE(view->seat) = NULL;
}

void view_free(struct view *view)
{
    close_root(view);
    buf_free(&view->root_name);
    mounts_free(&view->mounts);
    *view = (struct view){0};
}

int view_refresh(struct view *view, struct host *host, pid_t tid)
{
    if (view->generation != host->generation)
        view_free(view);
    else if (!view->nested || view->seat)
        return 0;
    char path[40];
    snprintf(path, sizeof path, "/proc/%d/root", tid);
    AUTO_OBJECT struct object root = NO_OBJECT;
    int code = object_open(&root, AT_FDCWD, path, 0, 0);
    if (code)
        return code;
    /* A mount belongs to one namespace, so the same root mount means the same mounts below it. */
    if (root.id.mount != host->root.id.mount || !identity_same(&root.id, &host->root.id)) {
        view->nested = true;
        view->root = (struct object){take_fd(&root.fd), root.id};
        struct view **seat = &host->open_views[host->next_open_view++ % COUNT_OF(host->open_views)];
        close_root(*seat);
        *seat = view;
        view->seat = seat;
    }
    view->generation = host->generation;
    return 0;
}

static bool find_entry(const struct object *directory, const struct identity *id, struct buf *name)
{
    int fd = object_reopen(directory);
    AUTO_DIR DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        struct identity found;
        if (identity_read(fd, entry->d_name, &found) == 0 && identity_same(&found, id)) {
            buf_set(name, entry->d_name);
            return true;
        }
    }
    return false;
}

/* Moves `object` up until the kernel can name it within PATH_MAX; `tail` gains what lies between. */
static bool climb(struct object *object, struct buf *name, struct buf *tail)
{
    while (object_read_name(object, name) < 0) {
        struct identity child = object->id;
        if (errno != ENAMETOOLONG || object_open(object, object->fd, "..", 0, 0) ||
            !find_entry(object, &child, name))
            return false;
        AUTO_FREE char *below = buf_take(tail);
        buf_printf(tail, "/%s%s", name->data, below);
    }
    return true;
}

static bool host_has_device(const struct host *host, dev_t device)
{
    for (size_t i = 0; i < host->mounts.count; i++)
        if (host->mounts.items[i].device == device)
            return true;
    return false;
}

/* `name` is a place in the task's mount namespace. Finds the path inside the object's file system. */
static const struct mount *find_inner_path(const struct view *view, const struct identity *id,
                                           const char *name, struct buf *inner)
{
    const struct mount *mount = mounts_find(&view->mounts, id->mount);
    const char *from_root = mount ? path_below(name, buf_str(&view->root_name)) : NULL;
    const char *rest = from_root ? path_below(*from_root ? from_root : "/", mount->point) : NULL;
    if (!rest)
        return NULL;
    buf_set(inner, mount->root);
    path_append(inner, rest, strlen(rest));
    return mount;
}

static enum name_kind translate(const struct view *view, const struct host *host, const struct identity *id,
                                bool deleted, struct buf *name)
{
    AUTO_BUF struct buf inner = {0};
    AUTO_BUF struct buf candidate = {0};
    const struct mount *mount = find_inner_path(view, id, name->data, &inner);
    if (!mount)
        return NAME_UNKNOWN;
    /* A host that binds /disk/home to /home has two names for it. Rules use the narrower mount's. */
    const struct mount *chosen = NULL;
    for (size_t i = 0; i < host->mounts.count; i++) {
        const struct mount *outer = &host->mounts.items[i];
        const char *rest = outer->device == mount->device ? path_below(inner.data, outer->root) : NULL;
        if (!rest || (chosen && strlen(outer->root) <= strlen(chosen->root)))
            continue;
        buf_set(&candidate, outer->point);
        path_append(&candidate, rest, strlen(rest));
        if (deleted || identity_is_at(id, AT_FDCWD, candidate.data, 0)) {
            buf_set(name, candidate.data);
            chosen = outer;
        }
    }
    if (chosen)
        return deleted ? NAME_DELETED : NAME_HOST;
    bool proc = text_equal(mount->type, "proc");
    if (!proc && !text_equal(mount->type, "sysfs"))
        return NAME_UNKNOWN;
    buf_set(name, proc ? "/proc" : "/sys");
    path_append(name, inner.data, inner.length);
    return proc ? NAME_PRIVATE_PROC : NAME_HOST;
}

static bool holds_only_memory(long type)
{
    enum {
        MQUEUE_MAGIC = 0x19800202
    };
    return type == TMPFS_MAGIC || type == RAMFS_MAGIC || type == DEVPTS_SUPER_MAGIC ||
           type == HUGETLBFS_MAGIC || type == MQUEUE_MAGIC;
}

/* A descriptor can outlive the table that lists its mount: a sandbox keeps the /proc that it started with. */
static enum name_kind name_unlisted_proc(const struct host *host, const struct identity *id, struct buf *name)
{
    const char *proc = strstr(name->data, "/proc");
    AUTO_BUF struct buf candidate = {0};
    buf_set(&candidate, proc ? proc : "/proc");
    if (!proc)
        path_append(&candidate, name->data, name->length);
    /* A bind mount can give a process's memory any name, so a guess must hold up. */
    if (id->device != host->procfs || !identity_is_at(id, AT_FDCWD, candidate.data, 0))
        return NAME_UNKNOWN;
    buf_set(name, candidate.data);
    return NAME_HOST;
}

static enum name_kind name_foreign(struct view *view, struct host *host, pid_t tid,
                                   const struct object *object, bool deleted, struct buf *name)
{
    /* Sandboxes mostly show a file where the host has it. */
    if (!deleted && identity_is_at(&object->id, AT_FDCWD, name->data, 0))
        return NAME_HOST;
    enum name_kind kind = translate(view, host, &object->id, deleted, name);
    if (kind != NAME_UNKNOWN)
        return kind;

    struct statfs system = {0};
    if (fstatfs(object->fd, &system) < 0)
        return NAME_UNKNOWN;
    refresh_mounts(host);
    if (mounts_find(&host->mounts, object->id.mount))
        return deleted ? NAME_DELETED : NAME_HOST;
    if (holds_only_memory(system.f_type) && !host_has_device(host, object->id.device))
        return NAME_SCRATCH;
    mounts_load(&view->mounts, tid);
    if (procfs_read_link(tid, "root", &view->root_name) < 0)
        return NAME_UNKNOWN;
    kind = translate(view, host, &object->id, deleted, name);
    if (kind == NAME_UNKNOWN && system.f_type == PROC_SUPER_MAGIC)
        return name_unlisted_proc(host, &object->id, name);
    return kind;
}

static enum name_kind name_object(struct view *view, struct host *host, pid_t tid,
                                  const struct object *object, struct buf *name)
{
    if (name->data[0] != '/')
        return NAME_SCRATCH;
    bool on_host = mounts_find(&host->mounts, object->id.mount);
    bool deleted = text_ends_with(name->data, deleted_mark) &&
                   !identity_is_at(&object->id, AT_FDCWD, name->data, 0) &&
                   !(view->nested && identity_is_at(&object->id, view->root.fd, name->data, RESOLVE_IN_ROOT));
    if (deleted)
        buf_truncate(name, name->length - strlen(deleted_mark));
    /* Mount ids are reused, so in a session that makes mounts the table alone proves nothing. */
    if (on_host && (!host->generation || deleted))
        return deleted ? NAME_DELETED : NAME_HOST;
    return name_foreign(view, host, tid, object, deleted, name);
}

enum name_kind view_host_name(struct view *view, struct host *host, pid_t tid, const struct object *object,
                              struct buf *name)
{
    if (object_read_name(object, name) == 0)
        return name_object(view, host, tid, object, name);

    AUTO_OBJECT struct object ancestor = NO_OBJECT;
    AUTO_BUF struct buf tail = {0};
    if (object_open(&ancestor, object->fd, ".", 0, 0) || !climb(&ancestor, name, &tail)) {
        const struct long_name *known = find_long_name(host, &object->id);
        buf_set(name, known ? known->name : "");
        return known ? NAME_HOST : NAME_UNKNOWN;
    }
    enum name_kind kind =
        ancestor.id.mount == object->id.mount ? name_object(view, host, tid, &ancestor, name) : NAME_UNKNOWN;
    path_append(name, buf_str(&tail), tail.length);
    return kind;
}

bool view_direct_path(const struct view *view, const struct host *host, const struct object *object,
                      struct buf *path)
{
    AUTO_OBJECT struct object found = NO_OBJECT;
    int root = view->nested ? view->root.fd : host->root.fd;
    return object_read_name(object, path) == 0 && path->data[0] == '/' &&
           object_open(&found, root, path->data, O_NOFOLLOW, RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS) == 0 &&
           identity_same(&found.id, &object->id) && found.id.mount == object->id.mount;
}
