/* Turns each wait status into an event, and acts on it. */
#pragma once

#include "tracer/task/task.h"

#include <sys/ptrace.h>

/* The ptrace options of every task. */
#define STOP_OPTIONS                                                                                \
    ((long)PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | \
     PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC)

enum stop_kind {
    STOP_CALL,    /* the filter stopped a call */
    STOP_SYSCALL, /* the entry or the end of a call, in a task that is followed */
    STOP_FORK,
    STOP_EXEC,
    STOP_GROUP,
    STOP_TRAP,
    STOP_SIGNAL,
    STOP_VFORK_DONE, /* asked for only on a debugger's behalf */
    STOP_ENDING,     /* the same, or for a shortcut */
};

enum stop_kind stop_classify(int status);

void events_handle(struct tracer *tracer, pid_t tid, int status);

/* For a task that was held for its debugger: handles the stop that it stands at, or resumes it with the
 * signal that the debugger chose, which may be 0. */
void events_carry_on(struct task *task, int status);
void events_deliver(struct task *task, int signal);

/* Handles the task's death now if it has died, ahead of its turn. Its parent can then reap it. */
void events_collect_if_ended(struct tracer *tracer, pid_t tid);

/* Kills new tasks whose parent died before it could report them: nothing is known of what they
 * share. Returns true while any task is unclaimed. */
bool events_tick(struct tracer *tracer);
