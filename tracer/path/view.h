/* How a task sees the file system, and the names that its objects have on the host. */
#pragma once

#include "tracer/path/mounts.h"
#include "tracer/path/object.h"
#include "tracer/path/remote.h"

/* The kernel cannot tell a name longer than PATH_MAX from a descriptor, so the latest are remembered. */
struct long_name {
    struct identity id;
    char *name;
};

/* A sandbox's mount table is slow to read, so what it said of a mount is remembered. */
struct known_mount {
    uint64_t id;
    unsigned generation;
    bool read_only;
};

/* The supervisor's own view. */
struct host {
    struct object root;
    struct mounts mounts;
    int mount_watch; /* polls as changed when something was mounted or unmounted */
    struct remote_mounts remote;
    /* Only the latest few nested views keep their root open, so that descriptors do not limit the tasks. */
    struct view *open_views[32];
    unsigned next_open_view;
    dev_t procfs;
    struct long_name long_names[64];
    unsigned next_long_name;
    struct known_mount known_mounts[64];
    unsigned generation; /* counts the session's changes to mounts, roots and namespaces */
};

struct view {
    unsigned generation;  /* of the host, when this was read */
    bool nested;          /* the root or the mounts differ from the host's */
    struct object root;   /* only when nested, and open after view_refresh() */
    struct view **seat;   /* in the host's `open_views`, or NULL */
    struct buf root_name; /* the root's place in its mount namespace */
    struct mounts mounts; /* read when first needed */
};

enum name_kind {
    NAME_UNKNOWN,
    NAME_HOST,
    NAME_DELETED,      /* the host name that it had */
    NAME_SCRATCH,      /* a pipe, a memfd, or a file on a private mount: the name is only a label */
    NAME_PRIVATE_PROC, /* "/proc/..." of a procfs that shows a nested pid namespace */
};

/* Returns 0 or an errno value. */
MUST_USE int host_init(struct host *host);
void host_free(struct host *host);
void host_remember_name(struct host *host, const struct identity *id, const char *name);

/* Whether this mount of the task's is read-only. A remount from outside the session goes unnoticed. */
bool host_mount_is_read_only(struct host *host, pid_t tid, uint64_t id);

/* Brings the view up to date. Returns 0 or an errno value. */
MUST_USE int view_refresh(struct view *view, struct host *host, pid_t tid);
void view_free(struct view *view);

/* Replaces `name` with the object's name on the host. */
enum name_kind view_host_name(struct view *view, struct host *host, pid_t tid, const struct object *object,
                              struct buf *name);

/* Replaces `path` with an absolute path, free of symlinks, by which the task reaches the object. */
bool view_direct_path(const struct view *view, const struct host *host, const struct object *object,
                      struct buf *path);

/* Appends a component, or several, to an absolute path. */
void path_append(struct buf *path, const char *tail, size_t length);
