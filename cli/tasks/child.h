/* Starts a batch's sessions, each in a child process, and passes signals on to them. */
#pragma once

#include "cli/run/assignment.h"
#include "policy/util/buf.h"

#include <jansson.h>

struct leader {
    const struct arguments *arguments;
    session_function *run_session;
    const char *batch_id;
};

enum role {
    ROLE_TASK,
    ROLE_JUDGE, /* the same command, with no checks; it can change nothing, and its output is kept */
    ROLE_GIT,   /* another command, with no agent's profile */
};

struct child_order {
    enum role role;
    const char *session_id;
    const char *job_name;
    const char *task;           /* or NULL */
    const char *database;       /* in place of --db, or NULL */
    const char *const *command; /* for ROLE_GIT */
    /* For ROLE_TASK with a judge: appends an enum review_reply and its text. */
    void (*review)(void *context, struct buf *reply);
    void *context;
};

struct child_end {
    int status;
    json_t *result;    /* what --result would hold; never NULL */
    struct buf output; /* the end of a judge's */
};

/* From now on INT, TERM and HUP go to the running sessions, and children_stop_signal() tells of them. */
void children_catch_signals(void);
int children_stop_signal(void);

/* Runs the session to its end. If the leader is killed, the session ends too. */
void child_run(const struct leader *leader, const struct child_order *order, struct child_end *end);

/* A text of the session's result, such as "cause"; "" when it has none. */
const char *child_end_text(const struct child_end *end, const char *field);
void child_end_free(struct child_end *end);

#define AUTO_CHILD_END CLEANUP(child_end_free)
