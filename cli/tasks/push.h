/* --push: sends the commits that passed, from outside every session and with the user's credentials. */
#pragma once

#include "cli/tasks/child.h"
#include "cli/tasks/git.h"
#include "cli/tasks/progress.h"

struct pusher {
    const struct leader *leader;
    const struct git *git;
    const struct progress_file *progress;
    const char *remote;
};

/* Before any agent runs: notes git's set-up, and fails if a later push is bound to. A set-up that an earlier
 * run saw change is not taken as the new normal, unless `accept_changes` is set. */
MUST_USE int push_begin(const struct pusher *pusher, bool accept_changes, struct error *err);

/* Pushes the branch, if the remote lacks any of it. Fails, with nothing sent, if the set-up has changed or
 * the branch holds a commit that did not pass. Returns how many commits were sent, or -1. */
MUST_USE int push_branch(const struct pusher *pusher, const char *job_name, struct error *err);

/* After the last agent: forgets the set-up if it is unchanged, so that the user is free to change it. */
void push_end(const struct pusher *pusher);
