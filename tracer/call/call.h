/* One supervised call, from its entry stop to its result. */
#pragma once

#include "policy/event.h"
#include "tracer/arch/registers.h"
#include "tracer/pin/area.h"
#include "tracer/pin/guard.h"
#include "tracer/syscall/table.h"

/* What a decoder wants done with the call. */
enum step {
    STEP_RUN,    /* let the kernel run `number` with `args` */
    STEP_ANSWER, /* return `answer` without running it */
    STEP_PARK,   /* leave the task stopped; the call is judged again from the start */
    STEP_MAP,    /* map the pinned area, then let the task make the call again */
};

/* Whether a call may do without its exit stop; see shortcut.h. */
enum shortcut {
    SHORTCUT_NONE,
    SHORTCUT_FREE,   /* its verdict holds without the tree lock */
    SHORTCUT_LOCKED, /* it makes or removes an entry, and keeps the lock until it is known to be over */
};

/* A path argument, or a descriptor that stands for one. */
struct operand {
    uint8_t fd_arg, path_arg;
    int dirfd;
    struct buf path;
    bool has_path;   /* false: the call names only the descriptor */
    bool by_direct;  /* the kernel gets lookup.direct in place of `path` */
    bool redirected; /* `path` is a rule's, not the task's */
    struct lookup lookup;
};

enum consent {
    CONSENT_NOT_ASKED,
    CONSENT_AWAITED,
    CONSENT_GIVEN,
    CONSENT_REFUSED
};

/* An event of the record. A call that is judged again finds its rows by their fingerprints. */
struct row {
    uint64_t fingerprint;
    int64_t seq;
    uint64_t ordinal; /* among the session's judgements */
    bool next_only;   /* only the very next judgement may continue it */
    uint64_t ticket;
    enum consent consent;
    bool change_parked; /* the ticket is the change hook's */
};

struct rows {
    struct row *items;
    size_t count, capacity;
};

struct exec_plan;

struct call {
    const struct syscall_spec *spec;
    struct registers entry;
    int given_number;
    uint64_t given[SYSCALL_ARGS]; /* what the task passed */
    int number;
    uint64_t args[SYSCALL_ARGS]; /* what the kernel gets */
    long answer;

    /* Set by the decoder. */
    bool unobserved; /* no exit stop is needed */
    enum shortcut shortcut;
    long (*finish)(struct task *task, long result); /* sees the result, and returns the task's */

    bool in_flight;
    uint64_t return_code; /* while it takes a shortcut */
    bool no_shortcut;     /* the next attempt takes the long way */
    bool repeat;          /* set by `finish`: the task makes the call again */
    bool avoid_direct;    /* the next attempt keeps the task's own path */
    bool awaits_room;
    struct slot slot;
    struct claim claim;
    struct operand operands[2];
    struct buf text;
    struct exec_plan *exec;

    struct rows rows, kept;
    struct event event; /* the last one judged; its strings last only if they are the operands' */
    bool changing;      /* the change hook awaits the result */
};

/* The task stopped at a call's entry. */
void call_enter(struct task *task);

/* Judges the call at whose entry the task stands, and acts on it. */
void call_judge(struct task *task);

/* The task stopped at the end of the call that is in flight. */
void call_exit(struct task *task);

/* The call has this result (0, an errno value or RESULT_NOT_OBSERVED): records it, and frees what it held. */
void call_conclude(struct task *task, int code);

/* Lets a parked task take its signals; it then makes the call again. */
void call_step_back(struct task *task);

/* Judges again the calls that waited for the pinned area. */
void calls_retry_for_room(struct tracer *tracer);

/* The task is gone. */
void call_abandon(struct task *task);

static inline uint64_t call_arg(const struct call *call, uint8_t position)
{
    return position ? call->given[position - 1] : 0;
}

static inline enum step call_fail(struct call *call, int code)
{
    call->answer = -code;
    return STEP_ANSWER;
}

/* Makes sure of `size` bytes in the pinned area. Returns STEP_RUN when they are there. */
MUST_USE enum step call_reserve(struct task *task, uint32_t size);

/* Copies bytes into the reserved room, and returns the address at which the kernel will find them. */
uint64_t call_pin(struct task *task, const void *bytes, size_t length);
