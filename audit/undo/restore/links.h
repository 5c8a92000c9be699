/* A change through one hard link shows under every other, and the session may never have named those. */
#pragma once

#include "audit/undo/store/store.h"

/* Searches the workspace for the missing names of the store's files, if any are missing, and adds them. A
 * writable store keeps them, because a half-done `undo` could not find them again. */
MUST_USE int store_find_links(struct undo_store *store, struct error *err);
