/* Objects of the file system, reached without following a symlink. Functions that return int give -1
 * with errno set. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/path.h"
#include "policy/util/strv.h"

#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct identity {
    uint64_t device, inode;
};

/* What is known of one object. It is stored in the journal as it is. */
struct node {
    struct identity identity;
    uint64_t size, special_device;
    uint32_t mode; /* 0: there is nothing at the path */
    uint32_t links, uid, gid;
    struct timespec atime, mtime;
    int64_t ctime_ns;
    int64_t birth_ns; /* 0 where the file system does not tell */
};

/* A name in an open directory. */
struct place {
    int dir;
    const char *name; /* points into the path that was opened */
};

#define NO_PLACE ((struct place){.dir = -1})
#define AUTO_PLACE CLEANUP(place_close)

/* Opens the directory that holds the absolute `path`, which may be of any length. A symlink on the way
 * gives ELOOP. */
MUST_USE int place_open(const char *path, struct place *out);

/* The same for a path that was resolved a moment ago. It usually takes no system call. */
MUST_USE int place_open_resolved(const char *path, struct place *out);
void place_close(struct place *place);

/* Whether errno says that a path leads nowhere, as opposed to being unreadable. */
bool errno_means_absent(void);

/* A missing object is no failure: its mode is 0. An empty name means `dir` itself. */
MUST_USE int node_read(struct place place, struct node *out);
MUST_USE int node_read_path(const char *path, struct node *out);

MUST_USE int node_read_link(struct place place, struct buf *text);
MUST_USE int node_list(struct place place, struct strv *names);

/* By the calling thread's rights as they are, which for root may lack the usual capabilities. */
bool node_allows(struct place place, int access);

/* Opens a regular file for reading. ESTALE when the name no longer leads to `expected`. */
MUST_USE int node_open(struct place place, const struct node *expected);

/* Makes a symlink, FIFO, socket or device. */
MUST_USE int node_make_special(struct place place, const struct node *node, const char *link_text);

MUST_USE int node_set_mode(struct place place, uint32_t mode);
MUST_USE int node_set_times(struct place place, const struct node *node);

/* Gives the object the mode and times of `node`, and its owner as far as the caller may. */
MUST_USE int node_set_attributes(struct place place, const struct node *node);

static inline bool identity_equal(struct identity a, struct identity b)
{
    return a.device == b.device && a.inode == b.inode;
}

static inline bool time_equal(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

bool time_is_after(struct timespec time, int64_t ns);

/* How many bytes of an absolute path name its parent, or the parent of its first `length` bytes. */
size_t path_parent_length(const char *path);
size_t path_parent_length_of(const char *path, size_t length);

/* `path` relative to the workspace ("." for the workspace itself), or as it is when it lies outside. */
const char *path_in_workspace(const char *path, const char *workspace);
