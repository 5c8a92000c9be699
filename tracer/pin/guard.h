/* Keeps a lookup true until its call has run.
 *
 * A call that resolves a path holds the tree lock shared; one that reshapes the tree holds it alone.
 * A call that depends on a working directory or descriptor also freezes the tasks that could change
 * those. Waiting tasks stay parked at their call's entry, and are served in order of arrival. */
#pragma once

#include "tracer/path/lookup.h"

struct tracer;

enum hold {
    HOLD_NONE,
    HOLD_SHARED,
    HOLD_ALONE
};

/* One call's part in this. */
struct claim {
    enum hold held, wanted;
    bool queued;
    struct task *next;
};

struct guard {
    unsigned holders;
    bool alone;
    struct task *first, *last; /* the queue */
    struct task *freezer;
    bool freezes_all;
    uint64_t releases, releases_at_tick;
};

/* Each returns false when the task must wait: it is queued, and its call is judged again later. */
MUST_USE bool guard_hold(struct task *task, enum hold hold);
MUST_USE bool guard_freeze(struct task *task, enum dependence dependence);

/* The call was judged, or is given up: the task leaves the queue. */
void guard_leave_queue(struct task *task);

/* The call has ended: gives up the lock and the freeze. */
void guard_release(struct task *task);

/* Whether another task's freeze covers this one. */
bool guard_holds_back(const struct task *task);

/* Judges waiting calls for as long as they can go on. */
void guard_serve(struct tracer *tracer);

/* Deals with calls that sleep while others wait for them. Returns true while anyone waits. */
bool guard_tick(struct tracer *tracer);
