/* Calls that need one stop instead of two.
 *
 * A rewritten call needs its registers put back, which normally takes a second stop. Here the call
 * returns into a few instructions in the pinned area instead. After a success they restore the
 * registers and jump back; after a failure they stop, and the task makes the call again the long
 * way. So the task's next stop, wherever it is, tells that the call succeeded.
 *
 * Nothing tells when such a call ends, so it holds no freeze, and keeps the tree lock only until another
 * task wants it. It must be harmless to repeat after a failure. The decoder says which calls qualify. */
#pragma once

#include "tracer/task/task.h"

/* Pins the way back and points `registers` at it. False when the call must take the long way. */
bool shortcut_take(struct task *task, struct registers *registers);

/* At the task's next stop, with its registers: concludes the call. Returns true when the task stood
 * on the way back, and has been moved to where it would be without it. */
bool shortcut_settle(struct task *task, const struct registers *now, bool at_call_entry);

/* Gets back the lock that the task keeps for a shortcut, if it does: at once, or at a stop that follows. */
void shortcut_recall(struct task *task);
