/* What the leader of a batch (cli/tasks/batch.h) settles for one of its sessions, besides the options. */
#pragma once

#include "cli/command.h"

/* After its checks have passed, a session sends any byte to ask for a review. The reply is one message: one
 * of these bytes, and a text. */
enum review_reply {
    REVIEW_PASSED = '+',
    REVIEW_OBJECTS = '-', /* the text is for the next attempt */
    REVIEW_FAILED = '!',  /* the text says why there is no verdict */
};

enum {
    REVIEW_TEXT_LIMIT = 8192
};

/* A run that is no part of a batch has a zeroed one. */
struct assignment {
    const char *session_id;
    const char *task; /* in place of --task, whose value could be taken for @FILE; or NULL */
    int reviewer;     /* a socket to the leader; 0: there is no judge */
    bool read_only;   /* it may change nothing in the workspace or its repository */
};

/* Runs one session in this process, and returns its exit status. */
typedef int session_function(const struct arguments *arguments, const struct assignment *assignment);
