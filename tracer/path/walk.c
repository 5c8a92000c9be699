#include "tracer/path/walk.h"

#include "policy/util/text.h"
#include "tracer/path/proc.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

enum {
    LINKS_MAX = 40,
    PROC_ROOT_INODE = 1
};

struct walk {
    struct task *task;
    const struct lookup_query *query;
    struct lookup *out;
    const struct object *root;
    struct object scope; /* the root under RESOLVE_IN_ROOT and RESOLVE_BENEATH */
    struct object here;
    struct buf rest; /* the path, with the symlinks met so far replaced */
    size_t at;       /* where in `rest` the walk stands */
    struct buf component;
    unsigned links;
    dev_t self_device; /* the procfs in which "self" was last followed, and the id that it led to */
    pid_t self;
    bool try_leap;
    bool kernel_must_walk; /* it applies a check on the way that a direct path would skip */
};

static void walk_free(struct walk *walk)
{
    object_close(&walk->scope);
    object_close(&walk->here);
    buf_free(&walk->rest);
    buf_free(&walk->component);
}

static void depend(struct lookup *out, enum dependence dependence)
{
    if (dependence > out->dependence)
        out->dependence = dependence;
}

static uint64_t same_mount(const struct walk *walk)
{
    return walk->query->resolve & RESOLVE_NO_XDEV;
}

static int open_start(const struct walk *walk, struct object *object)
{
    char path[START_LINK_SIZE];
    lookup_start_link(walk->task, walk->query, path);
    depend(walk->out, DEPENDS_ON_SHARERS);
    int code = object_open(object, AT_FDCWD, path, 0, 0);
    if (code == 0 && walk->query->path[0] && !S_ISDIR(object->id.mode))
        return ENOTDIR;
    return code == ENOENT ? EBADF : code;
}

static int go_to_root(struct walk *walk)
{
    if (walk->query->resolve & RESOLVE_BENEATH)
        return EXDEV;
    object_close(&walk->here);
    walk->here = (struct object){fcntl(walk->root->fd, F_DUPFD_CLOEXEC, 0), walk->root->id};
    return walk->here.fd < 0 ? errno : 0;
}

static int start(struct walk *walk)
{
    bool absolute = walk->query->path[0] == '/';
    if (absolute && (walk->query->resolve & RESOLVE_BENEATH))
        return EXDEV;
    if (walk->query->resolve & (RESOLVE_IN_ROOT | RESOLVE_BENEATH)) {
        int code = open_start(walk, &walk->scope);
        if (code)
            return code;
        walk->root = &walk->scope;
    }
    return absolute ? go_to_root(walk) : open_start(walk, &walk->here);
}

/* Names `object` into the result, followed by `tail`. */
static enum name_kind name_result(struct walk *walk, const struct object *object, const char *tail)
{
    struct task *task = walk->task;
    struct lookup *out = walk->out;
    enum name_kind kind = view_host_name(&task->view, &task->tracer->host, task->tid, object, &out->name);
    path_append(&out->name, tail, strlen(tail));
    return kind;
}

static void note_refusal(struct walk *walk, enum refusal refusal)
{
    if (refusal && (!walk->out->refusal || refusal == REFUSAL_SUPERVISOR))
        walk->out->refusal = refusal;
}

/* The result has been named after `object`. */
static enum refusal proc_refusal(const struct walk *walk, const struct object *object, enum name_kind kind)
{
    pid_t self = object->id.device == walk->self_device ? walk->self : 0;
    return proc_path_refusal(walk->task, &walk->out->name, kind == NAME_PRIVATE_PROC, self);
}

/* A link like /proc/PID/fd/N leads to an object, whatever its text says. */
static int jump(struct walk *walk, bool last)
{
    if (walk->query->resolve & RESOLVE_NO_MAGICLINKS)
        return ELOOP;
    if (walk->query->resolve & (RESOLVE_IN_ROOT | RESOLVE_BENEATH | RESOLVE_NO_XDEV))
        return EXDEV;
    enum name_kind kind = name_result(walk, &walk->here, walk->component.data);
    note_refusal(walk, !path_below(walk->out->name.data, "/proc") || kind == NAME_UNKNOWN
                           ? REFUSAL_UNREADABLE
                           : proc_refusal(walk, &walk->here, kind));
    depend(walk->out,
           proc_path_is_shared(walk->task, walk->out->name.data) ? DEPENDS_ON_SHARERS : DEPENDS_ON_OTHERS);
    walk->out->reopens = last;
    return object_open(&walk->here, walk->here.fd, walk->component.data, 0, 0);
}

static bool on_procfs(const struct walk *walk, const struct object *object)
{
    struct statfs system;
    if (object->id.device == walk->task->tracer->host.procfs)
        return true;
    return major(object->id.device) == 0 && fstatfs(object->fd, &system) == 0 &&
           system.f_type == PROC_SUPER_MAGIC;
}

/* Replaces the component just read, a symlink, with its text. */
static int expand(struct walk *walk, const struct object *link, bool proc)
{
    AUTO_BUF struct buf text = {0};
    const char *component = walk->component.data;
    bool thread = text_equal(component, "thread-self");
    if (proc && (thread || text_equal(component, "self"))) {
        if (!proc_self_name(walk->task, &walk->here, thread, &text))
            return ENOENT;
        walk->self_device = walk->here.id.device;
        walk->self = (pid_t)strtol(text.data, NULL, 10);
    } else if (link_read(link->fd, "", &text) < 0) {
        return errno;
    }
    /* fs.protected_symlinks */
    if ((walk->here.id.mode & S_ISVTX) && link->id.owner != walk->here.id.owner)
        walk->kernel_must_walk = true;
    buf_printf(&walk->out->link_texts, "/%s", text.data);
    buf_add_str(&text, walk->rest.data + walk->at);
    buf_set(&walk->rest, text.data);
    walk->at = 0;
    walk->try_leap = true;
    return text.data[0] == '/' ? go_to_root(walk) : 0;
}

/* Crosses all the remaining directories at once, if none is a symlink or "..". */
static void leap(struct walk *walk)
{
    char *from = walk->rest.data + walk->at, *slash = strrchr(from, '/');
    walk->try_leap = false;
    if (!slash || !slash[1] || strstr(from, ".."))
        return;
    /* A leap must not enter a remote mount unnoticed. */
    uint64_t crossing = walk->task->tracer->host.remote.table.count ? RESOLVE_NO_XDEV : same_mount(walk);
    *slash = '\0';
    if (object_open(&walk->here, walk->here.fd, from, O_DIRECTORY, RESOLVE_NO_SYMLINKS | crossing) == 0)
        walk->at = (size_t)(slash + 1 - walk->rest.data);
    *slash = '/';
}

static int step_dots(struct walk *walk)
{
    bool at_root =
        identity_same(&walk->here.id, &walk->root->id) && walk->here.id.mount == walk->root->id.mount;
    bool up = walk->component.length == 2;
    if (up && at_root && (walk->query->resolve & RESOLVE_BENEATH))
        return EXDEV;
    return object_open(&walk->here, walk->here.fd, up && !at_root ? ".." : ".", 0, same_mount(walk));
}

enum {
    ARRIVED = -1
};

/* Takes one component. Returns 0 to go on, an errno value, or ARRIVED when the component is the
 * final entry of `here`; the result then has its object, if it exists. */
static int step(struct walk *walk)
{
    struct lookup *out = walk->out;
    const char *from = walk->rest.data + walk->at;
    size_t length = strcspn(from, "/");
    bool last = !from[length + strspn(from + length, "/")];
    buf_truncate(&walk->component, 0);
    buf_add(&walk->component, from, length);
    walk->at += length;
    out->trailing_slash = from[length] == '/';
    out->ends_in_dots = length <= 2 && strspn(from, ".") >= length;
    out->parent_mount = last ? walk->here.id.mount : 0;
    if (out->ends_in_dots)
        return step_dots(walk);

    AUTO_OBJECT struct object next = NO_OBJECT;
    int code = object_open(&next, walk->here.fd, walk->component.data, O_NOFOLLOW, same_mount(walk));
    if (code != EACCES && last && out->trailing_slash && walk->query->creates_file)
        return EISDIR;
    if (code)
        return code == ENOENT && last ? ARRIVED : code;
    enum last_component mode = walk->query->last;
    if (S_ISLNK(next.id.mode) &&
        (!last || mode == LAST_FOLLOW || (mode == LAST_NO_FOLLOW && out->trailing_slash))) {
        if (++walk->links > LINKS_MAX || (walk->query->resolve & RESOLVE_NO_SYMLINKS))
            return ELOOP;
        bool proc = on_procfs(walk, &next);
        return proc && walk->here.id.inode != PROC_ROOT_INODE ? jump(walk, last) : expand(walk, &next, proc);
    }
    if (last) {
        out->object = (struct object){take_fd(&next.fd), next.id};
        out->exists = true;
        return ARRIVED;
    }
    object_close(&walk->here);
    walk->here = (struct object){take_fd(&next.fd), next.id};
    return 0;
}

static int run(struct walk *walk)
{
    int code = start(walk);
    while (code == 0) {
        walk->at += strspn(walk->rest.data + walk->at, "/");
        if (remote_bars_step(&walk->task->tracer->host.remote, walk->here.id.device, walk->here.fd,
                             walk->rest.data + walk->at)) {
            /* Without this, the directory would be named, which can ask its server too. */
            object_close(&walk->here);
            return EAGAIN;
        }
        if (!walk->rest.data[walk->at])
            return 0;
        if (!S_ISDIR(walk->here.id.mode))
            return ENOTDIR;
        if (walk->try_leap)
            leap(walk);
        code = step(walk);
    }
    return code;
}

static void find_direct_path(struct walk *walk, const struct object *object, const char *tail,
                             enum name_kind kind)
{
    struct task *task = walk->task;
    struct lookup *out = walk->out;
    bool plain = !task->tracer->host.generation && kind == NAME_HOST && !out->reopens;
    bool wanted = out->dependence == DEPENDS_ON_OTHERS || (out->dependence && task->sharers->count > 1);
    if (walk->kernel_must_walk || walk->query->resolve)
        return;
    if (plain)
        buf_set(&out->direct, out->name.data);
    else if (wanted && view_direct_path(&task->view, &task->tracer->host, object, &out->direct))
        path_append(&out->direct, tail, strlen(tail));
    else
        buf_truncate(&out->direct, 0);
    if (out->direct.length >= PATH_MAX - 1)
        buf_truncate(&out->direct, 0);
}

void walk_path(struct task *task, const struct lookup_query *query, struct lookup *out)
{
    CLEANUP(walk_free)
    struct walk walk = {
        .task = task,
        .query = query,
        .out = out,
        .root = task->view.nested ? &task->view.root : &task->tracer->host.root,
        .scope = NO_OBJECT,
        .here = NO_OBJECT,
    };
    buf_set(&walk.rest, query->path);
    buf_set(&walk.component, "");
    out->ends_in_dots = query->path[0] == '/';
    out->parent_mount = out->ends_in_dots && !query->path[strspn(query->path, "/")] ? walk.root->id.mount : 0;
    int code = run(&walk);
    if (code > 0) {
        out->error = code;
        if (code == EACCES)
            out->parent_mount = 0;
        buf_add_str(&walk.component, walk.rest.data + walk.at);
        if (walk.here.fd < 0 || name_result(&walk, &walk.here, walk.component.data) == NAME_UNKNOWN)
            buf_set(&out->name, query->path);
        return;
    }
    if (code != ARRIVED) {
        out->object = (struct object){take_fd(&walk.here.fd), walk.here.id};
        out->exists = true;
    }

    /* What is mounted on an entry has a name of its own. */
    bool by_entry = code == ARRIVED &&
                    (!out->exists || query->last == LAST_ENTRY || out->object.id.mount == walk.here.id.mount);
    const struct object *named = by_entry ? &walk.here : &out->object;
    const char *tail = by_entry ? walk.component.data : "";
    enum name_kind kind = name_result(&walk, named, tail);
    if (kind == NAME_SCRATCH)
        out->facts |= FACT_SCRATCH;
    else
        note_refusal(&walk, kind == NAME_UNKNOWN ? REFUSAL_UNREADABLE : proc_refusal(&walk, named, kind));
    if (kind == NAME_HOST && out->exists && out->name.length >= PATH_MAX)
        host_remember_name(&task->tracer->host, &out->object.id, out->name.data);
    find_direct_path(&walk, named, tail, kind);
    if (out->exists && out->trailing_slash && query->last != LAST_ENTRY && !S_ISDIR(out->object.id.mode))
        out->error = ENOTDIR;
}
