/* Finds the files that the session can write to without a supervised call. */
#pragma once

#include "audit/undo/capture/keeper.h"

/* Adds the paths of the regular files that a process of the session has open for writing, and with `mapped`
 * of those that one has mapped shared. False when a process cannot be examined. */
bool writers_find(const struct keeper_options *session, bool mapped, struct strv *out);
