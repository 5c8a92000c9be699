/* Finds the subcommand among a command's arguments: `push` in `git -C . push origin`.
 *
 * An option before it may take the next word as its value. Where that is not known, as in `tool -x a b`,
 * there are several readings: the subcommand is `a` or `b`. Callers choose the safe one. */
#pragma once

#include "policy/request.h"
#include "policy/util/buf.h"
#include "policy/util/error.h"

enum {
    SUBCOMMAND_MAX_WORDS = 8
};

enum subcommand_match {
    SUBCOMMAND_NO,
    SUBCOMMAND_PERHAPS, /* in some readings */
    SUBCOMMAND_YES,     /* in all */
};

/* `wanted` is a subcommand with spaces between its words: "push", "remote add". */
enum subcommand_match subcommand_match(const struct request *request, const char *wanted);

/* Fails unless a rule may name this subcommand. */
MUST_USE int subcommand_check(const char *wanted, struct error *err);

/* Whether the program is one of the common tools that are known to have subcommands. */
bool command_has_subcommands(const struct request *request);

/* The first word of such a tool's subcommand, if all readings agree; else NULL. It points into the request.
 */
const char *subcommand_of(const struct request *request);

/* For such a tool: appends the arguments from the subcommand on, with spaces between them, in the reading
 * with this index. Returns false after the last reading. */
bool subcommand_join(const struct request *request, size_t reading, struct buf *out);
