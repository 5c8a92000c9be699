/* --judge: a second session of the same agent reviews what a task did. */
#pragma once

#include "cli/tasks/child.h"
#include "cli/tasks/list.h"

struct review {
    const struct leader *leader;
    const char *criteria;
    const struct job *job;
    const struct strv *sessions; /* the ids of those that have worked on the task; the last one is running */
    json_t *verdicts;            /* an array, which gets an object for each review */
};

/* For struct child_order. `context` is a struct review. */
void review_run(void *context, struct buf *reply);
