/* Debuggers inside a session.
 *
 * A task can have only one tracer, and that is the supervisor. So when gdb calls ptrace, the kernel never
 * sees the call. The supervisor carries the request out, and passes its own stops of the debugged task on to
 * gdb:
 *
 *     attach.c    who may debug whom
 *     bond.c      ties a task to its debugger, and unties it
 *     stops.c     which stops the debugger is shown, and how the task goes on from them
 *     requests.c  the ptrace call
 *     memory.c    process_vm_readv, process_vm_writev and /proc/PID/mem
 *     served.c    the debugger's own calls that need our help; wait.c has the waits among them
 *
 * One rule keeps the promises: a task is held for its debugger only while it is in no supervised call. The
 * debugger sees a call's entry before the filter does, and its end once the task has its own registers back.
 *
 * This header has what the rest of the tracer calls. None of it runs for a session without a debugger. */
#pragma once

#include "tracer/task/task.h"

/* Stops of a task whose `debuggee` is set. These return true if the task is now held for its debugger. The
 * first comes before the supervisor's own handling of the stop, and the others after it. */
bool debug_before_stop(struct task *task, int status);
bool debug_after_stop(struct task *task, int status);
bool debug_after_call(struct task *task);
bool debug_after_fork(struct task *parent, struct task *child, int status);

/* Whether the stop of a task that is about to end is one for its debugger. `task` may be NULL. */
bool debug_wants_last_stop(const struct task *task);

/* Just before a debugged task is resumed. */
void debug_before_resume(struct task *task);

/* Whether the task is to run one instruction. It then does not stop at the entry of a call. */
bool debug_steps(const struct task *task);

/* Whether the task has to stop at the entry and exit of every call, as a debugger or for one. */
bool debug_watches(const struct task *task);

/* The stops at the entry and the end of a debugger's own unsupervised call. */
void served_enter(struct task *task);
void served_exit(struct task *task);

/* The task, which is a debugger or has one, runs a new program. */
void debug_after_exec(struct task *task);

/* The task has ended with this wait status, is being forgotten, or its whole process is. */
void debug_task_ended(struct task *task, int status);
void debug_forget_task(struct task *task);
void debug_forget_process(struct process *process);

/* Whether running `program` would give a debugged task rights that its debugger lacks. */
bool debug_forbids_program(const struct task *task, const char *program);

/* prctl(PR_SET_PTRACER). */
void debug_name_debugger(struct task *task);

/* gdb opens /proc/PID/mem to read and write. It gets a descriptor that can only read, and the supervisor does
 * the writing. The first tells whether that applies to this file, and the second starts it. */
bool debug_may_write_memory_file(const struct task *task, const char *name);
void debug_serve_memory_files(struct task *task);
