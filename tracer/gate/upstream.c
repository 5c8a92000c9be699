#include "tracer/gate/upstream.h"

#include "policy/util/text.h"
#include "policy/util/url.h"
#include "tracer/gate/proto/host_set.h"

#include <ctype.h>
#include <nettle/base64.h>

static void add_percent_decoded(struct buf *out, struct span text)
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

static void proxy_free(struct proxy *proxy)
{
    buf_free(&proxy->user);
    buf_free(&proxy->password);
}

int proxy_parse(const char *text, struct proxy *out, struct error *err)
{
    struct url url = url_split(span_trim(span_of(text)));
    struct proxy proxy = {.protocol = PROXY_HTTP};
    if (span_is(url.scheme, "socks5") || span_is(url.scheme, "socks5h"))
        proxy.protocol = PROXY_SOCKS;
    else if (url.scheme.length && !span_is(url.scheme, "http"))
        return error_set(err, 0, "an upstream proxy's URL must start with http://, socks5:// or socks5h://");
    if (url.rest.length > 1)
        return error_set(err, 0, "a proxy's URL has no path (in a password, write / ? # as %%2F %%3F %%23)");
    uint16_t port = url_scheme_port(url.scheme.length ? url.scheme : span_of("http"));
    if (endpoint_parse(url.authority.data, url.authority.length, port, &proxy.endpoint, err) < 0)
        return -1;

    add_percent_decoded(&proxy.user, span_split(&url.userinfo, ':'));
    add_percent_decoded(&proxy.password, url.userinfo);
    if (proxy.protocol == PROXY_SOCKS &&
        (proxy.user.length > UINT8_MAX || proxy.password.length > UINT8_MAX)) {
        proxy_free(&proxy);
        return error_set(err, 0, "a SOCKS5 user name or password has at most %d bytes", UINT8_MAX);
    }
    *out = proxy;
    return 0;
}

void proxy_add_token(const struct proxy *proxy, struct buf *out)
{
    AUTO_BUF struct buf pair = {0};
    buf_printf(&pair, "%s:%s", buf_str(&proxy->user), buf_str(&proxy->password));
    size_t length = BASE64_ENCODE_RAW_LENGTH(pair.length);
    base64_encode_raw(buf_reserve(out, length), pair.length, (const uint8_t *)pair.data);
    buf_truncate(out, out->length + length);
}

void proxy_add_authorization(const struct proxy *proxy, struct buf *out)
{
    if (!proxy->user.length && !proxy->password.length)
        return;
    buf_add_str(out, "Proxy-Authorization: Basic ");
    proxy_add_token(proxy, out);
    buf_add_str(out, "\r\n");
}

static bool bypasses(const char *list, const struct endpoint *to)
{
    for (size_t length; *(list += strspn(list, ", \t\n")); list += length) {
        length = strcspn(list, ", \t\n");
        struct span entry = {list, length};
        struct host_set destination;
        struct error ignored;
        if (span_is(entry, "*") ||
            (host_set_parse(entry, &destination, &ignored) == 0 && host_set_covers(&destination, to)))
            return true;
    }
    return false;
}

const struct proxy *upstream_choose(const struct upstream *upstream, const struct endpoint *to, bool plain)
{
    const struct proxy *proxy = plain ? &upstream->plain : &upstream->tunnels;
    if (proxy->protocol == PROXY_NONE || ip_is_loopback(&to->address) || host_is_localhost(to->host))
        return NULL;
    return upstream->bypass && bypasses(upstream->bypass, to) ? NULL : proxy;
}

void upstream_free(struct upstream *upstream)
{
    proxy_free(&upstream->tunnels);
    proxy_free(&upstream->plain);
    free(TAKE(upstream->bypass));
}
