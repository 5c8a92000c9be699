/* Lets git replace start-up files with what they held before the session, and keeps a refused replacement
 * from costing the old file. It serves the rules that say `unless: known_contents`.
 *
 * git replaces a file by deleting it, creating it and writing it, and writes never stop. So:
 *
 *     delete  ->  the old contents are remembered
 *     create  ->  git gets a staged file beside the name, which no other call may touch
 *     git's next call after closing it  ->  the name is judged, with FACT_KNOWN if the contents are known;
 *                 the staged file is renamed into place, or else dropped and the old file put back
 *
 * Only the contents decide what reaches the name. Other programs than git are not staged, because an error
 * from open() tells them more than a write that silently comes to nothing. */
#pragma once

#include "policy/request.h"
#include "policy/util/cleanup.h"

struct operand;
struct staging;
struct task;
struct tracer;

MUST_USE struct staging *staging_new(struct tracer *tracer);
void staging_free(struct staging *staging);

/* For an open, a delete or a new symlink, after its lookup and before its verdict. May add facts to the
 * request. True: the operand now names a staged file, and must be looked up and reviewed again. */
MUST_USE bool staging_review(struct task *task, struct operand *operand, struct request *request);

/* The change is allowed and about to run. Returns NULL, or the reason why it must not. */
MUST_USE const char *staging_before_change(struct task *task, const struct request *request);

/* The request was refused. True when that made a file come back which the session had deleted. */
bool staging_after_denial(struct task *task, const struct request *request);

/* The task is at the entry of a new call, or has forked: deals with the staged files that it has closed. */
void staging_settle(struct task *task);

/* The task's process runs its program no longer. */
void staging_end_image(const struct task *task);

/* Every process is gone: puts back the files that restrict the next session, if git left them deleted. */
void staging_finish(struct staging *staging);
