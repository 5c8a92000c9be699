/* The questions that `approve` rules raise in one session. Any thread may call these. */
#pragma once

#include "policy/util/strv.h"
#include "tracer/tracer.h"

struct approvals;
struct json_t;
struct masker;

/* Who waits for an answer. `answer` runs on the control thread, which has ended before the `finish` of
 * any feature that is declared before feature_control. It may cross with approvals_withdraw(). */
struct approval_waiter {
    void *context;
    uint64_t ticket;
    void (*answer)(void *context, uint64_t ticket, bool proceed);
};

/* For an enforced DECISION_APPROVE whose row is `seq`. Decides at once in a headless run or after an
 * "always", or
 * for the rest of an act that was just answered; else returns HOOK_PARK, and the waiter is answered later.
 * The answer is recorded. */
enum hook_answer approvals_ask(struct approvals *approvals, const struct event *event, int64_t seq,
                               const struct approval_waiter *waiter);

/* Drops the question of the waiter with this context and ticket, if it is still open. */
void approvals_withdraw(struct approvals *approvals, void *context, uint64_t ticket);

/* The rest is for the control socket. */

struct approvals_options {
    const struct event_sink *sink;
    const struct policy *policy; /* the session's first */
    const struct masker *masker;
    int64_t timeout_ms; /* for rules without a `timeout` */
};

/* Every question is refused as "headless" until approvals_attend() is called. */
MUST_USE struct approvals *approvals_new(const struct approvals_options *options);
void approvals_free(struct approvals *approvals);

/* From now on questions wait, and `asked` is called for each new one. With NULL, they are refused again. */
void approvals_attend(struct approvals *approvals, void (*asked)(void *context), void *context);

/* A new JSON array of the open questions, oldest first: see question_describe(). */
MUST_USE struct json_t *approvals_list(struct approvals *approvals);

/* `word` is yes, no, always or never. The last two also settle like questions, open and to come. */
MUST_USE int approvals_answer(struct approvals *approvals, uint64_t id, const char *word, struct error *err);

/* After a live grant: lets the waiting calls through that the policy now allows. Returns how many. */
size_t approvals_review(struct approvals *approvals);

/* While paused, no question's time runs out. */
void approvals_pause(struct approvals *approvals, bool paused);

/* Refuses the questions whose time is up. Returns the milliseconds until the next is, or -1. */
int approvals_expire(struct approvals *approvals);
