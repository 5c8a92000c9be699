/* A session's undo store, opened for reading or for `undo`. */
#pragma once

#include "audit/undo/store/extent.h"
#include "audit/undo/store/journal.h"
#include "policy/util/map.h"

/* The records of one step, or of one run of `undo` or `redo`. */
struct segment {
    struct journal_view view; /* from its first record to its last; each is well formed */
    struct segment_record head;
    uint32_t run;                      /* 0: it is the session's own */
    const struct run_outcome *outcome; /* NULL for the session's own, and for a run that was killed */
};

#define FOR_EACH_RECORD(record, segment) \
    for (size_t offset_ = (segment)->view.start; journal_next(&(segment)->view, &offset_, &(record));)

struct undo_store {
    char *path, *resolved_path;
    int folder, journal, objects; /* `objects` is -1 while there are none */
    bool writable;
    bool live;    /* the session is running */
    bool damaged; /* it was opened with STORE_SALVAGE, and records are lost */
    unsigned format;
    const struct journal_header *header;
    struct extent extent;
    struct segment *segments; /* oldest first; there is at least one */
    size_t segment_count;
    uint32_t run_count;
    uint32_t shelves_shed;

    struct journal_view *views;
    size_t view_count;
    struct map packs; /* shelf -> its pack, mapped */
};

enum store_flag {
    STORE_WRITABLE = 1 << 0, /* for `undo`; a live session's changes wait until the store is closed */
    STORE_SALVAGE = 1 << 1,  /* make do with the records before the first damaged one */
};

/* The error's code is ENOENT when the session has no store, EBUSY when another has it open for writing, and
 * EBADMSG for damage that STORE_SALVAGE would get past. */
MUST_USE int undo_store_open(const char *session_dir, unsigned flags, struct undo_store **out,
                             struct error *err);
void undo_store_close(struct undo_store **pointer);
#define AUTO_UNDO_STORE CLEANUP(undo_store_close)

/* What follows the record's fixed part. */
const char *record_path(const struct record *record);

/* The unchecked contents of a file that is KEPT_IN_PACK, or NULL when the pack lacks them. */
const char *store_packed_bytes(struct undo_store *store, const struct kept_record *kept);

/* Opens the directory in which `undo` prepares files. Returns -1 with errno set. */
MUST_USE int store_open_staging(const struct undo_store *store, bool create);

/* Removes that directory if it is empty. */
void store_remove_staging(const struct undo_store *store);

/* Its usual path. The caller frees it. */
MUST_USE char *store_staging_path(const struct undo_store *store);
