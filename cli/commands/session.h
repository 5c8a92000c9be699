/* The SESSION operand. `name` is the operand, or NULL for "last". Each function returns 0, or prints why
 * it failed and returns EXIT_BAD_SESSION. */
#pragma once

#include "audit/read/reader.h"
#include "audit/report/report.h"
#include "audit/sessions/sessions.h"

MUST_USE int cli_session_open(const char *name, struct reader **reader);

/* Finds the session without opening its record: for its directory. */
MUST_USE int cli_session_find(const char *name, struct session_entry *entry);

/* The same among the sessions that are running. */
MUST_USE int cli_session_find_live(const char *name, struct session_entry *entry);

/* Says on stderr what the record lacks, if anything: by choice, or because its supervisor died. */
void cli_session_say_gaps(const struct session *session);

/* How to lay a report or a listing out on stdout. */
struct text_options cli_text_options(bool all);
