/* Gets the user's attention while the command owns the terminal, without drawing on it. */
#pragma once

#include "cli/run/run.h"

#define NOTICE_WAYS "bell|terminal|desktop|popup|none"

/* Whether --notify asks for this way. Without the option, every way is wanted. */
bool notice_wanted(const struct run *run, const char *way);

/* Rings the bell, and has the terminal show the line as a notification, where it can. From any thread. */
void notice_show(const struct run *run, const char *text);

/* Only the bell. */
void notice_ring(const struct run *run);
