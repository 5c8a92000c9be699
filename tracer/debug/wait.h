/* A debugger's wait4 or waitid, as far as it concerns the tasks that it debugs. */
#pragma once

#include "tracer/debug/bond.h"

struct wait_call {
    struct task *task;
    int number;
    uint64_t args[SYSCALL_ARGS];
};

enum wait_prospect {
    WAIT_NOBODY,  /* it asks about no debugged task */
    WAIT_NOT_YET, /* it does, and none of them has news */
    WAIT_READY,
};

enum wait_prospect wait_prospect(const struct wait_call *call);

/* Hands over the oldest news, which must be ready, and returns the call's result. */
long wait_answer(const struct wait_call *call);

/* Whether the kernel's answer is the group-stop of a debugged child. It tells every parent that is not the
 * tracer, so the debugger would hear of that stop twice. */
bool wait_repeats_stop(const struct wait_call *call, long result);

/* Whether it returns at once when there is no news. */
bool wait_only_polls(const struct wait_call *call);
