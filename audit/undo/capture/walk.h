/* Notes everything in a directory that is about to move, since afterwards its entries' old names could no
 * longer be told. Each entry is noted once a session, however often it moves. */
#pragma once

#include "audit/undo/capture/vault.h"

enum walk_kind {
    WALK_ENTRIES, /* only the directory's own entries */
    WALK_TREE,
    WALK_LEAVING, /* the tree goes out of sight: keep the contents too */
};

/* Called with the vault's lock held. */
enum preparation walk_directory(struct vault *vault, const char *path, enum walk_kind kind,
                                const struct effort *effort);
