/* Fills a session's undo store: before each change, it keeps what that change would destroy. */
#pragma once

#include "policy/event.h"
#include "policy/util/strv.h"

struct keeper;

struct keeper_options {
    const char *session_dir;
    const char *workspace;          /* absolute and resolved */
    uint64_t cap;                   /* bytes of disk that contents may take */
    const struct strv *rebuildable; /* names or patterns of directories that are not kept */

    /* Called on another thread, once for each KEEPER_WAIT. The change is then offered again. */
    void (*resume)(void *context, uint64_t ticket);
    /* The step of a change that the store follows. It may call keeper_begin_step(). */
    uint32_t (*step_of)(void *context, const struct event *event);
    /* Whether a process belongs to the session; from any thread. */
    bool (*owns)(void *context, int pid);
    /* Told, on any thread, of a change that runs although what it destroys was not kept. `path` is NULL when
     * states from between earlier steps are dropped. It may not call the keeper. */
    void (*unkept)(void *context, const char *path, const char *reason);
    void *context;
};

enum keeper_answer {
    KEEPER_PROCEED,
    KEEPER_REFUSE,
    KEEPER_WAIT,
    KEEPER_BROKEN, /* the journal cannot be written, so no change at all can be allowed */
};

/* Makes the store. It reads nothing of the workspace. */
MUST_USE int keeper_new(const struct keeper_options *options, struct keeper **out, struct error *err);

/* From now on, follows the tree at `root` like the workspace, but for the trees that are spared. These two
 * may be called from any thread. */
MUST_USE int keeper_follow(struct keeper *keeper, const char *root, struct error *err);
void keeper_spare(struct keeper *keeper, const char *tree);

/* A step is about to make its first call. */
void keeper_begin_step(struct keeper *keeper, uint32_t step);

/* Has the store synced soon, on another thread. */
void keeper_end_step(struct keeper *keeper);

/* With KEEPER_PROCEED, the earlier state would survive kill -9, and keeper_after() must follow. With
 * KEEPER_REFUSE and KEEPER_BROKEN, `why` has the errno for the call and the reason. Never takes long. */
enum keeper_answer keeper_before(struct keeper *keeper, const struct event *event, uint64_t ticket,
                                 struct error *why);
void keeper_after(struct keeper *keeper, const struct event *event, int code);

/* Cancels the copies in progress, notes how the session left its paths, and frees the keeper. */
void keeper_close(struct keeper *keeper);
