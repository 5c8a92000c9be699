/* Calls that need one stop instead of two.
 *
 * When a call's arguments were rewritten, the task must get its own registers back afterwards. That normally
 * takes a second stop, at the call's end. On a shortcut the call returns into a few instructions in the
 * pinned area instead, the "way back". After a success they restore the registers and jump to where the task
 * was. After a failure they stop the task, and it makes the call again with two stops. So if the task's next
 * stop is anywhere else, the call has succeeded.
 *
 * Nothing tells us when such a call ends. It can therefore hold no freeze, and it keeps the tree lock only
 * until another task wants it. route_choose() decides which calls take a
 * shortcut. */
#pragma once

#include "tracer/task/task.h"

/* Whether the task can take a shortcut at all. */
bool shortcut_is_possible(const struct task *task);

/* Whether it can take one that keeps the tree lock. */
bool shortcut_may_keep_lock(const struct task *task);

/* A change by this task is about to run, with a shortcut or without. */
void shortcut_note_change(const struct task *task);

/* Pins the way back, and points `registers` at it. */
void shortcut_take(struct task *task, struct registers *registers);

/* Concludes the call at the task's next stop, whose registers are `now`. Returns true when the task stood on
 * the way back, and has been moved to where it would be without the shortcut. */
bool shortcut_settle(struct task *task, const struct registers *now, bool at_call_entry);

/* The task has stopped for the last time, or is dead and has this wait status. */
void shortcut_settle_at_end(struct task *task);
void shortcut_settle_at_death(struct task *task, int status);

/* Gets back the lock that the task keeps for a shortcut, if it does: at once, or at a stop that follows. */
void shortcut_recall(struct task *task);

/* A new process may begin a step. Recalls the shortcuts of threads, so that undo does not take the last
 * change of their burst for one that is still going on. */
void shortcut_recall_bursts(struct tracer *tracer);

/* Concludes a change whose task has since fallen asleep: undo cannot round it off before its result is known.
 * Returns whether such a change is still out. */
bool shortcut_tick(struct task *task);
