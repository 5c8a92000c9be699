/* What the touched paths held at one moment: when some segment began.
 *
 * That segment has the answer for what it touched. Any other path was still the same when a later segment
 * first touched it, so the later segments fill in the rest. */
#pragma once

#include "audit/undo/fs/xattrs.h"
#include "audit/undo/store/store.h"

struct stored_file {
    uint64_t id;      /* unique in the store */
    struct node node; /* as it was at that moment */
    struct file_state state;
    enum gap opaque;
    const char *bytes;              /* with KEPT_IN_JOURNAL */
    const struct kept_record *kept; /* where the contents are; NULL in format 1 */
    uint32_t names;
    struct xattrs xattrs; /* known when they were changed since */
};

struct stored_name {
    const char *path;
    const char *link_text;
    struct name_record record; /* its `file` counts the baseline's files */
    const struct segment *segment;
    bool complete;
    struct xattrs xattrs; /* of what is no stored file */
    bool xattrs_changed;
};

struct baseline {
    struct map names; /* path -> struct stored_name */
    struct stored_file *files;
    size_t file_count;
    struct strv unseen;
};

/* The state when the segment at index `first` began. The store must outlive it. */
MUST_USE int baseline_read(const struct undo_store *store, size_t first, struct baseline *out,
                           struct error *err);
void baseline_free(struct baseline *baseline);
#define AUTO_BASELINE CLEANUP(baseline_free)

/* The path must have no name yet. */
struct stored_name *baseline_add_name(struct baseline *baseline, const char *path, struct name_record record);

/* The file that a name held, or NULL. */
struct stored_file *baseline_file_of(const struct baseline *baseline, const struct stored_name *name);
