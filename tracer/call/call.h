/* One supervised call, from the stop at its entry to its result.
 *
 * Each attempt at a call goes the same way:
 *
 *     decode -> plan -> route -> hold -> verdicts and rows -> run or answer -> result -> release
 *     decode/   plan.h  route.h  hold.h  verdict.h, rows.h    call.c
 *
 * A call that cannot go on is parked: its task stays stopped, and a later attempt starts again from the top.
 *
 *                                   +--> CALL_MAPPING ------+
 *     CALL_NONE --> CALL_AT_ENTRY --+--> CALL_IN_KERNEL ----+--> CALL_NONE
 *                       |   ^       +--> CALL_ON_SHORTCUT --+
 *                       v   |
 *                    CALL_PARKED
 *
 * Any phase can also lead straight to CALL_NONE: the call is answered, or nobody needs its result, or a
 * parked task goes to handle a signal, or the task dies. */
#pragma once

#include "tracer/arch/registers.h"
#include "tracer/call/plan.h"
#include "tracer/call/rows.h"
#include "tracer/loop/errand.h"
#include "tracer/path/lookup.h"
#include "tracer/pin/area.h"
#include "tracer/pin/tree_lock.h"
#include "tracer/syscall/table.h"

enum call_phase {
    CALL_NONE,        /* the task is in no supervised call */
    CALL_AT_ENTRY,    /* an attempt is being made */
    CALL_PARKED,      /* see `parked_for` */
    CALL_MAPPING,     /* the task maps the pinned area in place of its call, and then makes the call again */
    CALL_IN_KERNEL,   /* the call runs, and the task stops at its end */
    CALL_ON_SHORTCUT, /* the call runs or has run, and the task's next stop tells how it ended */
};

enum park_reason {
    PARK_NONE,
    PARK_AREA,        /* another thread is mapping the pinned area, or the area is full */
    PARK_TREE_LOCK,   /* until the calls that it conflicts with have ended */
    PARK_FREEZE,      /* until the other tasks can do no harm */
    PARK_CONSENT,     /* until the user answers */
    PARK_CHANGE_HOOK, /* until undo has made its copy */
    PARK_ERRAND,      /* until another thread has done something slow for it */
};

enum errand_kind {
    ERRAND_SCOUT, /* see path/remote.h */
    ERRAND_CARRY, /* see decode/carry.h */
    ERRAND_CARRY_BACK,
    ERRAND_COUNT
};

/* What the next attempt must avoid, because the last one failed in a way that the route may have caused. */
enum retry {
    RETRY_NONE,
    RETRY_OBSERVED, /* no shortcut */
    RETRY_AS_GIVEN, /* no shortcut, and the task's own path or descriptor */
};

/* A path argument, or a descriptor that stands for one. See decode/operand.h. */
struct operand {
    uint8_t fd_arg, path_arg;
    int dirfd;
    struct buf path;
    bool has_path;   /* false: the call names only the descriptor */
    bool redirected; /* `path` is a rule's, not the task's */
    struct lookup lookup;
};

struct exec_intent;

struct call {
    enum call_phase phase;
    enum park_reason parked_for; /* PARK_NONE in every other phase */
    enum retry retry;

    /* As the task made it. */
    const struct syscall_spec *spec;
    struct registers entry;
    int given_number;
    uint64_t given[SYSCALL_ARGS];

    /* What the decoder read. */
    struct operand operands[2];
    struct buf text;
    struct exec_intent *exec;
    struct call_plan plan;

    /* How it is run. */
    struct call_route route;
    struct slot slot;
    struct claim claim;
    struct errand *errands[ERRAND_COUNT];
    int number;
    uint64_t args[SYSCALL_ARGS];
    uint64_t return_code; /* where a shortcut returns to; 0 in every other phase */

    struct rows rows;
    struct event event; /* the latest that was recorded; its strings are the plan's */
    bool changing;      /* the change hook awaits the result */
};

/* The task stopped at a call's entry. */
void call_enter(struct task *task);

/* Makes an attempt at the call at whose entry the task stands. It ends with the task parked or resumed. */
void call_attempt(struct task *task);

/* The task stopped at the end of its call. */
void call_exit(struct task *task);

/* Records the call's result (0, an errno value or RESULT_NOT_OBSERVED), and releases what it held. */
void call_conclude(struct task *task, int code);

/* Records the refusal of an unsupervised call at whose end the task stands. Returns the task's result. */
long call_refuse_late(struct task *task, int number, enum refusal refusal, const char *target);

/* Lets a parked task handle its signals. It then makes the call again. */
void call_step_back(struct task *task);

/* The task is gone. */
void call_abandon(struct task *task);

/* Whether the task must stop at the end of the call that it is in. */
static inline bool call_is_in_kernel(const struct call *call)
{
    return call->phase == CALL_IN_KERNEL || call->phase == CALL_MAPPING;
}

/* The call's flags argument, or the flags that its name implies. */
static inline uint64_t call_flags(const struct syscall_spec *spec, const uint64_t args[SYSCALL_ARGS])
{
    return spec->flags ? args[spec->flags - 1] : spec->implied_flags;
}

/* The argument at a position of the syscall table, or 0 where the call has none. */
static inline uint64_t call_arg(const struct call *call, uint8_t position)
{
    return position ? call->given[position - 1] : 0;
}
