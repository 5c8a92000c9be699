/* Puts the contents of files into the store, each once a segment. */
#pragma once

#include "audit/undo/capture/notes.h"
#include "audit/undo/capture/shelves.h"
#include "audit/undo/store/status.h"

#include <pthread.h>
#include <stdatomic.h>

struct copier {
    struct notes notes;
    struct shelves shelves;

    /* Told of each file that the cap or its rights leave unkept; `path` is NULL when a shelf is shed. */
    void (*unkept)(void *context, const char *path, const char *reason);
    void *context;

    /* Guards everything here. The functions below are called with it held. */
    pthread_mutex_t lock;
    pthread_cond_t changed; /* a copy or a job has ended */
    atomic_int waiters;
    atomic_bool closing;
};

/* One try at getting ready for a change. */
struct effort {
    bool may_block; /* on a thread of its own: may take long, and lets go of the lock meanwhile */
    bool must_keep; /* a soft delete: what cannot be kept is a failure rather than a gap */
    uint32_t step;  /* with WALK_LEAVING: the one that takes the files out of sight */
    struct error *err;
};

enum preparation {
    PREPARATION_READY,
    PREPARATION_SLOW, /* try again with `may_block` */
    PREPARATION_FAILED,
};

/* What a call is about to do to a file. */
enum threat {
    THREAT_ALTER,
    THREAT_REMOVE,
    THREAT_LEAVE, /* it gets a name under which changes are not followed */
    THREAT_OPEN,  /* a process has it open for writing, and cannot be made to wait for a copy */
};

/* Keeps the original that `seen` found at `path`, if there is one. For a file from before the
 * session, a full disk is always a failure. */
enum preparation copier_keep(struct copier *copier, const char *path, const struct sighting *seen,
                             enum threat threat, const struct effort *effort);

/* The call that would have removed the file at `path` failed. */
void copier_cancel_removal(struct copier *copier, const char *path);

void copier_lock(struct copier *copier);
void copier_unlock(struct copier *copier);

/* Lets every thread that waits for the lock go first. */
void copier_yield(struct copier *copier);
