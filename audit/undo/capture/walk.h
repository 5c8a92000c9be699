/* Notes everything in a directory that is about to move, since afterwards its entries' old names could no
 * longer be told. Each entry is noted once a segment, however often it moves. */
#pragma once

#include "audit/undo/capture/copier.h"

enum walk_kind {
    WALK_ENTRIES, /* only the directory's own entries */
    WALK_TREE,
    WALK_LEAVING, /* the tree goes out of sight: keep the contents too */
};

/* Called with the copier's lock held. */
enum preparation walk_directory(struct copier *copier, const char *path, enum walk_kind kind,
                                const struct effort *effort);
