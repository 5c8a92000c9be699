#include "tracer/path/lookup.h"

#include "policy/util/text.h"
#include "tracer/path/folding.h"
#include "tracer/path/proc.h"
#include "tracer/path/walk.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/vfs.h>

void lookup_close(struct lookup *lookup)
{
    if (lookup->exists)
        object_close(&lookup->object);
    lookup->open = false;
}

void lookup_release(struct lookup *lookup)
{
    lookup_close(lookup);
    buf_free(&lookup->name);
    buf_free(&lookup->direct);
    buf_free(&lookup->link_texts);
}

static void reset(struct lookup *lookup)
{
    lookup_close(lookup);
    *lookup = (struct lookup){.open = true,
                              .object = NO_OBJECT,
                              .name = lookup->name,
                              .direct = lookup->direct,
                              .link_texts = lookup->link_texts};
    buf_truncate(&lookup->link_texts, 0);
    buf_set(&lookup->name, "");
    buf_set(&lookup->direct, "");
}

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

static bool may_be_process_memory(const char *name)
{
    const char *entry = path_basename(name);
    return text_equal(entry, "mem") || text_equal(entry, "environ");
}

/* Finds what the spelled-out path leads to. Gives ELOOP if a symlink is on the way. */
static int find_plain(const struct lookup_query *query, const char *full, struct object *object)
{
    bool follow = query->last == LAST_FOLLOW && query->path[0];
    /* The kernel's name for a descriptor or a working directory passes no symlink. A descriptor's may end
     * in one, so nothing may follow it. */
    bool proven = !query->path[0] || (query->dirfd == AT_FDCWD && !strchr(query->path, '/'));
    if (!proven || !query->id_suffices || may_be_process_memory(full))
        return object_open(object, AT_FDCWD, full, follow ? 0 : O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    int code = identity_read(AT_FDCWD, full, &object->id);
    return code == 0 && follow && S_ISLNK(object->id.mode) ? ELOOP : code;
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

/* Most paths hold no symlink. One system call proves it, and then the spelling gives the name. */
static bool lookup_plain(struct task *task, const struct lookup_query *query, struct lookup *out)
{
    struct tracer *tracer = task->tracer;
    struct buf *full = &tracer->scratch;
    /* Once the session has made mounts, a descriptor may come from another namespace. */
    if (task->view.nested || query->resolve || (tracer->host.generation && query->path[0] != '/') ||
        !spell_out(task, query, full))
        return false;
    normalise(full->data, out);
    if (query->last != LAST_FOLLOW && (out->trailing_slash || out->ends_in_dots))
        return false;
    if (remote_bars_path(&tracer->host.remote, out->name.data) ||
        remote_bars_path(&tracer->host.remote, full->data)) {
        out->error = EAGAIN;
        return true;
    }
    int code = find_plain(query, full->data, &out->object);
    /* Not knowing the links' names, the call would have to wait for every rename that is under way. */
    out->links_unknown = code == ELOOP && !tracer->host.generation && !tracer->tree_lock.changing &&
                         find_linked(query, full->data, out);
    if (out->links_unknown)
        code = 0;
    out->exists = code == 0;
    if (code && (code != ENOENT || !query->path[0] || out->ends_in_dots || strstr(full->data, "/..")))
        return false;

    struct identity parent = {0};
    if (query->wants_parent || (code && query->may_create))
        out->error = read_parent(out->name.data, &parent);
    out->parent_mount = parent.mount;
    if (query->path[0] != '/')
        out->dependence = DEPENDS_ON_SHARERS;
    buf_set(&out->direct, out->name.data);
    out->refusal = proc_path_refusal(task, &out->name, false);
    return true;
}

/* In a procfs that the host has elsewhere than at /proc, as in a chroot, a name does not tell whose it is. */
static bool is_stray_process_memory(const struct lookup *lookup)
{
    struct statfs system;
    return lookup->exists && may_be_process_memory(lookup->name.data) &&
           !path_below(lookup->name.data, "/proc") && fstatfs(lookup->object.fd, &system) == 0 &&
           system.f_type == PROC_SUPER_MAGIC;
}

static uint32_t type_facts(const struct lookup *lookup)
{
    if (!lookup->exists)
        return FACT_MISSING;
    if (S_ISDIR(lookup->object.id.mode))
        return FACT_DIRECTORY;
    if (S_ISLNK(lookup->object.id.mode))
        return FACT_SYMLINK;
    return S_ISREG(lookup->object.id.mode) ? 0 : FACT_SPECIAL;
}

void lookup_path(struct task *task, const struct lookup_query *query, struct lookup *out)
{
    reset(out);
    if (view_refresh(&task->view, &task->tracer->host, task->tid)) {
        buf_set(&out->name, query->path);
        out->refusal = REFUSAL_UNREADABLE;
        out->error = EACCES;
    } else if (!lookup_plain(task, query, out)) {
        reset(out);
        walk_path(task, query, out);
    }
    out->facts |= type_facts(out);
    if (!out->refusal &&
        (is_stray_process_memory(out) || (!out->error && !folding_expand_short_names(&out->name))))
        out->refusal = REFUSAL_UNREADABLE;
}
