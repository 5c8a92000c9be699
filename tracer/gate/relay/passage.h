/* A body, or one direction of a tunnel, on its way from one wire to the other. */
#pragma once

#include "tracer/gate/proto/http.h"
#include "tracer/gate/proto/scrub.h"
#include "tracer/gate/relay/wire.h"

/* Zeroed, it has ended. */
struct passage {
    struct http_body body;
    struct scrubber scrubber; /* unused without needles */
    bool rewrites;            /* the scrubbed bytes are sent; otherwise the needles are only looked for */
    bool chunked;
};

/* Starts the next body. `needles` may be NULL. */
void passage_begin(struct passage *passage, struct http_body body, const struct needles *needles,
                   bool rewrites);
void passage_end(struct passage *passage);

/* Moves the next part, and tells whether it got anywhere. It reads only when `to` has no output waiting, so
 * a slow receiver slows the sender instead of filling memory. */
bool passage_move(struct passage *passage, struct wire *from, struct wire *to);

/* Whether bytes wait for what follows them; and sends them, when that has been long enough. */
bool passage_keeps_back(const struct passage *passage);
void passage_release(struct passage *passage, struct wire *to);
