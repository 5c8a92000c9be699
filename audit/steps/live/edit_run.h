/* Decides where one run of the agent's own edits ends and the next begins.
 *
 * The tracer cannot see the agent turn to its model, which happens on a connection that is open already.
 * It sees that time has passed, or that the transcript has grown. */
#pragma once

#include "policy/event.h"
#include "policy/util/map.h"

struct edit_run {
    char *transcript;        /* the one that the agent opened last, or NULL */
    int64_t transcript_mark; /* how that file stood at the last edit */
    int64_t last_ns;
    enum operation last_operation;
    char *last_opened; /* when the last edit opened a file: its path */
    struct map made;   /* the paths that this run created */
};

/* Whether the edit belongs with those before it. */
bool edit_run_continues(const struct edit_run *run, const struct event *event);
void edit_run_add(struct edit_run *run, const struct event *event);

/* Whether the process writes its output to the file that the last edit opened. A shell that runs `a > f`
 * opens f itself, and only then starts a. */
bool edit_run_feeds(const struct edit_run *run, int pid);

/* Forgets the edits, and keeps the transcript. */
void edit_run_reset(struct edit_run *run);
