/* The difference between what a store says there was and what is there now, and what `undo` would do about
 * it. It is worked out afresh from the disk each time, which is why an interrupted `undo` can be run again.
 */
#pragma once

#include "audit/undo/fs/copy.h"
#include "audit/undo/store/baseline.h"
#include "audit/undo/store/touches.h"

enum action {
    ACTION_NONE,
    ACTION_ATTRIBUTES, /* the right object is there, with another mode, owner, time or xattrs */
    ACTION_REMOVE,
    ACTION_RESTORE, /* whatever is there goes first */
};

enum source {
    SOURCE_NONE,
    SOURCE_MEMORY,
    SOURCE_COPY,
    SOURCE_LINK,      /* format 1 */
    SOURCE_STAGING,   /* left by an interrupted `undo` */
    SOURCE_WORKSPACE, /* only the anchor has the contents */
};

struct entry;

/* A regular file or an opaque tree of the time that `undo` goes back to. */
struct original {
    const struct stored_file *file;
    struct node node; /* the attributes to restore */
    enum source source;
    const char *bytes;       /* with SOURCE_MEMORY */
    char *source_path;       /* with SOURCE_COPY and SOURCE_LINK */
    bool lost;               /* it was kept, and has been shed or damaged */
    struct node source_node; /* for a source that is a file */
    struct entry *anchor;    /* where its unchanged contents are now, or NULL */
    const char *gap;         /* why it cannot be restored exactly, or NULL */
    bool edited_since;       /* the anchor is all there is, and was edited after the session */
    bool settled;            /* the anchor is under one of its own names */
    bool shared;             /* the anchor keeps a name that is not its own */

    /* For restore.c. */
    enum {
        UNSTAGED,
        STAGED_ITSELF,
        STAGED_COPY
    } staged;
    unsigned unplaced;
};

struct entry {
    char *path;
    struct entry *parent;           /* NULL when that is not in the plan */
    const struct stored_name *name; /* NULL for what came into a new or complete directory */
    struct original *original;      /* what was here */
    struct original *holds;         /* what is here */
    struct node was, now;
    const char *was_link;
    char *now_link;
    struct xattrs was_xattrs; /* to be restored, if they are known */

    struct touches touches;
    uint32_t end_mode; /* of what the last change left here; 0 when that is nothing, or not known */
    bool untouched;    /* the session left it exactly as it was */

    /* What the selected changes left here, if that is not what is here now: the `was` of an entry of the
     * plan's `afterwards`. */
    const struct entry *after;
    enum action change; /* what would lead from there back to `was`; `diff` shows it */
    char *conflict;     /* why taking it back would take back more than was selected, or NULL */

    enum action action;
    bool selected;
    bool unreadable; /* so `now` is not known */
    bool xattrs_differ;
    bool changed_since; /* from outside the session, and not by `undo` */
    bool opened;        /* a directory whose mode was widened in order to work in it */
    bool keeps_child;   /* something below stays */
    bool unfinished;    /* a directory with an entry that is not back as it was */
    char *problem;      /* why the action is not, or was not, carried out; "" when another entry tells */
};

struct plan_options {
    const struct strv *paths; /* absolute paths or patterns; none selects everything */
    struct selection selection;
    bool force;
};

struct undo_plan {
    struct undo_store *store;
    const struct strv *paths; /* borrowed from the options */
    struct baseline baseline;
    struct touch_index touches;
    struct undo_plan *afterwards;  /* back to the end of the selected changes; NULL when they are the last */
    const struct undo_plan *outer; /* the plan whose `afterwards` this is */
    struct strv overlapping;       /* ids of sessions that ran meanwhile and changed the same files */
    struct entry **entries;        /* sorted, each directory just before what is in it */
    size_t count;
    struct map by_path;
    struct original *originals; /* as the baseline's files */
    int staging;                /* -1 while there is none */
    struct time_span *other_undo_runs;
    size_t other_undo_run_count;
    bool other_undo_runs_read;
};

/* With a writable store, directories that their owner may not enter or change are opened up, and
 * only store_restore() closes them again. The store must outlive the plan. */
MUST_USE int undo_plan_make(struct undo_store *store, const struct plan_options *options,
                            struct undo_plan **out, struct error *err);
void undo_plan_free(struct undo_plan **pointer);
#define AUTO_UNDO_PLAN CLEANUP(undo_plan_free)

/* Calls `tell` for each selected path whose earlier state was not kept. Returns how many there are. */
size_t plan_each_gap(const struct undo_plan *plan,
                     void (*tell)(void *context, const char *path, const char *reason), void *context);

/* Whether the path is, or is below, one that `pattern` names. */
bool path_is_selected(const char *path, const char *pattern);

/* Whether the entry's action is to be carried out. */
static inline bool entry_is_active(const struct entry *entry)
{
    return entry->selected && entry->action != ACTION_NONE && !entry->problem;
}

/* The first problem stands. */
void entry_set_problem(struct entry *entry, const char *format, ...) PRINTF_LIKE(2, 3);

/* Opens the earlier contents of a regular file. Returns -1 with errno set. */
MUST_USE int original_open(const struct undo_plan *plan, const struct original *original,
                           struct contents *out);

/* The newest step with a net change to a file, or 0. What `git status` does to the index is none. */
MUST_USE int plan_last_step(struct undo_store *store, uint32_t *step, struct error *err);

static inline const struct node *entry_end(const struct entry *entry)
{
    return entry->after ? &entry->after->was : &entry->now;
}

/* Open a file's contents, or a symlink's text: as they were, and as the selected changes left them. Return -1
 * with errno set. */
MUST_USE int entry_open_was(const struct undo_plan *plan, const struct entry *entry, struct contents *out);
MUST_USE int entry_open_end(const struct undo_plan *plan, const struct entry *entry, struct contents *out);

/* Whether the entry is git's index, and the selected changes staged nothing in it. */
bool entry_is_refreshed_index(const struct undo_plan *plan, const struct entry *entry);

/* The parts of undo_plan_make(). */
void plan_survey(struct undo_plan *plan);
void plan_add_vanished(struct undo_plan *plan);
void plan_find_originals(struct undo_plan *plan);
void plan_find_conflicts(struct undo_plan *plan);
void plan_select(struct undo_plan *plan);
void plan_find_overlaps(struct undo_plan *plan);
void plan_reconcile_indexes(struct undo_plan *plan);
void plan_spare_repositories(struct undo_plan *plan, bool force);

/* Whether something stamped `stamp_ns` was done after the session, other than by an `undo`. */
bool plan_is_later(struct undo_plan *plan, int64_t stamp_ns, const struct node *node);

/* Whether the file was changed after the session's last change to it, other than by an `undo`. That may have
 * been while the session ran. */
bool plan_is_foreign(struct undo_plan *plan, const char *path, const struct node *node);

/* A whole session that has ended takes with it whatever was done to its files while it ran. */
static inline bool plan_takes_whole_session(const struct undo_plan *plan)
{
    return plan->touches.selection.scope == SCOPE_SESSION && !plan->store->live;
}

/* plan_is_later() or plan_is_foreign(), as the plan needs, for what is at the entry now. */
bool entry_is_later(struct undo_plan *plan, const struct entry *entry);

/* "since the session ended" or "from outside the session", to match. */
const char *plan_later_words(const struct undo_plan *plan);

/* Whether `node`, which has the inode number of `file`, is a younger object that was given it. */
bool plan_is_heir(const struct undo_plan *plan, const struct node *node, const struct stored_file *file);
