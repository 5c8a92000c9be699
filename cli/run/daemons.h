/* Gradle and sccache hand their work to a background server on loopback. If they found the one that the user
 * started, the session's build would run outside the session, so they are told to start their own. */
#pragma once

#include "cli/run/run.h"

/* Needs the command's final HOME. */
void daemons_keep_inside(struct run *run);
