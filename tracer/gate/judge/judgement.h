/* Asks the policy in force about a client's destinations and requests, and writes its rows. */
#pragma once

#include "tracer/gate/judge/client.h"

/* A request with its verdict. `event` points into the rest, so it is not to be copied. */
struct judgement {
    struct event event;
    struct endpoint endpoint;
    char target[ENDPOINT_SIZE];
};

/* Of a connection. `address` is where the name leads, or NULL while that is unknown. */
void judgement_make(const struct client *client, const struct endpoint *endpoint,
                    const struct ip_address *address, struct judgement *out);

/* Of any request by this client. Its texts must last as long as the judgement. */
void judgement_decide(const struct client *client, struct request request, struct judgement *out);

/* Of the client's last HTTP request. */
void judgement_of_exchange(const struct client *client, enum refusal refusal, struct judgement *out);

bool judgement_refuses(const struct judgement *judgement);
bool judgement_asks(const struct judgement *judgement);

/* Whether the client may also address its server by this name, in a TLS hello or a Host field. */
bool judgement_allows_alias(const struct client *client, const struct endpoint *alias, struct judgement *out);

/* Writes a row, with `reason` as its note unless that is NULL, and gives its number. Returns -1 if it cannot
 * be kept; what it is about must then not happen. */
MUST_USE int judgement_record(const struct client *client, const struct judgement *judgement,
                              const char *reason, int64_t *seq, struct error *err);

/* Records that the client gets no service, because the relay does not run. */
void judgement_record_failure(const struct client *client);

/* Appends why the judgement, which refuses or was not approved, stops the client. */
void judgement_explain(const struct client *client, const struct judgement *judgement, struct buf *out);

/* Adds to the way's row. A NULL reason is left out. */
void way_record_result(const struct client *client, int code, const char *reason);

/* Whether one of the session's own processes listens there. */
bool gate_reaches_session(const struct gate *gate, const struct ip_address *address, uint16_t port);
