/* The supervisor's side of `agenttrace allow`. */
#pragma once

#include "cli/run/run.h"

/* Widens the session's policy by these words (see grant_words_add()), and appends what that opens. The
 * change is in the record before any call is judged by it. After a failure nothing has changed.
 * `pid` is the process that asked. One thread at a time. */
MUST_USE int live_grant(struct run *run, const struct strv *words, int pid, struct buf *out,
                        struct error *err);
