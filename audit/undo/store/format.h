/* The undo store on disk, format 2. The structs and the numbers of the enums here are stored as they are.
 *
 *     undo/journal          a header, then records; appended to before each change may run
 *     undo/objects/         the shelf of contents from before the session
 *     undo/objects/sN/      a shelf of contents from between two steps, which may be shed
 *     SHELF/pack            small files' contents, one after the other
 *     SHELF/ID              a copy of a large file, or of one with extended attributes
 *     undo/runs/N           the journal of the Nth `undo` or `redo`
 *     undo/displaced/N/     what it took out of the way
 *
 * A journal is made of segments, one for each step that changed something. A segment says what each touched
 * path held when the segment began, and never what a call did. So it is right whether or not the last call
 * ran, whenever kill -9 came.
 *
 * Format 1 is still read. It has one segment, no checksums, small contents in the journal, and deleted files
 * as hard links named objects/ID.link. */
#pragma once

#include "audit/undo/fs/node.h"

#define UNDO_FOLDER "undo"
#define OBJECTS_FOLDER "objects"
#define RUNS_FOLDER "runs"
#define JOURNAL_MAGIC "atundo2\n"
#define JOURNAL_MAGIC_1 "atundo1\n"
#define UNDO_RUNS_REMEMBERED 32

struct time_span {
    int64_t from_ns, until_ns;
};

struct journal_header {
    char magic[8];
    uint64_t token;  /* random; names the directory in which `undo` prepares files */
    uint64_t device; /* the workspace's, whose number may differ after a reboot */
    uint32_t sealed; /* format 1: the session ended in order, and each name's `end_mode` is set */
    uint32_t undo_count;
    struct time_span session;                         /* see lease.h */
    struct time_span undo_runs[UNDO_RUNS_REMEMBERED]; /* in the journal of a run, only its own */

    /* From format 2 on. */
    uint64_t checksum;  /* of the fields that never change */
    uint64_t committed; /* where the records end, and a check on that number; it changes in one store */
};

enum record_type {
    RECORD_WORKSPACE,   /* a path */
    RECORD_REBUILDABLE, /* a pattern */
    RECORD_NAME,        /* struct name_record, the path, a NUL, a symlink's text */
    RECORD_COMPLETE,    /* the path of a directory all of whose original entries have a RECORD_NAME */
    RECORD_STATE,       /* struct file_state; the last one for a file counts */
    RECORD_BYTES,       /* format 1: struct file_state, then the contents */
    RECORD_UNSEEN,      /* a path that was changed although its state could not be written down */
    RECORD_XATTRS,      /* struct xattrs_record, the path, a NUL, the bytes of a struct xattrs */
    RECORD_ROOT,        /* the path of a tree that is followed like the workspace */
    RECORD_SEGMENT,     /* struct segment_record */
    RECORD_KEPT,        /* struct kept_record, then the path of a displaced file */
    RECORD_TOUCH,       /* struct touch_record, the path */
    RECORD_SETTLED,     /* an int64_t: by this time, every change touched so far had been made */
    RECORD_END,         /* struct end_record, the path */
    RECORD_SHED,        /* a uint32_t: the shelves from 1 to this one are gone */
    RECORD_OUTCOME,     /* struct run_outcome; the last record of an `undo` that was not killed */
    RECORD_TYPE_COUNT
};

enum keeping {
    KEPT_NOT,
    KEPT_IN_JOURNAL, /* format 1 */
    KEPT_AS_COPY,
    KEPT_AS_LINK, /* format 1 */
    KEPT_IN_PACK,
    KEPT_DISPLACED,
};

/* Why an earlier state is not there. */
enum gap {
    GAP_NONE,
    GAP_REBUILDABLE,
    GAP_CAP,
    GAP_UNREADABLE,
    GAP_UNSEEN,
    GAP_SHED,
    GAP_OPEN,
    GAP_DAMAGED,
    GAP_OUTSIDE,
    GAP_COUNT
};

/* Which changes a command is about. */
enum scope {
    SCOPE_SESSION,
    SCOPE_STEPS, /* those of the steps `first` to `last` */
    SCOPE_SINCE, /* all since step `first` began, also those of older background jobs */
    SCOPE_RUNS,  /* those of the runs of `undo` from `first` to `last`, which is what `redo` takes back */
};

struct selection {
    uint32_t scope; /* enum scope */
    uint32_t first, last;
};

struct segment_record {
    int64_t from_ns;
    uint32_t step;           /* the newest that had begun; 0 in the journal of a run */
    struct selection undone; /* in the journal of a run */
};

struct name_record {
    uint32_t file;      /* from 1, for regular files and opaque trees; hard links share it */
    uint32_t opaque;    /* a directory that is followed as a whole: an enum gap that says why */
    uint32_t end_mode;  /* format 1: at the end of the session; 0 when nothing was there */
    uint32_t untouched; /* format 1: at the end of the session it was exactly as before */
    struct node node;
};

/* A tracked file's extended attributes are noted before their first change. Anything else is made anew when
 * it has moved, so its attributes are noted with its name, if it has any. */
struct xattrs_record {
    uint32_t file;    /* 0: they go with the path, and only the record that came with its name holds any */
    uint32_t changed; /* the session is about to change them */
};

struct file_state {
    uint32_t file;
    uint8_t kept;          /* enum keeping */
    uint8_t altered;       /* enum gap: why it was changed without being kept */
    uint8_t gone;          /* enum gap: why it was removed without being kept */
    uint8_t left;          /* enum gap: why it went out of sight without being kept */
    uint64_t size;         /* of what is kept */
    struct timespec mtime; /* when it was kept */
};

struct kept_record {
    struct file_state state;
    uint64_t checksum; /* of the contents */
    uint64_t offset;   /* in the pack */
    uint64_t shelf;
};

/* Who changes a path: a step by its number, a run of `undo` by its number and ACTOR_RUN, or one of these. */
#define ACTOR_NONE 0u          /* no change is made: the file is merely still open for writing */
#define ACTOR_OPEN 0x7fffffffu /* whoever has had the file open for writing since an earlier step */
#define ACTOR_RUN 0x80000000u

struct touch_record {
    int64_t time_ns;
    struct identity identity; /* of what is there; zero when that is not known */
    uint32_t actor;
    uint32_t deep; /* it stands for all below the path too */
};

/* What a change has left at a path. A later removal leaves no ctime behind, and could not be told from the
 * session's own without this. */
struct end_record {
    struct identity identity;
    int64_t ctime_ns;
    uint64_t staged; /* git_index_checksum() */
    uint32_t mode;
    uint32_t final; /* every process of the session had ended */
};

struct run_outcome {
    uint64_t changed, skipped;
};

static inline enum gap file_state_gap(const struct file_state *state)
{
    return state->altered ?: state->kept ? GAP_NONE : state->gone ?: state->left;
}

const char *gap_reason(enum gap gap);

/* A name below objects/. */
struct object_name {
    char text[48];
};

struct object_name shelf_name(uint64_t shelf);
struct object_name pack_name(uint64_t shelf);
struct object_name object_name(uint64_t shelf, uint64_t file, enum keeping kept);
