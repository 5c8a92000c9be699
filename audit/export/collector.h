/* The transport of OTLP/HTTP. libcurl is loaded here, on demand: linking it would slow every `run`. */
#pragma once

#include "audit/export/export.h"

struct collector;

MUST_USE int collector_open(const struct otlp_options *options, struct collector **out, struct error *err);
void collector_close(struct collector *collector); /* takes NULL */

static inline void collector_cleanup(struct collector **collector)
{
    collector_close(*collector);
}
#define AUTO_COLLECTOR CLEANUP(collector_cleanup)

/* Posts one JSON request, again and again while the specification allows it and time is left. */
MUST_USE int collector_post(struct collector *collector, const struct buf *request, struct buf *response,
                            struct error *err);
