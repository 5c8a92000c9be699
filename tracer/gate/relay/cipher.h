/* One end of a TLS connection, as a filter between bytes in memory. So one can run inside another, as it must
 * behind an https:// proxy. It speaks HTTP/1.1 only. */
#pragma once

#include "policy/util/address.h"
#include "policy/util/buf.h"
#include "policy/util/span.h"

struct cipher;

/* After openssl_load(). Servers are verified against `roots`, which are PEM. */
MUST_USE int cipher_set_up(struct span roots, struct error *err);

/* The end that poses as `site`, and the end that verifies it. A failure shows in cipher_failure(). */
MUST_USE struct cipher *cipher_accept(const struct endpoint *site);
MUST_USE struct cipher *cipher_connect(const struct endpoint *site);

/* Takes bytes from the peer, and appends the plain text in them. With none, it starts the handshake. */
void cipher_decrypt(struct cipher *cipher, struct span bytes, struct buf *plain);

/* These two need a finished handshake. */
void cipher_encrypt(struct cipher *cipher, struct span plain);
void cipher_say_goodbye(struct cipher *cipher);

/* Moves what any of the calls above left for the peer. */
void cipher_take_output(struct cipher *cipher, struct buf *out);

bool cipher_is_ready(const struct cipher *cipher);
bool cipher_heard_goodbye(const struct cipher *cipher);

/* Why it can go no further, or NULL. The text is static. */
const char *cipher_failure(const struct cipher *cipher);

void cipher_free(struct cipher *cipher);
