/* The undo store on disk.
 *
 *     undo/journal        a header, then records; appended to before each change may run
 *     undo/objects/ID     a copy of a large file
 *     undo/objects/ID.link  a deleted file itself, held by a hard link
 *     undo/displaced/N/   what the Nth `undo` took out of the way
 *
 * The journal says what each touched path held when the session began, and never what a call did. So it
 * is right whether or not the last call ran, whenever kill -9 came. */
#pragma once

#include "audit/undo/fs/node.h"
#include "policy/util/error.h"

#define UNDO_FOLDER "undo"
#define JOURNAL_MAGIC "atundo1\n"
#define UNDO_RUNS_REMEMBERED 32

struct time_span {
    int64_t from_ns, until_ns;
};

struct journal_header {
    char magic[8];
    uint64_t token;  /* random; names the directory in which `undo` prepares files */
    uint64_t device; /* the workspace's, whose number may differ after a reboot */
    uint32_t sealed; /* the session ended in order, and each name's `end_mode` is set */
    uint32_t undo_count;
    struct time_span session; /* see lease.h */
    struct time_span undo_runs[UNDO_RUNS_REMEMBERED];
};

/* The numbers of these enums are stored. */
enum record_type {
    RECORD_WORKSPACE,   /* a path */
    RECORD_REBUILDABLE, /* a pattern */
    RECORD_NAME,        /* struct name_record, the path, a NUL, a symlink's text */
    RECORD_COMPLETE,    /* the path of a directory all of whose original entries have a RECORD_NAME */
    RECORD_STATE,       /* struct file_state; the last one for a file counts */
    RECORD_BYTES,       /* struct file_state, then the contents */
    RECORD_UNSEEN,      /* a path that was changed although its state could not be written down */
    RECORD_XATTRS,      /* struct xattrs_record, the path, a NUL, the bytes of a struct xattrs */
};

enum keeping {
    KEPT_NOT,
    KEPT_IN_JOURNAL,
    KEPT_AS_COPY,
    KEPT_AS_LINK
};
enum gap {
    GAP_NONE,
    GAP_REBUILDABLE,
    GAP_CAP,
    GAP_UNREADABLE,
    GAP_UNSEEN,
    GAP_COUNT
};

struct name_record {
    uint32_t file;      /* from 1, for regular files and opaque trees; hard links share it */
    uint32_t opaque;    /* a directory that is followed as a whole: an enum gap that says why */
    uint32_t end_mode;  /* at the end of the session; 0 when nothing was there, or `undo` is at work on it */
    uint32_t untouched; /* at the end of the session it was exactly as before */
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
    uint8_t left;          /* enum gap: why it was moved or linked out of sight without being kept */
    uint64_t size;         /* of what is kept */
    struct timespec mtime; /* when it was kept */
};

static inline enum gap file_state_gap(const struct file_state *state)
{
    return state->altered ?: state->kept ? GAP_NONE : state->gone ?: state->left;
}

const char *gap_reason(enum gap gap);

struct object_name {
    char text[24];
};

struct object_name object_name(uint32_t file, enum keeping kept);

/* Whether the directory at `relative` (to the workspace) is a rebuildable tree. */
bool tree_is_rebuildable(const struct strv *patterns, const char *relative);

struct journal {
    int fd;
    uint64_t length;    /* of what is safely written */
    struct buf pending; /* records that wait for journal_flush() */
    char *window;       /* a mapping of the file around `length`, so that appending takes no system call */
    uint64_t window_start, window_end;
};

/* Adds a record of a fixed part and a tail, one of which may be empty. A NUL follows the tail. */
void journal_add(struct journal *journal, enum record_type type, const void *fixed, size_t fixed_size,
                 const void *tail, size_t tail_size);
void journal_add_text(struct journal *journal, enum record_type type, const char *text);
void journal_add_name(struct journal *journal, const struct name_record *name, const char *path,
                      const char *link_text);
void journal_add_xattrs(struct journal *journal, struct xattrs_record record, const char *path,
                        const struct buf *xattrs);

/* After a failure, with errno set, the file is as before and the records are still pending. */
MUST_USE int journal_flush(struct journal *journal);

/* Frees its memory, and leaves the file open. */
void journal_release(struct journal *journal);

/* Overwrites a field of the header or of a record. */
int journal_patch(int fd, size_t offset, const void *bytes, size_t size);

/* A journal mapped for reading. */
struct journal_view {
    const char *bytes;
    size_t length;
};

struct record {
    enum record_type type;
    const char *body; /* aligned for any of the structs above, and followed by a NUL */
    size_t size;
};

MUST_USE int journal_map(int fd, struct journal_view *out, struct error *err);
void journal_unmap(struct journal_view *view);

/* Moves to the record after *record, which starts zeroed. False at the end of what is whole. */
bool journal_next(const struct journal_view *view, struct record *record);
size_t journal_offset_after(const struct journal_view *view, const struct record *record);
