/* The model providers that the user has set an agent up for. Only these get their keys, files and hosts:
 * AWS keys are a Bedrock login for one user, and the way into production for another. */
#include "policy/glob.h"
#include "policy/profile/settings.h"
#include "policy/util/alloc.h"
#include "policy/util/resource.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#include <strings.h>

#define PROVIDERS "policy/data/providers.yaml"
#define VARIABLE_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

struct evidence {
    const struct strv *words;
    const char *settings;
};

/* From the environment, --env or the settings. The caller frees it. NULL when it is unset or says no. */
static char *variable_value(const struct evidence *evidence, const char *name)
{
    AUTO_STRV struct strv values = {0};
    if (getenv(name))
        strv_add(&values, getenv(name));
    for (size_t i = 0; i < evidence->words->count; i++) {
        const char *rest = text_after(evidence->words->items[i], name);
        if (rest && *rest == '=')
            strv_add(&values, rest + 1);
    }
    agent_settings_values(evidence->settings, name, &values);
    const char *last = values.count ? values.items[values.count - 1] : "";
    return *last && !text_equal(last, "0") && strcasecmp(last, "false") != 0 ? xstrdup(last) : NULL;
}

/* As in "groq", "groq/MODEL" and --provider=groq. A name in the middle of a task's text does not count. */
static bool names(const char *text, const char *name, bool is_argument)
{
    if (is_argument && strchr(text, ' '))
        return false;
    for (const char *at = text; (at = strstr(at, name)); at++)
        if ((at == text ? is_argument : strchr(is_argument ? "=\"'" : "\"'", at[-1]) != NULL) &&
            strchr("/\"'", at[strlen(name)]))
            return true;
    return false;
}

static bool shows(const struct evidence *evidence, const char *sign)
{
    if (sign[strspn(sign, VARIABLE_CHARACTERS)] == '\0') {
        AUTO_FREE char *value = variable_value(evidence, sign);
        return value != NULL;
    }
    for (size_t i = 0; i < evidence->words->count; i++)
        if (names(evidence->words->items[i], sign, true))
            return true;
    return names(evidence->settings, sign, false);
}

static bool is_in_use(const struct evidence *evidence, const struct yaml_value *provider)
{
    const struct yaml_value *signs = yaml_get(provider, "signs") ?: yaml_get(provider, "keys");
    for (size_t i = 0; i < yaml_length(signs); i++)
        if (shows(evidence, yaml_item(signs, i)->text))
            return true;
    return shows(evidence, provider->key);
}

/* "$NAME.example.com" takes its first label from that variable, which cannot smuggle in a wildcard. */
static void add_host(const struct evidence *evidence, const char *host, struct strv *out)
{
    if (*host != '$') {
        strv_add_unique(out, host);
        return;
    }
    const char *rest = strchrnul(host, '.');
    AUTO_FREE char *name = xstrndup(host + 1, (size_t)(rest - host - 1));
    AUTO_FREE char *label = variable_value(evidence, name);
    if (label && label[strspn(label, LABEL_CHARACTERS)] == '\0')
        strv_add_owned(out, xasprintf("%s%s", label, rest));
}

static int take_up(struct profile *profile, const struct evidence *evidence,
                   const struct yaml_value *provider, struct error *err)
{
    const struct yaml_value *hosts = yaml_get(provider, "hosts");
    strv_add(&profile->providers_in_use, provider->key);
    AUTO_STRV struct strv named = {0};
    for (size_t i = 0; i < yaml_length(hosts); i++)
        add_host(evidence, yaml_item(hosts, i)->text, &named);
    const struct yaml_value *keys = yaml_get(provider, "keys");
    for (size_t i = 0; i < named.count; i++) {
        strv_add_unique(&profile->api_hosts, named.items[i]);
        for (size_t j = 0; j < yaml_length(keys); j++)
            strv_add_owned(&profile->provider_key_hosts,
                           xasprintf("%s=%s", yaml_item(keys, j)->text, named.items[i]));
    }
    if (yaml_texts(keys, &profile->credentials, err) < 0 ||
        yaml_texts(yaml_get(provider, "files"), &profile->provider_files, err) < 0)
        return -1;
    return yaml_texts(yaml_get(provider, "caches"), &profile->provider_caches, err);
}

/* A provider of the user's own names its key: NAME, $NAME, ${NAME} or {env:NAME}. */
static void keep_named_variables(struct profile *profile, const char *settings)
{
    AUTO_STRV struct strv values = {0};
    for (size_t i = 0; i < profile->variable_keys.count; i++)
        agent_settings_values(settings, profile->variable_keys.items[i], &values);
    for (size_t i = 0; i < values.count; i++) {
        const char *name = text_after(values.items[i], "{env:") ?: values.items[i];
        name += strspn(name, "${");
        size_t length = strspn(name, VARIABLE_CHARACTERS);
        if (length && strchr("}", name[length]))
            strv_add_owned(&profile->credentials, xstrndup(name, length));
    }
}

static bool supports(const struct profile *profile, const char *name)
{
    for (size_t i = 0; i < profile->providers.count; i++)
        if (glob_match_once(profile->providers.items[i], GLOB_PATH, name))
            return true;
    return false;
}

int profile_find_providers(struct profile *profile, const struct strv *words, struct error *err)
{
    AUTO_BUF struct buf settings = {0};
    agent_settings_read(profile, &profile->url_files, &settings);
    keep_named_variables(profile, buf_str(&settings));
    if (!profile->providers.count)
        return 0;
    agent_settings_read(profile, &profile->login_files, &settings);
    const struct evidence evidence = {words, buf_str(&settings)};

    AUTO_YAML struct yaml_file *file = NULL;
    const struct yaml_value *root;
    const char *text = resource_find(PROVIDERS);
    if (yaml_parse(PROVIDERS, text, strlen(text), &file, err) < 0 || yaml_root(file, &root, err) < 0)
        return -1;
    for (size_t i = 0; i < root->count; i++) {
        const struct yaml_value *provider = root->items[i];
        if (supports(profile, provider->key) && is_in_use(&evidence, provider) &&
            take_up(profile, &evidence, provider, err) < 0)
            return -1;
    }
    return 0;
}
