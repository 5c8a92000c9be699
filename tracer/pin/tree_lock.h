/* The tree lock keeps a path leading where it led at the lookup, until the kernel has used it.
 *
 * While open("/work/a/f") is on its way into the kernel, nobody may rename "a" or put a symlink in its place.
 * Renaming "/work/b" does no harm. So each call has a scope: the names that it passes, and the names whose
 * entries it changes. Two calls conflict when one changes a name that the other passes.
 *
 * Single names are compared, not whole paths, because bind mounts give one entry several paths. Equal names
 * in different directories then conflict needlessly, which only costs a short wait.
 *
 * A call takes the lock after its lookup. If a conflicting call was in the kernel meanwhile, it still holds
 * the lock, so the newcomer waits and then looks again. Conflicting calls are served in order of arrival. */
#pragma once

#include "policy/util/cleanup.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    SCOPE_NAMES_MAX = 64
};

struct name_set {
    bool all; /* any name at all: a mount, for one, can change them all */
    unsigned count;
    uint64_t summary; /* one bit for each hash, which rules most conflicts out at once */
    uint32_t hashes[SCOPE_NAMES_MAX];
};

struct tree_scope {
    struct name_set passes, changes;
};

void tree_scope_clear(struct tree_scope *scope);

/* Adds each component of `path` to the names that are passed. */
void tree_scope_pass(struct tree_scope *scope, const char *path);

/* The same, and its last component is changed. */
void tree_scope_change(struct tree_scope *scope, const char *path);

enum claim_state {
    CLAIM_NONE,
    CLAIM_WAITING,
    CLAIM_HELD
};

/* One call's part in the lock. */
struct claim {
    struct tree_scope scope;
    enum claim_state state;
    int64_t seen_ns;  /* when a tick first found it held */
    bool overtakable; /* it waits for a call that hangs, so later calls need not wait for it */
    struct claim *next, *previous;
};

struct tree_lock {
    struct claim *first, *last; /* held and waiting, in order of arrival */
    unsigned waiting;
    unsigned changing; /* claims that change a name */
    uint64_t changes;  /* grows whenever such a claim begins or ends */
    bool loosened;     /* a waiting claim may be able to go on */
};

/* The claim is CLAIM_HELD afterwards, or else waits in its place. A claim may be taken again, with another
 * scope too. */
MUST_USE bool tree_lock_take(struct tree_lock *lock, struct claim *claim, const struct tree_scope *scope);

/* Gives up the lock, or the place in the queue. */
void tree_lock_release(struct tree_lock *lock, struct claim *claim);

/* The first waiting claim that could be taken now, or NULL. */
struct claim *tree_lock_next(struct tree_lock *lock);

/* Whether some claim waits for this one. */
bool tree_lock_is_wanted(const struct tree_lock *lock, const struct claim *holder);

/* Call now and then while claims wait. Finds the holders that hang, as on a dead network mount. */
void tree_lock_tick(struct tree_lock *lock, int64_t now_ns);

/* When the latest names were changed, by the caller's count. */
struct tree_history {
    struct name_change {
        uint32_t hash;
        uint64_t when;
    } ring[1024];
    unsigned next;
    uint64_t of_all; /* the latest change that may have been to any name, or whose name is forgotten */
    uint64_t of_any;
};

/* The last component of `path`, which may be NULL, is about to change. */
void tree_history_note(struct tree_history *history, const char *path, uint64_t when);

/* The latest change to any component of `path`, which may be NULL. 0 if there was none. */
uint64_t tree_history_latest(const struct tree_history *history, const char *path);
