/* The hosts that an agent needs: its provider's, and those that its user configured instead. */
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

#include <ctype.h>
#include <fcntl.h>

#define SETTINGS_SIZE_LIMIT (1 << 20)

char *profile_home_file(const struct profile *profile, const char *relative)
{
    const char *rest;
    const struct relocation *moved = profile_relocation(profile, relative, &rest);
    if (moved)
        return xasprintf("%s%s", getenv(moved->variable), rest);
    const char *home = getenv("HOME");
    return xasprintf("%s/%s", home ? home : "", relative);
}

const struct relocation *profile_relocation(const struct profile *profile, const char *relative,
                                            const char **rest)
{
    for (size_t i = 0; i < profile->relocation_count; i++) {
        const struct relocation *relocation = &profile->relocations[i];
        const char *value = getenv(relocation->variable);
        if (value && *value == '/' && (*rest = path_below(relative, relocation->directory)))
            return relocation;
    }
    return NULL;
}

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

/* `KEY = "URL"` and `"KEY": "URL"` are all that is needed of TOML, JSON and JSON with comments. */
static void add_configured_hosts(const char *line, const char *key, struct strv *out)
{
    line += strspn(line, " \t");
    if (*line == '#' || text_after(line, "//"))
        return;
    for (const char *at = line; (at = strstr(at, key)); at++) {
        if (at > line && (isalnum((unsigned char)at[-1]) || at[-1] == '_'))
            continue;
        const char *after = at + strlen(key);
        after += strspn(after, "\"' \t");
        if (*after == '=' || *after == ':')
            add_url_host(after + 1 + strspn(after + 1, "\"' \t"), out);
    }
}

void profile_api_hosts(const struct profile *profile, struct strv *out)
{
    for (size_t i = 0; i < profile->api_hosts.count; i++)
        strv_add_unique(out, profile->api_hosts.items[i]);
    for (size_t i = 0; i < profile->url_variables.count; i++) {
        const char *url = getenv(profile->url_variables.items[i]);
        if (url)
            add_url_host(url, out);
    }
    for (size_t i = 0; i < profile->url_files.count; i++) {
        AUTO_FREE char *path = profile_home_file(profile, profile->url_files.items[i]);
        AUTO_BUF struct buf text = {0};
        if (file_read_at(AT_FDCWD, path, SETTINGS_SIZE_LIMIT, &text) < 0)
            continue;
        for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
            for (size_t k = 0; k < profile->url_keys.count; k++)
                add_configured_hosts(line, profile->url_keys.items[k], out);
    }
}
