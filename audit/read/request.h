/* Questions that several readers of a record ask about a request. */
#pragma once

#include "policy/policy.h"
#include "policy/util/text.h"

static inline bool request_only_reads(const struct request *request)
{
    return request->operation == OP_READ || request->operation == OP_LIST;
}

static inline bool request_reaches_out(const struct request *request)
{
    return request->operation == OP_CONNECT || request->operation == OP_SEND;
}

/* The hop to the session's own gate does not count: what is asked of the gate has its own event. */
static inline bool request_reaches_host(const struct request *request)
{
    return request->kind == KIND_NETWORK && request_reaches_out(request) &&
           !(request->second && text_equal(request->second, POLICY_GATE_HOST));
}

static inline bool request_touches_credential(const struct request *request, const struct policy *policy)
{
    const char *new_name = request_new_name(request);
    return request->kind == KIND_FILE && (policy_is_credential(policy, request->target) ||
                                          (new_name && policy_is_credential(policy, new_name)));
}

/* Appends a glob for an HTTP request's recorded path, with `*` for each part that was masked. */
void request_path_glob(const char *path, struct buf *out);
