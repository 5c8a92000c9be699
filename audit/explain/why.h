/* Explains single events: the rule and where it stands, who made the call, and what would allow it. */
#pragma once

#include "audit/explain/why_query.h"
#include "audit/read/reader.h"

/* Appends, as text for a terminal, the latest few denials that match, or else the latest match.
 * An empty query matches every denial. Returns 1, 0 when nothing matches, or -1. */
MUST_USE int why_explain(struct reader *reader, const struct why_query *query, struct buf *out,
                         struct error *err);

/* Appends a paragraph that names the variables which the session did not get: all of them, or `name` if it
 * is one. Returns whether it named any. */
bool why_explain_variables(const struct session *session, const char *name, struct buf *out);
