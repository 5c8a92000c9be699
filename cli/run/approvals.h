/* The questions that `approve` rules raise in one session. Any thread may call these. */
#pragma once

#include "tracer/tracer.h"

#include <jansson.h>

struct approvals;

/* Who waits for an answer. `answer` runs on the control thread, which has ended before the `finish` of
 * any feature that is declared before feature_control. It may cross with approvals_withdraw(). */
struct approval_waiter {
    void *context;
    uint64_t ticket;
    void (*answer)(void *context, uint64_t ticket, bool proceed);
};

/* For an enforced DECISION_APPROVE whose row is `seq`. Decides at once in a headless run or after an
 * "always"; else returns HOOK_PARK, and the waiter is answered later. The answer is recorded. */
enum hook_answer approvals_ask(struct approvals *approvals, const struct event *event, int64_t seq,
                               const struct approval_waiter *waiter);

/* Drops the question of the waiter with this context and ticket, if it is still open. */
void approvals_withdraw(struct approvals *approvals, void *context, uint64_t ticket);
