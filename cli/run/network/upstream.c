#include "cli/run/network/upstream.h"

#include "cli/options/arguments.h"
#include "cli/run/network/variables.h"
#include "cli/run/shown.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

/* In the order in which they are tried. */
static const char *const tunnel_variables[] = {"HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy", NULL};
static const char *const plain_variables[] = {"http_proxy", "HTTP_PROXY", "HTTPS_PROXY", "https_proxy",
                                              "ALL_PROXY",  "all_proxy",  NULL};

static void keep_secret(struct run *run, const char *url, const struct proxy *proxy)
{
    struct span userinfo = proxy_split(url).userinfo;
    if (!userinfo.length)
        return;
    AUTO_BUF struct buf token = {0};
    proxy_add_token(proxy, &token);
    strv_add_unique(&run->secrets, token.data);
    strv_add_unique(&run->secrets, buf_str(proxy->password.length ? &proxy->password : &proxy->user));
    strv_add_owned(&run->secrets, xstrndup(userinfo.data, userinfo.length));
    /* With its '@', so that a short user name matches nothing else. */
    shown_blank_in_command_line((struct span){userinfo.data, userinfo.length + 1}, userinfo.length);
}

static int take_from_variables(struct run *run, const char *const *names, struct proxy *out,
                               struct error *err)
{
    for (; *names; names++) {
        const char *url = getenv(*names);
        if (!url || !*url || network_is_former_gate(url))
            continue;
        if (proxy_parse(url, out, err) < 0) {
            error_add_context(err, "cannot chain to the proxy in %s (--proxy none ignores it)", *names);
            return EXIT_BAD_POLICY;
        }
        keep_secret(run, url, out);
        break;
    }
    return 0;
}

static int take_from_option(struct run *run, const char *url, struct upstream *out, struct error *err)
{
    if (!*url || text_equal(url, "none"))
        return 0;
    if (proxy_parse(url, &out->tunnels, err) < 0 || proxy_parse(url, &out->plain, err) < 0) {
        const char *origin = arguments_setting(run->arguments, "proxy")->origin;
        error_add_context(err, "%s", origin ? origin : "--proxy");
        return origin ? EXIT_BAD_POLICY : EXIT_USAGE;
    }
    keep_secret(run, url, &out->tunnels);
    return 0;
}

int network_upstream_find(struct run *run, struct upstream *out, struct error *err)
{
    const char *upper = getenv("NO_PROXY"), *lower = getenv("no_proxy");
    out->bypass = xasprintf("%s,%s", upper ? upper : "", lower ? lower : "");

    const char *url = arguments_value(run->arguments, "proxy");
    if (url)
        return take_from_option(run, url, out, err);
    int status = take_from_variables(run, tunnel_variables, &out->tunnels, err);
    return status != 0 ? status : take_from_variables(run, plain_variables, &out->plain, err);
}
