/* --commit: one commit for each task that passes, with exactly the paths that it changed.
 *
 * Commits that the agent made itself were not inspected, so they are folded into that one, and what it
 * staged is unstaged. What the user had not committed before the task stays as it was, staged or not. */
#pragma once

#include "cli/tasks/child.h"
#include "cli/tasks/inspector.h"
#include "cli/tasks/list.h"
#include "cli/tasks/progress.h"

struct committer {
    const struct leader *leader;
    const struct git *git;
    struct inspector *inspector;
    const struct progress_file *progress; /* its part "open" is the task at hand */
};

/* Before anything else: takes off the branch what an earlier run left there of a task that did not pass. The
 * files stay. */
MUST_USE int commit_recover(const struct committer *committer, struct error *err);

/* Before a task's session: notes the branch, the index and the user's own work. What the `earlier` sessions
 * of the same task left behind counts as the task's. */
MUST_USE int commit_note_start(const struct committer *committer, const struct strv *earlier,
                               struct error *err);

/* After it, however it ended: notes where the agent left the branch. */
void commit_note_end(const struct committer *committer);

/* Commits what the `sessions` changed, and gives the commit's id; nothing if they changed nothing. `end` is
 * the last session's. On failure the branch and the index are as before the task, and the files as after it.
 * The inspector's refusals, if any, say more than *err. */
MUST_USE int commit_make(const struct committer *committer, const struct job *job,
                         const struct strv *sessions, const struct child_end *end, struct buf *commit,
                         struct error *err);

/* Gives the commit on the branch that names the task in its trailers, or nothing. */
MUST_USE int commit_find(const struct git *git, const struct job *job, struct buf *commit, struct error *err);
