/* Which events a question to `why` is about. */
#pragma once

#include "policy/request.h"

/* Any part may be zero; an event that matches one of them is meant. */
struct why_query {
    int64_t seq;
    const char *path;     /* absolute: that path, or one below it */
    const char *resolved; /* likewise: the same path without its symlinks */
    const char *name; /* a host with or without its port, a socket's "@name", a file's or a syscall's name */
};

/* Reads the operand: a number, an absolute path, or else a name. The query borrows it. */
struct why_query why_query_parse(const char *subject);

bool why_query_is_empty(const struct why_query *query);

/* By path or name; `seq` is the caller's to look up. An empty query matches everything. */
bool why_query_matches(const struct why_query *query, const struct request *request);
