/* What a decoder makes of a call: the requests in it, and what their verdicts rest on.
 *
 * Making a plan has no effect. It writes no row and no register, and never waits. A call that has to wait is
 * therefore simply decoded again later. Whatever does have an effect belongs in `prepare`. */
#pragma once

#include "policy/event.h"
#include "tracer/call/route.h"

struct task;

/* One request of a call. Most calls have one; a bind to a path has two, the socket and its file. */
struct plan_item {
    struct request *request; /* the plan's own copy */
    struct verdict verdict;
    enum decision effect; /* the decision as it takes effect: DECISION_ALLOW where it is not enforced */
    int error;            /* what the call fails with if this request is refused */
    bool changes;         /* the change hook is told before the call runs; only for the last item */
    bool separable;       /* one recipient of a signal to many: the others do not depend on it */
    bool granted;         /* known by the time of `prepare` */
    enum note_kind note_kind;
    char *note; /* for its row, or NULL */
};

struct call_plan {
    struct plan_item *items;
    size_t count;

    unsigned premises; /* of enum premise */
    unsigned offers;   /* of enum holder: those rewrites and checks that `prepare` knows how to make */
    size_t room;       /* the most that `prepare` pins, in bytes */
    bool repeatable;   /* it seldom fails, and is harmless to repeat if it does: fit for a shortcut */
    bool unobserved;   /* nobody needs its result */

    bool answered; /* the call does not run, and returns `answer` */
    long answer;

    void *state;                /* what the decoder leaves for the functions below; ended with free() */
    void (*close)(void *state); /* closes its descriptors at the end of each attempt; may be NULL */

    /* Runs once every request is granted and recorded. It shapes the call for its route by setting
     * call.number and call.args, or answers it. May be NULL. */
    void (*prepare)(struct task *task);
    /* Sees the kernel's result, and returns the task's. May be NULL. */
    long (*finish)(struct task *task, long result);
};

/* Adds a copy of the request, with the caller's program and the verdict filled in. The item may move when
 * the next one is added. */
struct plan_item *plan_add(struct task *task, const struct request *request);

/* Removes the latest item, whose verdict asked for more facts. */
void plan_take_back(struct task *task);

/* Attaches text to the item's row. */
void plan_note(struct plan_item *item, enum note_kind kind, const char *text);

/* The call does not run, and returns this: a negated errno value for a failure. Its requests are still
 * recorded first, and a refusal among them takes precedence. */
void plan_answer(struct task *task, long result);

/* Adds a request that cannot succeed, such as reading a missing file, and answers with the kernel's `code`.
 */
void plan_add_futile(struct task *task, const struct request *request, int code);

/* Adds the call as a whole, by its name, with a refusal that no rule can lift. */
struct plan_item *plan_add_refusal(struct task *task, enum refusal refusal, const char *target);

/* The call fails with `code` for a reason of the supervisor's. The record counts that as a denial. */
void plan_fail(struct task *task, int code, const char *reason);

/* An argument could not be read or looked up, for the reason `code`. That is a refusal if the fault is ours.
 */
void plan_unreadable(struct task *task, int code);

/* Makes `premise` a premise unless the verdict on `otherwise`, the request that the call would amount to if
 * that fact changed, asks for nothing more than the latest item's. */
void plan_compare(struct task *task, const struct request *otherwise, enum premise premise);

/* False when the plan is answered, or denied. */
bool plan_may_run(const struct call_plan *plan);

/* Empties the plan. */
void plan_clear(struct call_plan *plan);
