/* How far a record can be relied on, in sentences. */
#pragma once

#include "audit/read/reader.h"

/* What was enforced, and what was not recorded. */
void coverage_describe(const struct session *session, struct strv *out);

/* Appends which variables the command did not get, if any. */
void coverage_describe_environment(const struct session *session, struct buf *out);

/* What `undo` can take back, and what it cannot. `directory` is the session's, or NULL. */
void coverage_describe_undo(const struct session *session, const char *directory, struct strv *out);
