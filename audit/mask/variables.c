#include "audit/mask/variables.h"

#include "audit/mask/mask.h"
#include "policy/glob.h"
#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

#include <ctype.h>
#include <sys/random.h>

/* These globs are tried on the name in capitals, between underscores: "_DB_PASSWORD_". */

/* CLAUDE_CODE_SKIP_BEDROCK_AUTH and TOKEN_TTL_MS say how to treat a secret. The others are public. */
#define SETTING_NAMES                                                                                       \
    "{*_{SKIP,USE,DISABLE,ENABLE,REQUIRE}_*AUTH_,*_{TTL,MS,SECONDS,MINUTES,TIMEOUT,EXPIRY,LIFETIME,LENGTH," \
    "ENABLED,DISABLED,REQUIRED,ALGORITHM,HEADER_NAME,ENDPOINT,ISSUER,AUDIENCE,BACKEND}_,*_PUBLISHABLE_*,"   \
    "_{NEXT,NUXT,EXPO}_PUBLIC_*,_GPG_KEY_,_STARSHIP_SESSION_KEY_}"

#define SWITCH_VALUES "_{,0,1,TRUE,FALSE,YES,NO,ON,OFF,NONE}_"

#define PASSWORD_NAMES "*{PASSWORD,PASSWD,_PASS,_PWD,REQUIREPASS}_*"

#define LOCK_NAMES                                                                              \
    "{*_{SERVER,SERVICE_,ADMIN,WEBHOOK,DASHBOARD,WEBUI,BASIC_AUTH,HTTP_AUTH}_*{PASS,TOKEN,KEY," \
    "SECRET}*,*_{BASIC,HTTP}_AUTH_,_{JUPYTER,VLLM,LLAMA,MEILI,LITELLM,CHROMA}_*{TOKEN,KEY,PASSWORD}_}"

/* A client that sent a made-up password would fail where it can do with none, and what was encrypted with
 * one could never be read again. */
#define CLIENT_NAMES                                                                                        \
    "{_PGPASSWORD_,*_{DB,DATABASE,MYSQL,SMTP,MAIL,EMAIL,IMAP,FTP,LDAP,PROXY,GIT,DOCKER,REGISTRY,NPM,PYPI,"  \
    "TWINE,POETRY,UV,MAVEN,GRADLE,NEXUS,ARTIFACTORY,OS,SUDO,SSH,RESTIC,KOPIA,RCLONE,BACKUP,ENCRYPTION,KEY," \
    "KEYSTORE,VAULT}_*}"

/* Without one of these, a package manager would quietly use the public registry. */
#define REGISTRY_NAMES "{*_{INDEX,INDEX_URL,REGISTRY,REGISTRY_SERVER}_,_GOPROXY_}"

/* git refuses to start when GIT_CONFIG_COUNT counts one of these that is not set. */
#define GIT_CONFIG_NAMES "_GIT_CONFIG_{KEY,VALUE}_*"

static bool is_among(const char *word, const char *glob)
{
    AUTO_FREE char *capitals = xasprintf("_%s_", word);
    for (char *at = capitals; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return glob_match_once(glob, GLOB_TEXT, capitals);
}

static bool is_loopback(struct span authority)
{
    struct endpoint endpoint;
    struct error ignored;
    AUTO_FREE char *text = xstrndup(authority.data, authority.length);
    return endpoint_parse(text, strlen(text), 1, &endpoint, &ignored) == 0 &&
           (text_equal(endpoint.host, "localhost") || ip_is_loopback(&endpoint.address));
}

/* postgres://app:app@localhost/app. A query can name another host, and a list can hold another URL. */
static bool is_local_url(const char *value)
{
    struct url url = url_split_careless(span_of(text_after(value, "jdbc:") ?: value));
    AUTO_FREE char *rest = xstrndup(url.rest.data, url.rest.length);
    return url.scheme.length && is_loopback(url.authority) && !strcasestr(rest, "host") &&
           !strstr(rest, "://") && !mask_finds_key(value);
}

/* DB_PASSWORD beside DB_HOST=localhost, or PGPASSWORD beside PGHOST. */
static bool is_local_password(const char *name, char *const *environment)
{
    if (!text_ends_with(name, "PASSWORD"))
        return false;
    AUTO_FREE char *host = xasprintf("%.*sHOST=", (int)(strlen(name) - strlen("PASSWORD")), name);
    for (char *const *entry = environment; !text_equal(host, "HOST=") && entry && *entry; entry++)
        if (text_after(*entry, host))
            return is_loopback(span_of(text_after(*entry, host)));
    return false;
}

bool variable_is_secret(const char *name, const char *value, char *const *environment)
{
    if (mask_finds_secret(NULL, MASK_VALUES, value))
        return !is_local_url(value);
    if (!mask_name_is_secret(name, strlen(name)))
        return false;
    /* A path only tells where a secret is. The file rules say who may read it. */
    bool is_path = value[0] == '/' && access(value, F_OK) == 0;
    return !is_path && !is_among(value, SWITCH_VALUES) && !is_among(name, SETTING_NAMES) &&
           !is_local_url(value) && !is_local_password(name, environment);
}

bool variable_is_lock(const char *name)
{
    return mask_name_is_secret(name, strlen(name)) && is_among(name, LOCK_NAMES);
}

char *variable_random_password(void)
{
    unsigned long long bits[2];
    if (getentropy(bits, sizeof bits) < 0)
        abort();
    return xasprintf("removed-by-agenttrace-%016llx%016llx", bits[0], bits[1]);
}

char *variable_stand_in(const char *name, const char *value)
{
    bool for_git = is_among(name, GIT_CONFIG_NAMES);
    if (for_git || is_among(name, REGISTRY_NAMES)) {
        AUTO_BUF struct buf plain = {0};
        if (mask_drop_logins(value, &plain) && !mask_finds_secret(NULL, MASK_COMMAND, plain.data))
            return buf_take(&plain);
        return for_git ? xstrdup("agenttrace.removed") : NULL;
    }
    bool may_lock =
        variable_is_lock(name) || (is_among(name, PASSWORD_NAMES) && !is_among(name, CLIENT_NAMES));
    return may_lock ? variable_random_password() : NULL;
}
