/* What the gate does to a message's header fields on their way through. */
#pragma once

#include "tracer/gate/proto/http.h"
#include "tracer/gate/proto/scrub.h"

struct field_changes {
    const struct needles *stand_ins;
    uint64_t swapped;    /* the secrets to put in place of their stand-ins */
    bool uncompressed;   /* ask for a reply that can be scrubbed */
    bool only_websocket; /* drop any other Upgrade */
};

/* Appends a request's fields, without Host and those that were meant for a proxy. Returns whether the
 * request still asks for an upgrade. */
bool fields_add_request(const struct http_head *head, const struct field_changes *changes, struct buf *out);

/* Appends a response's whole head, without the fields that its Connection field names. */
void fields_add_response(struct span text, const struct http_head *head, struct buf *out);

/* Whether the request brings a key or a password, as far as its fields' names tell. */
bool fields_have_credentials(const struct http_head *head);

/* Whether a field asks the server to act on another method or path than the request line's. */
bool fields_override_request(const struct http_head *head);
