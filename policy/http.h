/* What a policy's http_rules say besides verdicts: which traffic the gate must read. */
#pragma once

#include "policy/util/address.h"
#include "policy/util/strv.h"

struct policy;

/* The rule name of a KIND_HTTP request with OP_SEND: a secret's stand-in went where it has no use. */
#define POLICY_STAND_IN "stand-in"

/* The rule name of a request that no entry of its host matches. */
#define POLICY_DEFAULT_HTTP "default-http"

/* The rule name of a datagram to a port that http_rules cover. */
#define POLICY_HTTP3 "http3"

bool policy_has_http_rules(const struct policy *policy);

/* Whether some entry names this host and port, for any program and at any time. */
bool policy_http_names(const struct policy *policy, const struct endpoint *endpoint);

/* Whether an entry lists this port, or lists none and the port is 80 or 443. */
bool policy_http_covers_port(const struct policy *policy, uint16_t port);

/* Appends the entries' domain globs, with braces and variables expanded. */
void policy_http_list_domains(const struct policy *policy, struct strv *out);

/* Splits the target of a KIND_HTTP request. Returns its path, which is "" for a stand-in's row; or NULL when
 * the target names no host, as when masking took the name. */
const char *http_target_split(const char *target, struct endpoint *out);
