#include "tracer/gate/proto/fields.h"

#include "policy/util/base64.h"

#define BASIC "Basic "

static bool is_among(struct span name, const char *list)
{
    return http_list_has(span_of(list), name);
}

/* Joins the lists of all Connection fields. */
static void list_connection_options(const struct http_head *head, struct buf *out)
{
    struct span fields = head->fields, name, value;
    while (http_next_field(&fields, &name, &value)) {
        if (!span_is(name, "connection"))
            continue;
        buf_add(out, value.data, value.length);
        buf_add_char(out, ',');
    }
}

/* A field that Connection names is for one hop (RFC 9110, 7.6.1). But without those that say where a message
 * ends, the next hop would find another end than the gate did. */
static bool is_for_one_hop(struct span name, const struct buf *options)
{
    return http_list_has((struct span){buf_str(options), options->length}, name) &&
           !is_among(name, "content-length,transfer-encoding,upgrade,connection");
}

static void add_field(struct buf *out, struct span name, struct span value)
{
    buf_add(out, name.data, name.length);
    buf_add_str(out, ": ");
    buf_add(out, value.data, value.length);
    buf_add_str(out, "\r\n");
}

/* Keeps the options that the gate passes on. */
static void add_connection(struct buf *out, struct span name, struct span list, bool upgrade)
{
    AUTO_BUF struct buf kept = {0};
    while (list.length) {
        struct span option = span_trim(span_split(&list, ','));
        if (is_among(option, upgrade ? "close,keep-alive,upgrade" : "close,keep-alive"))
            buf_printf(&kept, "%s%.*s", kept.length ? ", " : "", (int)option.length, option.data);
    }
    if (kept.length)
        add_field(out, name, span_of(kept.data));
}

static void add_swapped(struct buf *out, struct span name, struct span value,
                        const struct field_changes *changes)
{
    AUTO_BUF struct buf swapped = {0}, pair = {0};
    struct span token = value;
    if (value.length > strlen(BASIC) && span_is(span_take(&token, strlen(BASIC)), BASIC) &&
        base64_add_decoded(&pair, token) &&
        (needles_find(changes->stand_ins, (struct span){pair.data, pair.length}) & changes->swapped)) {
        needles_replace(changes->stand_ins, changes->swapped, pair.data, pair.length);
        buf_add_str(&swapped, BASIC);
        base64_add(&swapped, (struct span){pair.data, pair.length});
    } else {
        buf_add(&swapped, value.data, value.length);
        needles_replace(changes->stand_ins, changes->swapped, swapped.data, swapped.length);
    }
    add_field(out, name, (struct span){swapped.data, swapped.length});
}

/* After an upgrade to HTTP/2, further requests would pass unread. A server may always ignore the offer. */
static bool may_upgrade(const struct http_head *head, const struct field_changes *changes)
{
    struct span fields = head->fields, name, value;
    while (http_next_field(&fields, &name, &value))
        if (span_is(name, "upgrade") &&
            (changes->only_websocket ? !span_is(value, "websocket") : http_list_has(value, span_of("h2c"))))
            return false;
    return head->upgrade;
}

bool fields_add_request(const struct http_head *head, const struct field_changes *changes, struct buf *out)
{
    AUTO_BUF struct buf options = {0};
    list_connection_options(head, &options);
    bool upgrade = may_upgrade(head, changes);
    struct span fields = head->fields, name, value;
    while (http_next_field(&fields, &name, &value)) {
        if (is_among(name, "host,proxy-connection,proxy-authorization") || is_for_one_hop(name, &options) ||
            (!upgrade && span_is(name, "upgrade")) ||
            (changes->uncompressed && is_among(name, "accept-encoding,te,sec-websocket-extensions")))
            continue;
        if (span_is(name, "connection"))
            add_connection(out, name, value, upgrade);
        else if (changes->swapped)
            add_swapped(out, name, value, changes);
        else
            add_field(out, name, value);
    }
    if (changes->uncompressed)
        buf_add_str(out, "Accept-Encoding: identity\r\n");
    return upgrade;
}

void fields_add_response(struct span text, const struct http_head *head, struct buf *out)
{
    AUTO_BUF struct buf options = {0};
    list_connection_options(head, &options);
    buf_add(out, text.data, head->fields.data - text.data);
    struct span fields = head->fields, name, value;
    const char *line = fields.data;
    for (; http_next_field(&fields, &name, &value); line = fields.data) {
        if (span_is(name, "connection"))
            add_connection(out, name, value, true);
        else if (!is_for_one_hop(name, &options))
            buf_add(out, line, fields.data - line);
    }
    buf_add_str(out, "\r\n");
}

static bool ends_in(struct span name, const char *suffix)
{
    size_t length = strlen(suffix);
    return name.length >= length && span_is((struct span){name.data + name.length - length, length}, suffix);
}

bool fields_have_credentials(const struct http_head *head)
{
    struct span fields = head->fields, name, value;
    while (http_next_field(&fields, &name, &value))
        if (span_is(name, "authorization") || ends_in(name, "api-key") || ends_in(name, "-token"))
            return true;
    return false;
}

bool fields_override_request(const struct http_head *head)
{
    struct span fields = head->fields, name, value;
    while (http_next_field(&fields, &name, &value))
        if (is_among(name,
                     "x-http-method-override,x-http-method,x-method-override,x-original-url,x-rewrite-url"))
            return true;
    return false;
}
