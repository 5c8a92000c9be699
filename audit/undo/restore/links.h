/* A change through one hard link shows under every other, and the session may never have named those. */
#pragma once

#include "audit/undo/store/baseline.h"

/* Searches the workspace for the missing names of the baseline's files, if any are missing, and adds them. */
void baseline_find_links(struct baseline *baseline, const struct extent *extent);
