/* Explains single events: the rule and where it stands, who made the call, and what would allow it. */
#pragma once

#include "audit/reader.h"

/* What `why` was asked about. Any part may be zero; an event that matches one of them is meant. */
struct why_query {
    int64_t seq;
    const char *path;     /* absolute: that path, or one below it */
    const char *resolved; /* likewise: the same path without its symlinks */
    const char *name; /* a host with or without its port, a socket's "@name", a file's or a syscall's name */
};

/* Reads the operand: a number, an absolute path, or else a name. The query borrows it. */
struct why_query why_query_parse(const char *subject);

/* Appends, as text for a terminal, the latest few denials that match, or else the latest match.
 * An empty query matches every denial. Returns 1, 0 when nothing matches, or -1. */
MUST_USE int why_explain(struct reader *reader, const struct why_query *query, struct buf *out,
                         struct error *err);
