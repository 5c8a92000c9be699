/* The hosts that an agent needs: its provider's, and those that its user configured instead. */
#include "policy/profile.h"
#include "policy/profile/settings.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

#include <ctype.h>

/* Only plain hosts are taken, so that a setting cannot smuggle in a wildcard. */
static void add_url_host(const char *text, struct strv *out)
{
    struct url url = url_split((struct span){text, strcspn(text, "\"' \t\r\n")});
    if (!url_is_web(&url))
        return;
    AUTO_FREE char *host = xstrndup(url.authority.data, url.authority.length);
    for (const char *c = host; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr(".-_:[]", *c))
            return;
    if (!*host || *host == ':' || *host == '.')
        return;
    const char *colon = strrchr(host, ':');
    bool has_port = colon && !strchr(colon, ']');
    AUTO_FREE char *entry = has_port ? xstrdup(host) : xasprintf("%s:%u", host, url_scheme_port(url.scheme));
    strv_add_unique(out, entry);
}

static void add_configured(const struct profile *profile, struct strv *out)
{
    for (size_t i = 0; i < profile->url_variables.count; i++) {
        const char *url = getenv(profile->url_variables.items[i]);
        if (url)
            add_url_host(url, out);
    }
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv urls = {0};
    agent_settings_read(profile, &profile->url_files, &text);
    for (size_t i = 0; i < profile->url_keys.count; i++)
        agent_settings_values(buf_str(&text), profile->url_keys.items[i], &urls);
    for (size_t i = 0; i < urls.count; i++)
        add_url_host(urls.items[i], out);
}

void profile_api_hosts(const struct profile *profile, struct strv *out)
{
    for (size_t i = 0; i < profile->api_hosts.count; i++)
        strv_add_unique(out, profile->api_hosts.items[i]);
    add_configured(profile, out);
}

void profile_key_hosts(const struct profile *profile, const char *variable, struct strv *out)
{
    AUTO_FREE char *start = xasprintf("%s=", variable);
    size_t before = out->count;
    for (size_t i = 0; i < profile->provider_key_hosts.count; i++)
        if (text_after(profile->provider_key_hosts.items[i], start))
            strv_add_unique(out, text_after(profile->provider_key_hosts.items[i], start));
    bool has_provider = out->count > before;
    for (size_t i = 0; !has_provider && i < profile->key_hosts.count; i++)
        strv_add_unique(out, profile->key_hosts.items[i]);
    add_configured(profile, out);
}
