/* HTTP/1 heads and body framing. The parser is strict about where a message ends: if the next hop saw
 * another end, a request could hide in a body and pass unjudged. */
#pragma once

#include "policy/util/error.h"
#include "tracer/gate/proto/parse.h"

#include <stdint.h>

#define HTTP_HEAD_MAX 65536

enum body_state {
    BODY_ENDED,
    BODY_INVALID,
    BODY_UNTIL_CLOSE,
    BODY_COUNTED,
    BODY_CHUNK_START,
    BODY_CHUNK_SIZE,
    BODY_CHUNK_EXTENSION,
    BODY_CHUNK_SIZE_LF,
    BODY_CHUNK_DATA,
    BODY_CHUNK_CR,
    BODY_CHUNK_LF,
    BODY_TRAILER_START,
    BODY_TRAILER,
    BODY_TRAILER_LF,
    BODY_LAST_LF,
};

struct http_body {
    enum body_state state;
    uint64_t remaining;
};

/* Its spans point into the parsed text. */
struct http_head {
    size_t length; /* up to and with the empty line */
    struct span method;
    struct span target;
    int status;
    int minor_version;
    struct span fields; /* for http_next_field() */
    struct span host;
    bool persistent; /* the sender will take another message on this connection */
    bool upgrade;
    bool encoded;          /* the body is compressed, or has some other coding besides chunked */
    struct http_body body; /* a response to HEAD has none, whatever this says */
};

/* These fill *err for PARSE_INVALID and PARSE_TOO_LONG. The message quotes nothing from the text. */
enum parse_result http_parse_request(struct span text, struct http_head *head, struct error *err);
enum parse_result http_parse_response(struct span text, struct http_head *head, struct error *err);

/* Takes the next field from a copy of a head's `fields`. False at the end. */
bool http_next_field(struct span *fields, struct span *name, struct span *value);

/* Advances over the next bytes of the stream, and returns how many of them belong to the body. That is
 * all of them unless the state becomes BODY_ENDED or BODY_INVALID. */
size_t http_body_scan(struct http_body *body, struct span bytes);

/* The same one piece at a time: takes from `bytes` either a run of the content, which it returns, or one byte
 * of framing. The body must be open, and `bytes` not empty. */
struct span http_body_take(struct http_body *body, struct span *bytes);

/* Whether a list such as "keep-alive, Upgrade" has this word. */
bool http_list_has(struct span list, struct span word);

static inline bool http_body_open(const struct http_body *body)
{
    return body->state != BODY_ENDED && body->state != BODY_INVALID;
}
