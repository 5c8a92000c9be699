/* The live session's memory of which paths and files the journal's current segment already knows.
 *
 * A path is noted at its first change. A file's contents are followed by inode, whatever names it takes, so a
 * rename costs no copy. Below a path that held no directory, or in a directory that is complete, nothing
 * needs a note: whatever is there came during the segment. Nothing here is thread-safe. */
#pragma once

#include "audit/undo/store/extent.h"
#include "audit/undo/store/journal.h"
#include "policy/util/map.h"

/* A regular file or an opaque tree that was there when the segment began. */
struct tracked_file {
    struct file_state state;
    uint32_t names_unseen; /* hard links that have no note yet */
    uint16_t removals;     /* calls in flight that would remove it */
    uint8_t opaque;        /* enum gap */
    bool busy;             /* a thread is copying it */
    bool xattrs_kept;
    bool from_before; /* its contents are those from before the session, so they are never shed */
};

struct notes {
    struct journal journal;
    struct extent extent;
    struct strv spared; /* trees outside the workspace that are not followed, although a root holds them */
    uint32_t file_count;

    /* Since the session began. */
    struct map first;       /* path -> flags, for the paths whose state before the session is noted */
    struct map survivors;   /* struct identity -> enum gap + 1: opaque trees, and unkept files from before */
    bool survivors_strayed; /* such a file may be anywhere */
    struct map unsealed;    /* the paths that were touched since their last RECORD_END */
    uint32_t settlings;     /* how many RECORD_SETTLED there are */
    bool unsettled;         /* a RECORD_TOUCH follows the last of them */

    /* Since the segment began. */
    struct map owners;        /* path -> its last RECORD_TOUCH */
    struct map paths;         /* path -> flags */
    struct map files;         /* struct identity -> struct tracked_file */
    struct map altered_trees; /* the paths of opaque trees that are known to have changed */
    struct map unseen;        /* the paths that have a RECORD_UNSEEN */
    char *crowded;            /* a directory with so many new names that it should be made complete */
    bool files_strayed;       /* an original that is not kept may have a new name */
    bool trees_strayed;       /* and so may an opaque tree */
};

enum zone {
    ZONE_OUTSIDE,
    ZONE_TRACKED,
    ZONE_OPAQUE, /* below a rebuildable tree */
    ZONE_UNSEEN, /* the supervisor cannot look there */
};

enum look {
    LOOK_NAME,   /* only the name matters */
    LOOK_FILE,   /* find the original that is at the path, if there can be one */
    LOOK_ALWAYS, /* read the node in any case */
    LOOK_WALK,   /* the same, for an entry of a directory that is about to move */
};

struct sighting {
    enum zone zone;
    struct node node;          /* zero when it was not read */
    struct tracked_file *file; /* the original that is at the path, or NULL */
    bool noted_directory;      /* the path held a directory that may have entries without a note */
    bool noted_opaque;         /* the path held an opaque tree */
};

/* Notes the path and its ancestors, as far as they need it. The records are left pending. */
struct sighting notes_touch(struct notes *notes, const char *path, enum look look);

/* The same for one path that is not followed. */
struct sighting notes_touch_outside(struct notes *notes, const char *path);

/* Says who is about to change the path that was just seen; with `deep`, all below it too. */
void notes_attribute(struct notes *notes, const char *path, const struct sighting *seen, uint32_t actor,
                     bool deep);

/* Every change so far was over by then, but for those to the files in `open`. */
void notes_settle(struct notes *notes, int64_t time_ns, const struct strv *open);

/* Adds to `unsealed` every path that was there before the session. */
void notes_unseal_all(struct notes *notes);

/* Forgets the current segment, and begins another. No struct tracked_file may be in use. */
void notes_begin_segment(struct notes *notes, uint32_t step);

/* Whether the session has changed or made what is at the path. */
bool notes_know(const struct notes *notes, const char *path);

/* The extended attributes of what was just seen at the path are about to change. */
void notes_keep_xattrs(struct notes *notes, const char *path, const struct sighting *seen);

/* Every original entry of the directory has a note; with `deep`, so has everything below. */
void notes_complete(struct notes *notes, const char *path, bool deep);

void notes_save_state(struct notes *notes, const struct tracked_file *file);
void notes_add_unseen(struct notes *notes, const char *path);
bool notes_covers(const struct notes *notes, const char *path);
void notes_free(struct notes *notes);
