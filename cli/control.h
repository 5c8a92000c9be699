/* Talking to a live session's supervisor. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <stdbool.h>

/* Every command of a session finds the session's id in this variable. */
#define SESSION_VARIABLE "AGENTTRACE_SESSION"

/* Whether this process runs inside a session. */
bool control_inside_session(void);

/* From inside a session: appends its latest denials, or those about `subject` unless that is NULL. */
MUST_USE int control_ask_why(const char *subject, struct buf *answer, struct error *err);
