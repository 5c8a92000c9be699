/* Tells a client why it gets no connection, in its own protocol. Each function returns what its stage should.
 */
#pragma once

#include "tracer/gate/relay/connection.h"

/* The request itself is at fault, or the gate. */
enum next refuse_request(struct connection *connection, enum http_status status, const char *reason);

/* Passes on the supervisor's MESSAGE_REFUSAL. */
enum next refuse_as_told(struct connection *connection, const struct message *refusal);

/* The destination is allowed but cannot be reached. Has the errno value `code` and the reason recorded. */
enum next refuse_unreachable(struct connection *connection, int code, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Sends the output that waits, and closes when the client has had the chance to read it. */
enum next farewell_begin(struct connection *connection);
