/* The parts of a URL. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/span.h"

#include <stdint.h>

/* Spans into the text; a part that is missing is empty. */
struct url {
    struct span scheme;
    struct span userinfo;
    struct span authority; /* "HOST[:PORT]", for endpoint_parse() */
    struct span rest;      /* path, query and fragment */
};

/* Splits "[SCHEME://][USERINFO@]AUTHORITY[REST]". It checks nothing. */
struct url url_split(struct span text);

/* The same for a URL whose password may contain '?' or '#' unescaped: only '/' ends the authority. */
struct url url_split_careless(struct span text);

/* Whether the scheme is http or https, in lower case. */
bool url_is_web(const struct url *url);

/* The port of a well-known scheme, or 0. */
uint16_t url_scheme_port(struct span scheme);

/* Appends `text` with each %XX turned into its byte. Any other '%' stays. */
void url_decode(struct span text, struct buf *out);
