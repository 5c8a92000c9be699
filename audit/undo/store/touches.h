/* Who changed each path, and when, as seen from one selection of changes. */
#pragma once

#include "audit/undo/store/store.h"

/* All that the journals say about one path. "Foreign" is whoever is neither selected, nor an `undo` or
 * `redo` of nothing but selected steps. */
struct touches {
    bool chosen;      /* the selection changed it */
    uint32_t shared;  /* a foreign actor who changed it while the selection was at work, or 0 */
    uint32_t later;   /* the first foreign actor who changed it afterwards, or 0 */
    bool taken_back;  /* the last to change this very path was an `undo` within the selection */
    bool interrupted; /* someone outside the session wrote to it between two of the changes */
    uint32_t last;    /* the last actor, or 0 */
    int64_t first_ns; /* of the first change */
    int64_t until_ns; /* every change was over by then; INT64_MAX when that is not known, 0 without one */
    const struct end_record *end; /* what the last change left there, if that is known */
};

struct touch_index {
    const struct undo_store *store;
    struct selection selection;
    size_t first, last; /* the first and last segment with a selected change; segment_count if none has */
    struct map exact, below, by_inode;
    int64_t *settled; /* the times of the RECORD_SETTLED */
    size_t settled_count;
    uint64_t order; /* counts the records */
};

/* Reads from the selection's first segment on. The store must outlive the index. */
void touch_index_read(const struct undo_store *store, struct selection selection, struct touch_index *out);
void touch_index_free(struct touch_index *index);
#define AUTO_TOUCH_INDEX CLEANUP(touch_index_free)

/* `was` and `now`, which may be NULL, bring in what was done through a file's other hard links. */
struct touches touches_of(const struct touch_index *index, const char *path, const struct node *was,
                          const struct node *now);

/* Whether, at the end of the session, the path was exactly as `name` has it. */
bool touches_left_alone(const struct touch_index *index, const struct touches *touches,
                        const struct name_record *name);

/* "step 3", "an undo or redo" and the like. The caller frees it. */
MUST_USE char *actor_name(uint32_t actor);
