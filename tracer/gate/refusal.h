/* Tells a client why it gets no connection, in its own protocol. Each function returns what its stage should
 * return. */
#pragma once

#include "tracer/gate/judgement.h"

enum http_status {
    HTTP_SWITCHING_PROTOCOLS = 101,
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_PROXY_AUTHENTICATION_REQUIRED = 407,
    HTTP_REQUEST_TIMEOUT = 408,
    HTTP_HEAD_TOO_LARGE = 431,
    HTTP_NOT_IMPLEMENTED = 501,
    HTTP_BAD_GATEWAY = 502,
    HTTP_UNAVAILABLE = 503,
    HTTP_GATEWAY_TIMEOUT = 504,
};

/* The request itself is at fault, or the gate. */
enum next refuse_request(struct connection *connection, enum http_status status, const char *reason);

/* The policy says no. Names the host, the rule and the flag that would allow it. */
enum next refuse_destination(struct connection *connection, const struct judgement *judgement);

/* The destination is allowed but cannot be reached. Records the errno value `code` and the reason. */
enum next refuse_unreachable(struct connection *connection, int code, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Sends the output that waits, and closes when the client has had the chance to read it. */
enum next farewell_begin(struct connection *connection);
