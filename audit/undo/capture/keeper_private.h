/* What the keeper's three files share: keeper.c takes the changes, boundary.c divides them into segments, and
 * settler.c rounds them off. The copier's lock guards it all, and is held unless a comment says otherwise. */
#pragma once

#include "audit/undo/capture/copier.h"
#include "audit/undo/capture/keeper.h"
#include "audit/undo/capture/lease.h"

struct settler {
    pthread_t thread;
    pthread_cond_t wake;
    bool running;
    bool due;          /* something has changed since it last worked */
    bool urgent;       /* a step has ended */
    uint64_t activity; /* counts the starts and ends of changes */
};

struct keeper {
    struct keeper_options options; /* for its callbacks */
    struct copier copier;
    struct lease lease;
    struct settler settler;

    /* Calls in flight, each as path -> how many. */
    struct map opening;  /* opens for writing */
    struct map emptied;  /* removals of directories */
    struct map changing; /* all others */

    struct map made_outside; /* paths that the session created where nothing is followed */
    struct map finished;     /* a change's key -> its job, until the change is offered again */
    unsigned jobs;
    unsigned preparing; /* jobs that are using the notes */

    uint32_t step;       /* the newest that has begun */
    bool segment_due;    /* the next change begins a segment */
    uint32_t undo_count; /* the header's, when no `undo` was last known to run */
    bool may_be_open;    /* a process may have a followed file open for writing */
    bool may_be_mapped;  /* or have it mapped, and so write to it without a descriptor */
};

void keeper_forget_jobs(struct keeper *keeper);

/* False while an `undo` or `redo` works on the live session. */
bool keeper_undo_is_over(struct keeper *keeper);

/* Begins a segment if one is due, and nothing stands in the way. */
void keeper_renew_segment(struct keeper *keeper);

/* Takes what writers_find() has found at `time_ns`, leaves in `open` the files that the store follows, and
 * notes that all other changes are over. False, with no such note, while a change is in flight. */
bool keeper_settle(struct keeper *keeper, int64_t time_ns, struct strv *open);

MUST_USE int settler_start(struct keeper *keeper, struct error *err);
void settler_note_activity(struct keeper *keeper);

/* Without the lock, when every process of the session is gone: seals and syncs the store for the last time.
 */
void settler_end(struct keeper *keeper);
