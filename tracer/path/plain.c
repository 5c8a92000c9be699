#include "tracer/path/plain.h"

#include "policy/util/text.h"
#include "tracer/path/proc.h"
#include "tracer/supervisor.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>

/* Resolves "." and ".." by their spelling, which is right for a path without symlinks. */
static void normalise(const char *path, struct lookup *out)
{
    buf_set(&out->name, "/");
    out->ends_in_dots = true;
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        out->ends_in_dots = length <= 2 && strspn(path, ".") >= length;
        out->trailing_slash = path[length] == '/';
        size_t parent = (size_t)(strrchr(out->name.data, '/') - out->name.data);
        if (!out->ends_in_dots)
            path_append(&out->name, path, length);
        else if (length == 2)
            buf_truncate(&out->name, parent ? parent : 1);
        path += length;
    }
}

static bool spell_out(const struct task *task, const struct lookup_query *query, struct buf *full)
{
    if (query->path[0] == '/') {
        buf_set(full, query->path);
        return true;
    }
    if (places_read(&task->tracer->places, task->tid, query->dirfd, full) < 0 || full->data[0] != '/' ||
        text_ends_with(full->data, " (deleted)"))
        return false;
    if (query->path[0])
        path_append(full, query->path, strlen(query->path));
    return full->length < PATH_MAX - 1;
}

/* The directory that holds the entry `name`, which has no symlink in it. */
static int read_parent(char *name, struct identity *parent)
{
    char *slash = strrchr(name, '/');
    *slash = '\0';
    int code = identity_read(AT_FDCWD, slash == name ? "/" : name, parent);
    *slash = '/';
    return code;
}

/* Whether `full` is an entry of the task's known directory. */
static bool is_in_known_directory(const struct task *task, const char *full)
{
    const struct known_directory *known = &task->known_directory;
    size_t length = (size_t)(path_basename(full) - full);
    return known->changes == task->tracer->tree_lock.changes && known->name.length == length &&
           memcmp(known->name.data, full, length) == 0;
}

/* Finds what the spelled-out path leads to. Gives ELOOP if a symlink is on the way. */
static int find_plain(struct task *task, const struct lookup_query *query, const char *full,
                      struct object *object)
{
    bool follow = query->last == LAST_FOLLOW && query->path[0];
    /* The kernel's name for a descriptor or a working directory passes no symlink, unless it comes from
     * another mount namespace. A descriptor's may end in one, so only a known directory's can have an entry
     * after it. */
    bool is_entry = query->path[0] && !strchr(query->path, '/');
    bool named_by_kernel = !query->path[0] || (is_entry && query->dirfd == AT_FDCWD);
    bool proven = (named_by_kernel && !task->tracer->host.generation) ||
                  (is_entry && is_in_known_directory(task, full));
    if (proven && query->id_suffices && !proc_may_be_memory(full)) {
        int code = identity_read(AT_FDCWD, full, &object->id);
        return code == 0 && follow && S_ISLNK(object->id.mode) ? ELOOP : code;
    }
    int code = object_open(object, AT_FDCWD, full, follow ? 0 : O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    if (code == 0 && is_entry && !proven) {
        buf_truncate(&task->known_directory.name, 0);
        buf_add(&task->known_directory.name, full, (size_t)(path_basename(full) - full));
        task->known_directory.changes = task->tracer->tree_lock.changes;
    }
    return code;
}

/* The kernel can follow symlinks for the supervisor as it would for the task, as long as the path stays
 * on the root's mount: it then meets no /proc/self. Programs and libraries are mostly found so. */
static bool find_linked(const struct lookup_query *query, const char *full, struct lookup *out)
{
    if (query->last != LAST_FOLLOW || query->may_create || query->wants_parent || query->path[0] != '/' ||
        out->trailing_slash || out->ends_in_dots ||
        object_open(&out->object, AT_FDCWD, full, 0, RESOLVE_NO_XDEV | RESOLVE_NO_MAGICLINKS))
        return false;
    if (object_read_name(&out->object, &out->name) == 0 && out->name.length < PATH_MAX - 1 &&
        !text_ends_with(out->name.data, " (deleted)"))
        return true;
    object_close(&out->object);
    return false;
}

/* What the task itself finds at its path, if no symlink is on the way. */
static int find_in_view(const struct task *task, const struct lookup_query *query, struct identity *id)
{
    char start[START_LINK_SIZE + NAME_MAX];
    int length = lookup_start_link(task, query, start);
    if (!query->path[0])
        return identity_read_target(AT_FDCWD, start, id);
    if (!strchr(query->path, '/') && strlen(query->path) <= NAME_MAX) {
        snprintf(start + length, sizeof start - (size_t)length, "/%s", query->path);
        return identity_read(AT_FDCWD, start, id);
    }
    AUTO_OBJECT struct object object = NO_OBJECT;
    bool absolute = query->path[0] == '/';
    int code = absolute ? 0 : object_open(&object, AT_FDCWD, start, 0, 0);
    code = code
               ?: object_open(&object, absolute ? task->view.root.fd : object.fd, query->path, O_NOFOLLOW,
                              RESOLVE_NO_SYMLINKS | (absolute ? RESOLVE_IN_ROOT : 0));
    *id = object.id;
    return code;
}

/* Only the walk finds a direct path in a sandbox, notices a remote mount there, and names an entry's
 * directory. */
static bool suits_sandbox(const struct task *task, const struct lookup_query *query)
{
    return (query->path[0] == '/' || task->sharers->count == 1) && !task->tracer->host.remote.table.count &&
           !query->may_create && query->last != LAST_ENTRY && query->id_suffices &&
           !strstr(query->path, "..");
}

/* In a sandbox, or through a descriptor that may come from one, the spelling need not be the name on the
 * host. It is that name if the host has the very same object there, and the object has no other. */
static bool look_up_in_sandbox(struct task *task, const struct lookup_query *query, const char *full,
                               struct lookup *out)
{
    struct identity seen;
    if (out->trailing_slash || out->ends_in_dots || path_below(out->name.data, "/proc"))
        return false;
    if (find_in_view(task, query, &seen) ||
        !(S_ISDIR(seen.mode) || (S_ISREG(seen.mode) && seen.links == 1)) ||
        find_plain(task, query, full, &out->object))
        return false;
    out->exists = true;
    if (!identity_same(&seen, &out->object.id) || seen.born != out->object.id.born)
        return false;
    out->object.id = seen;
    out->dependence = query->path[0] == '/' ? DEPENDS_ON_NOTHING : DEPENDS_ON_SHARERS;
    return true;
}

bool plain_look_up(struct task *task, const struct lookup_query *query, struct lookup *out)
{
    struct tracer *tracer = task->tracer;
    struct buf *full = &tracer->scratch;
    bool sandboxed = task->view.nested || (tracer->host.generation && query->path[0] != '/');
    if (query->resolve || (sandboxed && !suits_sandbox(task, query)) || !spell_out(task, query, full))
        return false;
    normalise(full->data, out);
    if (sandboxed)
        return look_up_in_sandbox(task, query, full->data, out);
    if (query->last != LAST_FOLLOW && (out->trailing_slash || out->ends_in_dots))
        return false;
    if (remote_bars_path(&tracer->host.remote, out->name.data) ||
        remote_bars_path(&tracer->host.remote, full->data)) {
        out->error = EAGAIN;
        return true;
    }
    int code = find_plain(task, query, full->data, &out->object);
    /* Not knowing the links' names, the call would have to wait for every rename that is under way. */
    out->links_unknown = code == ELOOP && !tracer->host.generation && !tracer->tree_lock.changing &&
                         find_linked(query, full->data, out);
    if (out->links_unknown)
        code = 0;
    out->exists = code == 0;
    if (code && (code != ENOENT || !query->path[0] || out->ends_in_dots || strstr(full->data, "/..")))
        return false;

    /* An entry lies on its directory's mount, unless it is itself a mount point. */
    struct identity parent = {.mount = query->wants_parent && out->exists && out->object.id.inside_mount
                                           ? out->object.id.mount
                                           : 0};
    if (!parent.mount && (query->wants_parent || (code && query->may_create)))
        out->error = read_parent(out->name.data, &parent);
    out->parent_mount = parent.mount;
    if (query->path[0] != '/')
        out->dependence = DEPENDS_ON_SHARERS;
    buf_set(&out->direct, out->name.data);
    out->refusal = proc_path_refusal(task, &out->name, false, 0);
    return true;
}
