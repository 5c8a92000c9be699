#include "tracer/gate/relay/passage.h"

void passage_begin(struct passage *passage, struct http_body body, const struct needles *needles,
                   bool rewrites)
{
    passage_end(passage);
    passage->body = body;
    passage->scrubber.needles = needles && needles->count ? needles : NULL;
    passage->rewrites = rewrites && passage->scrubber.needles;
    passage->chunked = body.state == BODY_CHUNK_START;
}

void passage_end(struct passage *passage)
{
    scrubber_free(&passage->scrubber);
    *passage = (struct passage){0};
}

/* A secret can straddle two chunks, so a scrubbed body is cut into chunks anew. Its trailers are dropped. */
static void send_content(const struct passage *passage, struct wire *to, const struct buf *content, bool last)
{
    if (!passage->chunked) {
        wire_send(to, content->data, content->length);
        return;
    }
    AUTO_BUF struct buf chunks = {0};
    if (content->length) {
        buf_printf(&chunks, "%zx\r\n", content->length);
        buf_add(&chunks, content->data, content->length);
        buf_add_str(&chunks, "\r\n");
    }
    buf_add_str(&chunks, last ? "0\r\n\r\n" : "");
    wire_send(to, chunks.data, chunks.length);
}

bool passage_move(struct passage *passage, struct wire *from, struct wire *to)
{
    struct span bytes;
    if (to->output.length || to->deaf || !http_body_open(&passage->body) || !wire_peek(from, &bytes))
        return false;
    AUTO_BUF struct buf clean = {0};
    struct span rest = bytes;
    while (rest.length && http_body_open(&passage->body)) {
        struct span content = http_body_take(&passage->body, &rest);
        if (content.length && passage->scrubber.needles)
            scrubber_feed(&passage->scrubber, content, &clean);
    }
    size_t used = bytes.length - rest.length;
    if (!passage->rewrites)
        wire_send(to, bytes.data, used);
    wire_used(from, bytes, used);
    if (passage->rewrites) {
        if (!http_body_open(&passage->body) || wire_exhausted(from))
            scrubber_release(&passage->scrubber, &clean);
        send_content(passage, to, &clean, passage->body.state == BODY_ENDED);
    }
    return true;
}

bool passage_keeps_back(const struct passage *passage)
{
    return passage->rewrites && scrubber_keeps_back(&passage->scrubber);
}

void passage_release(struct passage *passage, struct wire *to)
{
    AUTO_BUF struct buf kept = {0};
    scrubber_release(&passage->scrubber, &kept);
    send_content(passage, to, &kept, false);
}
