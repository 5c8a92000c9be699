/* Finds the server name in the first bytes of a TLS connection. Nothing is decrypted. */
#pragma once

#include "policy/util/address.h"
#include "tracer/gate/proto/parse.h"

/* The most that a ClientHello may take up on the wire. */
#define TLS_HELLO_MAX 65536

/* Whether a stream, of which tls_server_name() has seen enough, is TLS. */
bool tls_starts(struct span stream);

/* With PARSE_DONE, `name` is the normalised server name, or "" when there is none or the stream is not
 * TLS. A hello may be split over any number of records. */
enum parse_result tls_server_name(struct span stream, char name[HOST_SIZE]);
