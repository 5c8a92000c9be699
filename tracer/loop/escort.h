/* Keeps one thread from taking an ignored signal that has woken another.
 *
 * A signal for the whole process wakes thread A in its write. Thread B, which is on its way back from a stop,
 * takes the signal first. A then returns a short count without any stop at which it could be sent back. So
 * while a thread is on such a way back, the process is escorted: its threads stop at each call's entry and
 * exit. The escort ends when each of those threads has made its next call, and a moment has passed without
 * such a signal. */
#pragma once

#include "tracer/task/task.h"

/* The task has an ignored signal. Interrupts those of its siblings that would not stop at a call's end. */
void escort_begin(struct task *task);

/* The supervisor has collected a child of this process, for which the kernel sends it SIGCHLD. */
void escort_after_child(struct tracer *tracer, const struct process *parent);

/* The task is at a stop after which it takes the process's pending signals. */
void escort_note_stop(struct task *task);

/* The task has reached a call, or is gone. */
void escort_note_call(struct task *task);

/* Whether the process has ever had an escort. If so, another thread may have taken the signal that woke this
 * one. */
bool escort_has_begun(const struct task *task);

bool escort_is_needed(const struct task *task);
