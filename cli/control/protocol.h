/* Talking to a live session's supervisor.
 *
 * Its control socket takes answers, grants and `stop`, and lies in the session's directory, which is closed
 * to the session. From inside, `why` asks through the tracer instead.
 *
 * A client sends one request and ends its half of the connection. The reply is CONTROL_OK and the answer,
 * or CONTROL_FAILED and a message. */
#pragma once

#include "audit/sessions/sessions.h"
#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Every command of a session finds the session's id in this variable. */
#define SESSION_VARIABLE "AGENTTRACE_SESSION"

/* And the path of agenttrace in this one, for `why`: it need not be on the session's PATH. */
#define BINARY_VARIABLE "AGENTTRACE_BINARY"

/* Names in the session's directory. */
#define CONTROL_SOCKET "control"
#define CONTROL_SUSPENDED "suspended" /* there while the session is, with the answer to CONTROL_LIST */

#define CONTROL_RESUME_HINT "The session is suspended: `fg` in its terminal carries on."

#define CONTROL_OK '+'
#define CONTROL_FAILED '-'

/* Requests on the control socket. */
#define CONTROL_LIST "questions" /* the open ones, oldest first, as a JSON array */
#define CONTROL_GRANT "grant "   /* followed by a JSON array of options and their values */
#define CONTROL_ANSWER "answer " /* followed by "ID WORD", with the word yes, no, always or never */
#define CONTROL_STOP "stop"

struct control_address {
    struct sockaddr_un name;
    socklen_t length;
};

/* The control socket in the open directory `dirfd`, by a name that fits however long its path is. */
struct control_address control_address_in(int dirfd);

/* cli_session_find_live(), for a session whose directory, and so whose control socket, is known. */
MUST_USE int control_find_session(const char *name, struct session_entry *session);

/* Sends a request to the supervisor of the session in `directory`, and replaces `answer` with its answer.
 * A suspended supervisor wakes for the request alone, and has stopped again when this returns.
 * err->code is ECONNREFUSED when the session has ended, and ETIMEDOUT without a reply. */
MUST_USE int control_request(const char *directory, const char *request, struct buf *answer,
                             struct error *err);

/* Whether the session is suspended. If so, replaces `questions` with what CONTROL_LIST would give. */
bool control_read_suspended(const char *directory, struct buf *questions);

/* Whether this process runs inside a session. */
bool control_inside_session(void);

/* From inside a session: appends its latest denials, or those about `subject` unless that is NULL. */
MUST_USE int control_ask_why(const char *subject, struct buf *answer, struct error *err);

/* Whether the process is alive and has no tracer. A process that cannot be examined is not. */
bool process_is_untraced(int pid);
