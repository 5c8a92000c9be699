#include "policy/util/url.h"

#include "policy/util/cleanup.h"

#include <ctype.h>

static size_t length_before(struct span text, const char *stops)
{
    size_t length = 0;
    while (length < text.length && !is_one_of(text.data[length], stops))
        length++;
    return length;
}

static struct url split(struct span text, const char *authority_ends)
{
    struct url url = {.scheme = {text.data, 0}, .userinfo = {text.data, 0}};
    size_t colon = length_before(text, ":/?#@");
    if (text.length - colon >= 3 && memcmp(text.data + colon, "://", 3) == 0) {
        url.scheme = span_take(&text, colon);
        span_take(&text, 3);
    }
    url.authority = span_take(&text, length_before(text, authority_ends));
    url.rest = text;
    const char *at = memrchr(url.authority.data, '@', url.authority.length);
    if (at) {
        url.userinfo = span_take(&url.authority, at - url.authority.data);
        span_take(&url.authority, 1);
    }
    return url;
}

struct url url_split(struct span text)
{
    return split(text, "/?#");
}

struct url url_split_careless(struct span text)
{
    return split(text, "/");
}

bool url_is_web(const struct url *url)
{
    return span_equal(url->scheme, "http") || span_equal(url->scheme, "https");
}

uint16_t url_scheme_port(struct span scheme)
{
    static const struct {
        const char *scheme;
        uint16_t port;
    } known[] = {
        {"http", 80},       {"https", 443},   {"ws", 80},        {"wss", 443},
        {"ssh", 22},        {"git+ssh", 22},  {"git", 9418},     {"sftp", 22},
        {"git+https", 443}, {"socks5", 1080}, {"socks5h", 1080},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (span_is(scheme, known[i].scheme))
            return known[i].port;
    return 0;
}

void url_decode(struct span text, struct buf *out)
{
    while (text.length) {
        const char *c = span_take(&text, 1).data;
        if (*c == '%' && text.length >= 2 && isxdigit((unsigned char)c[1]) && isxdigit((unsigned char)c[2])) {
            buf_add_char(out, strtol((char[]){c[1], c[2], '\0'}, NULL, 16));
            span_take(&text, 2);
        } else {
            buf_add_char(out, *c);
        }
    }
}
