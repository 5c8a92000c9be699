#include "policy/util/http_path.h"

#include "policy/util/url.h"

/* Some servers decode a path twice. One that is encoded more deeply than this is refused. */
#define DECODINGS_MAX 3

static bool is_dot_segment(struct span segment)
{
    return span_equal(segment, ".") || span_equal(segment, "..");
}

static void remove_dot_segments(struct span path, struct buf *out)
{
    size_t start = out->length;
    bool ends_in_slash = !path.length || path.data[path.length - 1] == '/';
    span_take(&path, path.length && path.data[0] == '/');
    while (path.length) {
        struct span segment = span_split(&path, '/');
        AUTO_BUF struct buf decoded = {0};
        url_decode(segment, &decoded);
        if (!is_dot_segment((struct span){decoded.data, decoded.length})) {
            buf_add_char(out, '/');
            buf_add(out, segment.data, segment.length);
            continue;
        }
        ends_in_slash |= !path.length;
        if (decoded.length == strlen("..") && out->length > start)
            buf_truncate(out, (char *)memrchr(out->data + start, '/', out->length - start) - out->data);
    }
    if (ends_in_slash)
        buf_add_char(out, '/');
}

static int decode_fully(struct span segment, struct buf *out, struct error *err)
{
    buf_add(out, segment.data, segment.length);
    for (int i = 0; i <= DECODINGS_MAX; i++) {
        AUTO_BUF struct buf encoded = *out;
        *out = (struct buf){0};
        url_decode((struct span){encoded.data, encoded.length}, out);
        if (out->length == encoded.length)
            return 0;
    }
    return error_set(err, 0, "the path is percent-encoded more than %d times", DECODINGS_MAX);
}

static int add_piece(struct span piece, struct buf *out, struct error *err)
{
    /* Java's servers drop ";parameters" before they look for dot segments. */
    struct span parameters = piece;
    if (is_dot_segment(span_split(&parameters, ';')))
        return error_set(err, 0, "the path hides a dot segment behind an escape or a parameter");
    for (const char *c = piece.data; c < piece.data + piece.length; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            return error_set(err, 0, "the path contains a control character");
        if (is_one_of(*c, "%?#"))
            buf_printf(out, "%%%02X", *c);
        else
            buf_add_char(out, *c);
    }
    return 0;
}

static int add_segment(struct span segment, struct buf *out, struct error *err)
{
    AUTO_BUF struct buf decoded = {0};
    if (decode_fully(segment, &decoded, err) < 0)
        return -1;
    for (size_t i = 0; i < decoded.length; i++)
        if (decoded.data[i] == '\\')
            decoded.data[i] = '/';
    const char *separator = "/";
    for (struct span rest = {decoded.data, decoded.length}; rest.length;) {
        struct span piece = span_split(&rest, '/');
        if (!piece.length)
            continue;
        buf_add_str(out, separator);
        separator = HTTP_INNER_SLASH;
        if (add_piece(piece, out, err) < 0)
            return -1;
    }
    return 0;
}

int http_path_normalise(struct span target, struct buf *sent, struct buf *judged, struct error *err)
{
    struct span path = span_split(&target, '?');
    if (memchr(path.data, '#', path.length))
        return error_set(err, 0, "the path contains a fragment");
    size_t sent_start = sent->length, judged_start = judged->length;
    remove_dot_segments(path, sent);
    for (struct span rest = {buf_str(sent) + sent_start, sent->length - sent_start}; rest.length;) {
        struct span segment = span_split(&rest, '/');
        if (segment.length && add_segment(segment, judged, err) < 0)
            return -1;
    }
    if (judged->length == judged_start)
        buf_add_char(judged, '/');
    return 0;
}
