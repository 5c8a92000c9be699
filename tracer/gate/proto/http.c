#include "tracer/gate/proto/http.h"

#include <ctype.h>

#define CONTENT_LENGTH_DIGITS_MAX 18

/* What the fields say about the message's end and the connection's. */
struct framing {
    bool has_length;
    uint64_t length;
    unsigned codings;
    bool chunked; /* the last coding is */
    bool close;
    bool keep_alive;
};

static bool all_token(struct span text)
{
    for (size_t i = 0; i < text.length; i++)
        if (!isalnum((unsigned char)text.data[i]) && !is_one_of(text.data[i], "!#$%&'*+-.^_`|~"))
            return false;
    return true;
}

static bool has_control(struct span text)
{
    for (size_t i = 0; i < text.length; i++)
        if (((unsigned char)text.data[i] < ' ' && text.data[i] != '\t') || text.data[i] == 0x7f)
            return true;
    return false;
}

static bool parse_decimal(struct span text, uint64_t *out)
{
    *out = 0;
    if (!text.length || text.length > CONTENT_LENGTH_DIGITS_MAX)
        return false;
    for (size_t i = 0; i < text.length; i++) {
        if (!isdigit((unsigned char)text.data[i]))
            return false;
        *out = *out * 10 + (text.data[i] - '0');
    }
    return true;
}

/* Takes one whole line, ended by CRLF or LF, and gives it without that ending. */
static bool next_line(struct span *text, struct span *line)
{
    if (!text->length || !memchr(text->data, '\n', text->length))
        return false;
    *line = span_split(text, '\n');
    if (line->length && line->data[line->length - 1] == '\r')
        line->length--;
    return true;
}

bool http_next_field(struct span *fields, struct span *name, struct span *value)
{
    struct span line;
    if (!next_line(fields, &line) || !line.length)
        return false;
    *name = span_split(&line, ':');
    *value = span_trim(line);
    return true;
}

static bool parse_version(struct span text, struct http_head *head)
{
    head->minor_version = span_is(text, "HTTP/1.1");
    return head->minor_version || span_is(text, "HTTP/1.0");
}

static int parse_request_line(struct span line, struct http_head *head, struct error *err)
{
    if (has_control(line) || memchr(line.data, '\t', line.length))
        return error_set(err, 0, "the request line holds a control character");
    head->method = span_split(&line, ' ');
    head->target = span_split(&line, ' ');
    if (!head->method.length || !all_token(head->method) || !head->target.length ||
        !parse_version(line, head))
        return error_set(err, 0, "the request line is not METHOD TARGET HTTP/1.x");
    return 0;
}

static int parse_status_line(struct span line, struct http_head *head, struct error *err)
{
    uint64_t status;
    if (!parse_version(span_split(&line, ' '), head) || !parse_decimal(span_split(&line, ' '), &status) ||
        status < 100 || status > 999)
        return error_set(err, 0, "the status line is not HTTP/1.x CODE REASON");
    head->status = status;
    return 0;
}

static int read_content_length(struct span value, struct framing *framing, struct error *err)
{
    uint64_t length;
    if (!parse_decimal(value, &length) || (framing->has_length && framing->length != length))
        return error_set(err, 0, "Content-Length is not one decimal number");
    framing->has_length = true;
    framing->length = length;
    return 0;
}

static int read_field(struct span line, struct http_head *head, struct framing *framing, struct error *err)
{
    bool has_colon = memchr(line.data, ':', line.length);
    struct span name = span_split(&line, ':'), value = span_trim(line);
    /* A response is passed on as it came, and clients put up with odd fields in it. */
    if (!head->status && (!has_colon || !name.length || !all_token(name) || has_control(value)))
        return error_set(err, 0, "a header field is malformed");

    if (span_is(name, "content-length"))
        return read_content_length(value, framing, err);
    if (span_is(name, "transfer-encoding")) {
        do {
            framing->codings++;
            framing->chunked = span_is(span_trim(span_split(&value, ',')), "chunked");
            head->encoded |= !framing->chunked;
        } while (value.length);
    } else if (span_is(name, "connection") || span_is(name, "proxy-connection")) {
        while (value.length) {
            struct span option = span_trim(span_split(&value, ','));
            framing->close |= span_is(option, "close");
            framing->keep_alive |= span_is(option, "keep-alive") && span_is(name, "connection");
        }
    } else if (span_is(name, "content-encoding")) {
        head->encoded |= value.length && !span_is(value, "identity");
    } else if (span_is(name, "upgrade")) {
        head->upgrade = true;
    } else if (span_is(name, "host") && !head->status) {
        if (head->host.data)
            return error_set(err, 0, "the request has two Host fields");
        head->host = value;
    }
    return 0;
}

static int settle_framing(struct http_head *head, const struct framing *framing, struct error *err)
{
    if (!head->status && framing->codings) {
        if (framing->has_length)
            return error_set(err, 0, "the request has both Content-Length and Transfer-Encoding");
        if (framing->codings > 1 || !framing->chunked || !head->minor_version)
            return error_set(err, 0, "the only Transfer-Encoding accepted is HTTP/1.1's chunked");
    }
    if (head->status && (head->status < 200 || head->status == 204 || head->status == 304))
        head->body.state = BODY_ENDED;
    else if (framing->codings)
        head->body.state = framing->chunked ? BODY_CHUNK_START : BODY_UNTIL_CLOSE;
    else if (framing->has_length)
        head->body = (struct http_body){framing->length ? BODY_COUNTED : BODY_ENDED, framing->length};
    else
        head->body.state = head->status ? BODY_UNTIL_CLOSE : BODY_ENDED;
    head->persistent = !framing->close && (head->minor_version || framing->keep_alive);
    return 0;
}

static enum parse_result unfinished(struct span text, struct error *err)
{
    if (text.length < HTTP_HEAD_MAX)
        return PARSE_PARTIAL;
    error_fill(err, 0, "the head is longer than %d bytes", HTTP_HEAD_MAX);
    return PARSE_TOO_LONG;
}

/* Parses `rest`, the part of `text` after the first line. */
static enum parse_result parse_fields(struct span text, struct span rest, struct http_head *head,
                                      struct error *err)
{
    struct framing framing = {0};
    struct span line;
    head->fields = rest;
    while (next_line(&rest, &line)) {
        if (!line.length) {
            head->length = rest.data - text.data;
            head->fields.length -= rest.length;
            return settle_framing(head, &framing, err) < 0 ? PARSE_INVALID : PARSE_DONE;
        }
        if (read_field(line, head, &framing, err) < 0)
            return PARSE_INVALID;
    }
    return unfinished(text, err);
}

static struct span within_limit(struct span text)
{
    return text.length > HTTP_HEAD_MAX ? span_take(&text, HTTP_HEAD_MAX) : text;
}

enum parse_result http_parse_request(struct span text, struct http_head *head, struct error *err)
{
    *head = (struct http_head){0};
    struct span rest = within_limit(text), line;
    /* Some clients send an empty line after a body. */
    while (rest.length && (rest.data[0] == '\r' || rest.data[0] == '\n'))
        span_take(&rest, 1);
    if (next_line(&rest, &line))
        return parse_request_line(line, head, err) < 0 ? PARSE_INVALID : parse_fields(text, rest, head, err);
    /* Another protocol may never send a line's end. */
    if (rest.length && !all_token(span_take(&rest, 1))) {
        error_fill(err, 0, "this is neither HTTP nor SOCKS5");
        return PARSE_INVALID;
    }
    return unfinished(text, err);
}

enum parse_result http_parse_response(struct span text, struct http_head *head, struct error *err)
{
    *head = (struct http_head){0};
    struct span rest = within_limit(text), line;
    if (!next_line(&rest, &line))
        return unfinished(text, err);
    return parse_status_line(line, head, err) < 0 ? PARSE_INVALID : parse_fields(text, rest, head, err);
}

static enum body_state read_size_byte(struct http_body *body, unsigned char c)
{
    if (isxdigit(c) && body->remaining >> 56 == 0) {
        body->remaining = body->remaining * 16 + (isdigit(c) ? c - '0' : tolower(c) - 'a' + 10);
        return BODY_CHUNK_SIZE;
    }
    if (body->state == BODY_CHUNK_START)
        return BODY_INVALID;
    if (c == '\r')
        return BODY_CHUNK_SIZE_LF;
    return c == ';' || c == ' ' || c == '\t' ? BODY_CHUNK_EXTENSION : BODY_INVALID;
}

/* The state after one byte of chunk framing. Only CRLF ends a line here. */
static enum body_state read_framing_byte(struct http_body *body, unsigned char c)
{
    switch (body->state) {
    case BODY_CHUNK_START:
    case BODY_CHUNK_SIZE:
        return read_size_byte(body, c);
    case BODY_CHUNK_EXTENSION:
        return c == '\r' ? BODY_CHUNK_SIZE_LF : c == '\n' ? BODY_INVALID : BODY_CHUNK_EXTENSION;
    case BODY_CHUNK_SIZE_LF:
        return c != '\n' ? BODY_INVALID : body->remaining ? BODY_CHUNK_DATA : BODY_TRAILER_START;
    case BODY_CHUNK_CR:
        return c == '\r' ? BODY_CHUNK_LF : BODY_INVALID;
    case BODY_CHUNK_LF:
        return c == '\n' ? BODY_CHUNK_START : BODY_INVALID;
    case BODY_TRAILER_START:
        return c == '\r' ? BODY_LAST_LF : c == '\n' ? BODY_INVALID : BODY_TRAILER;
    case BODY_TRAILER:
        return c == '\r' ? BODY_TRAILER_LF : c == '\n' ? BODY_INVALID : BODY_TRAILER;
    case BODY_TRAILER_LF:
        return c == '\n' ? BODY_TRAILER_START : BODY_INVALID;
    case BODY_LAST_LF:
        return c == '\n' ? BODY_ENDED : BODY_INVALID;
    default:
        return BODY_INVALID;
    }
}

struct span http_body_take(struct http_body *body, struct span *bytes)
{
    if (body->state == BODY_UNTIL_CLOSE)
        return span_take(bytes, bytes->length);
    if (body->state != BODY_COUNTED && body->state != BODY_CHUNK_DATA) {
        body->state = read_framing_byte(body, bytes->data[0]);
        span_take(bytes, body->state != BODY_INVALID);
        return (struct span){bytes->data, 0};
    }
    struct span content = span_take(bytes, bytes->length < body->remaining ? bytes->length : body->remaining);
    body->remaining -= content.length;
    if (!body->remaining)
        body->state = body->state == BODY_COUNTED ? BODY_ENDED : BODY_CHUNK_CR;
    return content;
}

size_t http_body_scan(struct http_body *body, struct span bytes)
{
    size_t offered = bytes.length;
    while (bytes.length && http_body_open(body))
        http_body_take(body, &bytes);
    return offered - bytes.length;
}

bool http_list_has(struct span list, struct span word)
{
    while (list.length) {
        struct span item = span_trim(span_split(&list, ','));
        if (item.length == word.length && strncasecmp(item.data, word.data, word.length) == 0)
            return true;
    }
    return false;
}
