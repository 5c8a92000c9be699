/* Resolves a path as the kernel would for a task, and names the result. */
#pragma once

#include "policy/request.h"
#include "policy/util/buf.h"
#include "tracer/path/object.h"

struct task;

enum last_component {
    LAST_FOLLOW,
    LAST_NO_FOLLOW, /* a trailing slash still follows */
    LAST_ENTRY,     /* the directory entry itself, as unlink, mkdir and rename take it */
};

struct lookup_query {
    int dirfd;        /* the task's descriptor, or AT_FDCWD */
    const char *path; /* "" is `dirfd` itself */
    enum last_component last;
    bool may_create;   /* a missing last component must be told from a missing directory */
    bool wants_parent; /* fill parent_mount */
    bool creates_file; /* a trailing slash ends the lookup with EISDIR */
    bool id_suffices;  /* the object need not have a descriptor */
    uint64_t resolve;  /* openat2's RESOLVE_* */
};

/* What else could change the outcome between the lookup and the call, apart from the tree itself. */
enum dependence {
    DEPENDS_ON_NOTHING,
    DEPENDS_ON_SHARERS, /* the task's working directory or descriptors */
    DEPENDS_ON_OTHERS,  /* another process's, through /proc */
};

struct lookup {
    bool open; /* from lookup_path() until lookup_close() */
    int error; /* why the path leads nowhere; 0 also when only the last component is missing */
    bool exists;
    struct object object;  /* when it exists */
    uint64_t parent_mount; /* of the last component's directory; 0 when that was not reached */
    struct buf name;       /* on the host; after an error, as far as it is known */
    struct buf direct;     /* absolute and free of symlinks in the task's view; empty when there is none */
    struct buf link_texts; /* of the symlinks that were followed, each after a slash */
    bool links_unknown;    /* the kernel followed them for us */
    uint32_t facts;
    enum refusal refusal;
    enum dependence dependence;
    bool trailing_slash;
    bool ends_in_dots; /* in ".", ".." or "/": no entry is named */
    bool reopens;      /* the last step was a /proc/PID/fd link */
};

/* The last of a task's descriptors that turned out to be a directory, by its name. A descriptor can also be a
 * symlink, and telling which takes a slower lookup. Programs that walk a tree use one directory many times.
 */
struct known_directory {
    struct buf name;
    uint64_t changes; /* the tree lock's count at that time: any later change may have put a symlink there */
};

/* Fills `out`, which is zeroed or was filled before. */
void lookup_path(struct task *task, const struct lookup_query *query, struct lookup *out);

enum {
    START_LINK_SIZE = 48
};

/* Writes the name of the link in /proc that leads to the query's `dirfd`, and returns its length. */
int lookup_start_link(const struct task *task, const struct lookup_query *query, char link[START_LINK_SIZE]);

/* Gives an object that exists the descriptor that `id_suffices` spared. Returns 0 or an errno value. */
MUST_USE int lookup_open_object(struct lookup *lookup);

/* Closes the object; the names stay. */
void lookup_close(struct lookup *lookup);
void lookup_release(struct lookup *lookup);
