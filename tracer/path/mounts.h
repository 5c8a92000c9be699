/* A task's mount table, from /proc/PID/mountinfo. */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mount {
    uint64_t id;
    dev_t device;
    const char *root;  /* the directory of the file system that is mounted */
    const char *point; /* where, from the task's root */
    const char *type;
    bool read_only;
};

struct mounts {
    struct buf text;
    struct mount *items;
    size_t count;
};

/* Replaces the table. It is left empty when the task is gone. */
void mounts_load(struct mounts *mounts, pid_t tid);
const struct mount *mounts_find(const struct mounts *mounts, uint64_t id);
void mounts_free(struct mounts *mounts);
