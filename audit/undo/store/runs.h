/* The runs of `undo` and `redo` that a store has recorded. */
#pragma once

#include "audit/undo/store/store.h"

/* What `redo` would take back: the newest `undo` that still stands. False when there is none. */
bool runs_find_redo(const struct undo_store *store, struct selection *out);

/* Whether the run is an `undo` that no `redo` has taken back whole. */
bool run_stands(const struct undo_store *store, const struct segment *run);

/* The steps that a selection is about; those of a `redo` are those of its `undo`. */
struct selection selection_steps(const struct undo_store *store, struct selection selection);

/* "step 3", "steps 2 to 4", "everything since step 2", "the session". The caller frees these two. */
MUST_USE char *selection_describe(const struct undo_store *store, struct selection selection);
MUST_USE char *run_describe(const struct undo_store *store, const struct segment *run);

/* Whether a ctime is from a time when a run was at work. */
bool runs_worked_at(const struct undo_store *store, int64_t stamp_ns);
bool time_spans_hold(const struct time_span *spans, size_t count, int64_t stamp_ns);
