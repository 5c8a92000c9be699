/* From request to verdict to row: every decoder judges through here. */
#pragma once

#include "tracer/task/task.h"

/* Decides and records a request; the caller's program is filled in. Returns STEP_RUN when it may go
 * on, which includes a redirect and an absorbed signal: see judge_decision(). A request with
 * FACT_FUTILE gives STEP_RUN too, and its decoder answers it. */
MUST_USE enum step judge(struct task *task, const struct request *request);

/* The verdict on a request, with no row and no effect. */
struct verdict judge_quietly(const struct task *task, const struct request *request);

/* Whether the verdict keeps a call from running as it is. */
bool verdict_interferes(const struct task *task, const struct verdict *verdict);

/* The latest verdict's decision as it takes effect: always DECISION_ALLOW when not enforced. */
enum decision judge_decision(const struct task *task);

/* Judges the call as a whole, by its name. */
MUST_USE enum step judge_refusal(struct task *task, enum refusal refusal, const char *target);

/* Refuses a call whose argument could not be read, for the reason `code` (an errno value). */
MUST_USE enum step judge_unreadable(struct task *task, int code);

/* Tells the change hook of the latest event, whose strings must last until the call ends. */
MUST_USE enum step judge_change(struct task *task);

/* Attaches text to the latest event. */
void judge_note(struct task *task, enum note_kind kind, const char *text);

/* Gives the latest event this result, whatever becomes of the call. */
void judge_settle(struct task *task, int code);

/* Applies the answers that other threads have left, and lets tasks that await one take their
 * signals. Returns true while any task awaits one. */
bool judge_tick(struct tracer *tracer);

/* The rows of the task's call: give them a result; do so and forget them; keep them for its next attempt. */
void rows_report(struct task *task, int code);
void rows_conclude(struct task *task, int code);
void rows_keep(struct task *task);

/* The same, provided that the session has no other call judged in between. */
void rows_keep_for_next(struct task *task);

bool rows_needed_consent(const struct task *task);
void rows_explain(struct task *task, const char *reason);
void rows_free(struct task *task);
