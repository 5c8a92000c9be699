/* Getting the policy's verdicts, and carrying them out: rows, refusals, approvals and the change hook. */
#pragma once

#include "tracer/task/task.h"

/* The verdict on a request of this task. It has no effect, and leaves no row. */
struct verdict verdict_for(const struct task *task, const struct request *request);

/* Whether no rule can refuse a read, so that nothing about it need be held: under --audit-only, unless the
 * administrator has file rules. */
bool verdict_frees_reads(const struct task *task);

/* The decision as it takes effect. Under --audit-only that is DECISION_ALLOW, unless the verdict is fixed. */
enum decision verdict_effect(const struct task *task, const struct verdict *verdict);

/* Records the plan's items from `first` on, in order, and stops at one that is refused: the plan is then
 * answered. Returns why the call must wait, or PARK_NONE. */
MUST_USE enum park_reason verdicts_carry_out(struct task *task, size_t first);

/* After the verdicts were carried out: the call fails after all, and the record says why. See plan_fail(). */
void verdict_fail(struct task *task, int code, const char *reason);

/* Attaches text to the latest row, if there is one. */
void verdict_note(struct task *task, enum note_kind kind, const char *text);

/* The request with what no decoder fills in: the caller's program, and FACT_FOLDS_CASE. */
struct request verdict_complete_request(const struct task *task, const struct request *request);
