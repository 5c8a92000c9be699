/* A session's undo store, opened for reading or for `undo`. */
#pragma once

#include "audit/undo/fs/xattrs.h"
#include "audit/undo/store/journal.h"
#include "policy/util/map.h"

struct stored_file {
    struct node node; /* as it first was */
    struct file_state state;
    enum gap opaque;
    const char *bytes; /* with KEPT_IN_JOURNAL */
    uint32_t names;
    struct xattrs xattrs; /* known when the session changed them */
};

struct stored_name {
    const char *path;
    const char *link_text;
    const struct name_record *record;
    size_t offset; /* of the record in the journal; 0 when it was not read from there */
    bool complete;
    struct xattrs xattrs; /* of what is no stored file */
    bool xattrs_changed;
};

struct undo_store {
    char *path;
    int folder, journal, objects; /* `objects` is -1 while there are none */
    bool writable;
    bool live; /* the session, or an `undo`, is running */
    struct journal_view view;
    size_t whole_length; /* of the journal, up to the end of its last record */
    const struct journal_header *header;
    const char *workspace;
    struct strv rebuildable, unseen;
    struct map names;          /* path -> struct stored_name */
    struct stored_file *files; /* by ID, less one */
    size_t file_count;
    struct buf more_records; /* see links.h */
};

/* The error's code is ENOENT when the session has no store, and EBUSY when `writable` is asked of a live
 * one. */
MUST_USE int undo_store_open(const char *session_dir, bool writable, struct undo_store **out,
                             struct error *err);
void undo_store_close(struct undo_store **pointer);
#define AUTO_UNDO_STORE CLEANUP(undo_store_close)

/* Takes in the records of a view that lives as long as the store. */
MUST_USE int store_load(struct undo_store *store, const struct journal_view *view, struct error *err);

/* The file that a name held, or NULL. */
struct stored_file *store_file_of(const struct undo_store *store, const struct stored_name *name);

/* Opens the directory in which `undo` prepares files. Returns -1 with errno set. */
MUST_USE int store_open_staging(const struct undo_store *store, bool create);

/* Removes that directory if it is empty. */
void store_remove_staging(const struct undo_store *store);

/* Its usual path. The caller frees it. */
MUST_USE char *store_staging_path(const struct undo_store *store);

/* How many bytes of `path` name the .git directory or rebuildable tree that it is in or is; else 0. Listings
 * sum such trees up. */
size_t store_bulk_length(const struct undo_store *store, const char *path, bool is_directory);
