/* An open O_PATH descriptor, with the identity of what it refers to. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/cleanup.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct identity {
    dev_t device;
    uint64_t inode;
    uint64_t mount;
    int64_t born; /* tells a reused inode number from its earlier owner, where the file system knows */
    mode_t mode;
    uid_t owner;
    uint32_t links;
    bool inside_mount; /* it is known not to be its mount's root */
};

struct object {
    int fd;
    struct identity id;
};

#define NO_OBJECT ((struct object){.fd = -1})

/* Replaces *object, whose descriptor may be `dirfd`, with what openat2 finds. `flags` are added to
 * O_PATH. Returns 0, or an errno value with *object unchanged. */
MUST_USE int object_open(struct object *object, int dirfd, const char *path, int flags, uint64_t resolve);

/* Opens the object for reading, without blocking. Returns -1 with errno set. */
MUST_USE int object_reopen(const struct object *object);

/* Replaces `name` with the kernel's name for the object. Returns -1 with errno set. */
MUST_USE int object_read_name(const struct object *object, struct buf *name);

void object_close(struct object *object);
#define AUTO_OBJECT CLEANUP(object_close)

/* Returns 0 or an errno value. An empty path means `dirfd` itself; a last symlink is not followed. */
MUST_USE int identity_read(int dirfd, const char *path, struct identity *out);

/* The same for what a last symlink leads to. */
MUST_USE int identity_read_target(int dirfd, const char *path, struct identity *out);

static inline bool identity_same(const struct identity *a, const struct identity *b)
{
    return a->device == b->device && a->inode == b->inode;
}

/* Whether `path` leads from `dirfd` to the object without passing a symlink. */
bool identity_is_at(const struct identity *id, int dirfd, const char *path, uint64_t resolve);
