/* The empty directories that --fast makes, because Landlock can grant only what exists.
 *
 * Any session's wall may be bound to one of them, whoever made it. So each session holds a shared lock on the
 * state directory, a list there names the directories, and the last session to end removes the empty ones. */
#pragma once

#include "policy/util/strv.h"

#include <stdbool.h>

/* It starts zeroed. */
struct placeholders {
    bool held;
    int state_directory;
};

/* Keeps them in place from now on: call it before a wall is planned. It does nothing while there is no state
 * directory, so call it again once there is. */
void placeholders_hold(struct placeholders *placeholders);

/* Lists directories that are about to be made. What cannot be listed just stays. */
void placeholders_add(const struct placeholders *placeholders, const struct strv *directories);

void placeholders_release(struct placeholders *placeholders);
