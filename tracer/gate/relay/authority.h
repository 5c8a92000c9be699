/* The session's CA. Its key is made here, and is never written anywhere. */
#pragma once

#include "policy/util/address.h"
#include "policy/util/strv.h"
#include "tracer/gate/relay/openssl.h"

/* Makes a CA whose name constraints permit only what `names` cover, and appends its certificate as PEM.
 * Each name is an address or a domain glob. */
MUST_USE int authority_make(const struct strv *names, struct buf *certificate, struct error *err);

/* Gives the connection a key, and a certificate for the site. */
bool authority_certify(SSL *ssl, const struct endpoint *site);
