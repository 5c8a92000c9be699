#include "tracer/gate/upstream.h"

#include "policy/util/alloc.h"
#include "policy/util/base64.h"
#include "policy/util/text.h"
#include "policy/util/url.h"
#include "tracer/gate/proto/host_set.h"

/* Desktops write socks:// for SOCKS5. Every kind is given names to resolve. */
static const struct scheme {
    const char *name;
    enum proxy_protocol protocol;
    uint16_t port;
} schemes[] = {
    {"", PROXY_HTTP, 80},           {"http", PROXY_HTTP, 80},        {"https", PROXY_HTTP, 443},
    {"socks", PROXY_SOCKS, 1080},   {"socks5", PROXY_SOCKS, 1080},   {"socks5h", PROXY_SOCKS, 1080},
    {"socks4", PROXY_SOCKS4, 1080}, {"socks4a", PROXY_SOCKS4, 1080},
};

static void proxy_free(struct proxy *proxy)
{
    buf_free(&proxy->user);
    buf_free(&proxy->password);
    free(TAKE(proxy->url));
}

struct url proxy_split(const char *text)
{
    /* `docker run --env-file` and Windows' line ends leave these around a value. */
    const char *wrapping = " \t\r\n\"'";
    struct span span = span_of(text + strspn(text, wrapping));
    while (span.length && is_one_of(span.data[span.length - 1], wrapping))
        span.length--;
    return url_split_careless(span);
}

int proxy_parse(const char *text, struct proxy *out, struct error *err)
{
    struct url url = proxy_split(text);
    const struct scheme *scheme = schemes;
    while (!span_is(url.scheme, scheme->name))
        if (++scheme == schemes + COUNT_OF(schemes))
            return error_set(
                err, 0, "an upstream proxy's URL must start with http://, https://, socks5:// or socks4://");
    if (memchr(url.rest.data, '@', url.rest.length))
        return error_set(err, 0, "in a proxy's password, write / as %%2F");
    struct proxy proxy = {.protocol = scheme->protocol, .secure = span_is(url.scheme, "https")};
    if (endpoint_parse(url.authority.data, url.authority.length, scheme->port, &proxy.endpoint, err) < 0)
        return -1;

    url_decode(span_split(&url.userinfo, ':'), &proxy.user);
    url_decode(url.userinfo, &proxy.password);
    if (proxy.protocol == PROXY_SOCKS &&
        (proxy.user.length > UINT8_MAX || proxy.password.length > UINT8_MAX)) {
        proxy_free(&proxy);
        return error_set(err, 0, "a SOCKS5 user name or password has at most %d bytes", UINT8_MAX);
    }
    proxy.url = xstrdup(text);
    *out = proxy;
    return 0;
}

void proxy_add_token(const struct proxy *proxy, struct buf *out)
{
    AUTO_BUF struct buf pair = {0};
    buf_printf(&pair, "%s:%s", buf_str(&proxy->user), buf_str(&proxy->password));
    base64_add(out, (struct span){pair.data, pair.length});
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
