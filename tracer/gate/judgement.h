/* Asks the policy about a connection's destinations, and writes its rows. */
#pragma once

#include "tracer/gate/connection.h"

/* A destination with its verdict. `event` points into the rest, so it is not to be copied. */
struct judgement {
    struct event event;
    struct endpoint endpoint;
    char target[ENDPOINT_SIZE];
};

/* `address` is where the name leads, or NULL while that is unknown. */
void judgement_make(const struct connection *connection, const struct endpoint *endpoint,
                    const struct ip_address *address, struct judgement *out);

bool judgement_refuses(const struct judgement *judgement);
bool judgement_asks(const struct judgement *judgement);

/* Whether the client may also address its server by `name`, in a TLS hello or a Host field. */
bool judgement_allows_alias(const struct connection *connection, const char *name, size_t length,
                            struct judgement *out);

/* Writes a row and gives its number. Returns -1 if it cannot be kept; the connection must then not be made.
 */
MUST_USE int judgement_record(const struct connection *connection, const struct judgement *judgement,
                              int64_t *seq, struct error *err);

/* These add to the way's row. A NULL reason is left out. */
void way_record_result(const struct connection *connection, int code, const char *reason);
void way_record_traffic(struct connection *connection);
