#include "tracer/path/lookup.h"

#include "policy/util/text.h"
#include "tracer/path/folding.h"
#include "tracer/path/plain.h"
#include "tracer/path/proc.h"
#include "tracer/path/walk.h"
#include "tracer/supervisor.h"

#include <fcntl.h>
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

int lookup_start_link(const struct task *task, const struct lookup_query *query, char link[START_LINK_SIZE])
{
    return query->dirfd == AT_FDCWD
               ? snprintf(link, START_LINK_SIZE, "/proc/%d/cwd", task->tid)
               : snprintf(link, START_LINK_SIZE, "/proc/%d/fd/%d", task->tid, query->dirfd);
}

int lookup_open_object(struct lookup *lookup)
{
    if (!lookup->exists || lookup->object.fd >= 0)
        return 0;
    const struct identity found = lookup->object.id;
    int code = object_open(&lookup->object, AT_FDCWD, lookup->name.data, O_NOFOLLOW, RESOLVE_NO_SYMLINKS);
    return code || identity_same(&found, &lookup->object.id) ? code : EAGAIN;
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

/* In a procfs that the host has elsewhere than at /proc, as in a chroot, a name does not tell whose it is. */
static bool is_stray_process_memory(const struct lookup *lookup)
{
    struct statfs system;
    return lookup->exists && proc_may_be_memory(lookup->name.data) &&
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
    } else if (!plain_look_up(task, query, out)) {
        reset(out);
        walk_path(task, query, out);
    }
    out->facts |= type_facts(out);
    if (!out->refusal &&
        (is_stray_process_memory(out) || (!out->error && !folding_expand_short_names(&out->name))))
        out->refusal = REFUSAL_UNREADABLE;
}
