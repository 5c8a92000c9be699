/* A freeze keeps a task's descriptors and working directory as they are until its call has run.
 *
 * Take fchmod(3) on a file that has no name. Between the verdict and the call, another thread could dup2 a
 * different file onto 3. During a freeze the other threads go on running, but stop at each call's entry, and
 * the few calls that could do such harm wait there. A thread has to be interrupted once to bring that about,
 * unless it is known to stop at the end of the call that it is in. */
#pragma once

#include "policy/util/cleanup.h"

#include <stdbool.h>

struct task;
struct tracer;

enum freeze_reach {
    FREEZE_NONE,
    FREEZE_SHARERS, /* the tasks that share descriptors or the working directory with this one */
    FREEZE_ALL,     /* the whole session: the call reaches another process's descriptor through /proc */
};

/* Kept for each group of sharers, and for the whole session. Freezes can overlap. */
struct freeze_count {
    unsigned freezes;
    unsigned awaited; /* tasks that could still do harm, until their next stop */
};

/* Begins a freeze, or keeps the one that the task has. False while some task is awaited. What was looked up
 * before a false answer is stale. */
MUST_USE bool freeze_take(struct task *task, enum freeze_reach reach);
bool freeze_is_complete(const struct task *task);
void freeze_release(struct task *task);

/* Whether the task must stop at its next call's entry. */
bool freeze_covers(const struct task *task);

/* Whether the task stands at the entry of a call that has to wait until a freeze ends. */
bool freeze_delays(const struct task *task);

/* The task has stopped, or is gone. */
void freeze_note_stop(struct task *task);

/* Stops awaiting the task if it cannot stop and can do no harm: it sleeps in vfork or on a hung mount, or is
 * a zombie. */
void freeze_excuse(struct task *task);
