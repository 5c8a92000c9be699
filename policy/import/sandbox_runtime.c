/* Reads sandbox-runtime's settings, with the meaning that they have on Linux. */
#include "policy/import/sandbox.h"

#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define DEFAULT_SEARCH_DEPTH 3
#define MAX_SEARCH_DEPTH 10

struct path_entry {
    struct buf glob; /* without a trailing slash or two stars */
    bool is_pattern; /* it has a wildcard besides those */
};

static void path_entry_free(struct path_entry *entry)
{
    buf_free(&entry->glob);
}

/* An entry is a text, or {path, literal: true}. */
static int read_path(const struct sandbox *sandbox, const struct yaml_value *item, struct path_entry *out,
                     struct error *err)
{
    const struct yaml_value *path = item->type == YAML_MAP ? yaml_get(item, "path") : item;
    const char *written = "";
    bool literal = false;
    if (!path)
        return yaml_fail(item, err, "an entry has no path");
    if (yaml_text(path, &written, err) < 0 || yaml_bool(yaml_get(item, "literal"), &literal, err) < 0)
        return -1;
    bool is_tree = !literal && text_ends_with(written, "/**");
    AUTO_FREE char *text = xstrndup(written, strlen(written) - (is_tree ? strlen("**") : 0));
    if (*text != '/' && !text_equal(text, "~") && !text_after(text, "~/"))
        buf_printf(&out->glob, "%s%s", sandbox->base, text_equal(text, ".") ? "" : "/");
    if (!text_equal(text, "."))
        import_escape(text_after(text, "./") ?: text, literal ? "" : "*?[]", &out->glob);
    while (out->glob.length > 1 && text_ends_with(out->glob.data, "/"))
        buf_truncate(&out->glob, out->glob.length - 1);
    out->is_pattern = !literal && strpbrk(text, "*?[]");
    return 0;
}

/* Brackets may be part of a name, as in app/[id]. srt reads such an entry both ways. */
static void add_readings(struct strv *list, const struct path_entry *entry)
{
    AUTO_BUF struct buf named = {0};
    AUTO_GLOB struct glob *compiled = NULL;
    struct error ignored;
    if (glob_compile(entry->glob.data, GLOB_PATH, &compiled, &ignored) == 0)
        import_add_tree(list, entry->glob.data);
    for (const char *at = entry->glob.data; entry->is_pattern && *at; at++)
        buf_printf(&named, "%s%c", strchr("[]", *at) ? "\\" : "", *at);
    if (entry->is_pattern)
        import_add_tree(list, named.data);
}

/* No allowance reopens a credential. Nor does a wider one reopen what a pattern finds. */
static int read_hidden(struct sandbox *sandbox, const struct yaml_value *item, bool is_credential,
                       struct error *err)
{
    CLEANUP(path_entry_free) struct path_entry entry = {0};
    if (read_path(sandbox, item, &entry, err) < 0)
        return -1;
    add_readings(entry.is_pattern || is_credential ? &sandbox->hidden : &sandbox->deny_read, &entry);
    return 0;
}

static bool is_covered(const struct strv *trees, const char *path)
{
    for (size_t i = 0; i < trees->count; i++)
        if (glob_match_once(trees->items[i], GLOB_PATH, path))
            return true;
    return false;
}

static int read_list(struct sandbox *sandbox, const struct yaml_value *list, struct strv *out,
                     struct import *import, struct error *err)
{
    for (size_t i = 0; i < yaml_length(list); i++) {
        const struct yaml_value *item = yaml_item(list, i);
        CLEANUP(path_entry_free) struct path_entry entry = {0};
        if (read_path(sandbox, item, &entry, err) < 0)
            return -1;
        if (out == &sandbox->allow_write && entry.is_pattern) {
            import_lose(import, item, "allowWrite %s: on Linux a pattern opens nothing", item->text);
            continue;
        }
        AUTO_FREE char *tree = xasprintf("%s/**", entry.glob.data);
        if (out != &sandbox->deny_write && is_covered(&sandbox->hidden, entry.glob.data))
            import_lose(import, item, "%s %s stays closed: a credential or a denyRead pattern covers it",
                        list->key, entry.glob.data);
        else if (out == &sandbox->allow_write && sandbox->deny_read.count &&
                 is_covered(&sandbox->allow_read, entry.glob.data) &&
                 !strv_contains(&sandbox->allow_read, tree) && !is_covered(out, entry.glob.data))
            import_lose(import, item,
                        "%s is writable as listed, though srt may mount the allowRead above it on top",
                        entry.glob.data);
        add_readings(out, &entry);
    }
    return 0;
}

static int read_files(struct sandbox *sandbox, const struct yaml_value *files, struct import *import,
                      struct error *err)
{
    const struct yaml_value *denied = import_get(files, "denyRead");
    int open = 0;
    if (import_lose_others(import, files,
                           YAML_WORDS("denyRead", "allowRead", "allowWrite", "denyWrite", "allowGitConfig",
                                      "default", "disabled"),
                           err) < 0 ||
        yaml_bool(import_get(files, "allowGitConfig"), &sandbox->git_config_open, err) < 0 ||
        yaml_bool(import_get(files, "disabled"), &sandbox->writes_open, err) < 0 ||
        yaml_choice(import_get(files, "default"), YAML_WORDS("deny", "allow"), &open, err) < 0)
        return -1;
    if (sandbox->writes_open)
        return 0;
    sandbox->writes_open = open;
    for (size_t i = 0; i < yaml_length(denied); i++)
        if (read_hidden(sandbox, yaml_item(denied, i), false, err) < 0)
            return -1;
    if (read_list(sandbox, import_get(files, "allowRead"), &sandbox->allow_read, import, err) < 0 ||
        read_list(sandbox, import_get(files, "allowWrite"), &sandbox->allow_write, import, err) < 0)
        return -1;
    return read_list(sandbox, import_get(files, "denyWrite"), &sandbox->deny_write, import, err);
}

static int read_credentials(struct sandbox *sandbox, const struct yaml_value *credentials,
                            struct import *import, struct error *err)
{
    static const char *const keys[] = {"files", "envVars", NULL};
    if (import_lose_others(import, credentials, keys, err) < 0)
        return -1;
    for (int of_variables = 0; keys[of_variables]; of_variables++) {
        const struct yaml_value *list = import_get(credentials, keys[of_variables]);
        for (size_t i = 0; i < yaml_length(list); i++) {
            const struct yaml_value *item = yaml_item(list, i);
            const struct yaml_value *name = yaml_get(item, of_variables ? "name" : "path");
            int masked = 0;
            if (!name)
                return yaml_fail(item, err, "an entry has no %s", of_variables ? "name" : "path");
            if (yaml_choice(yaml_get(item, "mode"), YAML_WORDS("deny", "mask"), &masked, err) < 0 ||
                (of_variables ? yaml_texts(name, &sandbox->denied_variables, err)
                              : read_hidden(sandbox, name, true, err)) < 0)
                return -1;
            if (masked)
                import_lose(import, item, "%s is withheld, not masked; --secret gives the session a stand-in",
                            name->text);
        }
    }
    return 0;
}

/* An entry is "host/path", or a map whose `path` lists some. */
static int close_hosts(struct sandbox *sandbox, const struct yaml_value *list, struct import *import,
                       struct error *err)
{
    for (size_t i = 0; i < yaml_length(list); i++) {
        const struct yaml_value *item = yaml_item(list, i);
        AUTO_STRV struct strv entries = {0};
        if (yaml_texts(yaml_get(item, "path") ?: item, &entries, err) < 0)
            return -1;
        for (size_t j = 0; j < entries.count; j++) {
            char *host = strsep(&(char *){entries.items[j]}, "/");
            strv_add_unique(&sandbox->denied_hosts, host);
            import_lose(import, item,
                        "network.%s is about single requests, so all of %s is closed; see http_rules",
                        list->key, host);
        }
    }
    return 0;
}

static int read_network(struct sandbox *sandbox, const struct yaml_value *network, struct import *import,
                        struct error *err)
{
#define REQUEST_KEYS "allowRead", "allowWrite", "askRead", "askWrite", "denyRead", "denyWrite"
    const struct yaml_value *sockets = import_get(network, "allowUnixSockets");
    if (import_lose_others(import, network,
                           YAML_WORDS("allowedDomains", "deniedDomains", "deniedResolvedAddresses", "default",
                                      "strictAllowlist", "allowUnixSockets", "allowAllUnixSockets",
                                      "allowLocalBinding", REQUEST_KEYS),
                           err) < 0 ||
        yaml_bool(import_get(network, "allowAllUnixSockets"), &sandbox->sockets_open, err) < 0 ||
        yaml_bool(import_get(network, "allowLocalBinding"), &sandbox->binding_open, err) < 0 ||
        yaml_texts(import_get(network, "allowedDomains"), &sandbox->allowed_hosts, err) < 0 ||
        yaml_texts(import_get(network, "deniedDomains"), &sandbox->denied_hosts, err) < 0 ||
        yaml_texts(import_get(network, "deniedResolvedAddresses"), &sandbox->denied_addresses, err) < 0)
        return -1;
    for (const char *const *key = YAML_WORDS(REQUEST_KEYS); *key; key++)
        if (close_hosts(sandbox, import_get(network, *key), import, err) < 0)
            return -1;
    for (size_t i = 0; !sandbox->sockets_open && i < yaml_length(sockets); i++)
        import_lose(import, yaml_item(sockets, i),
                    "allowUnixSockets opens nothing on Linux; to open this one, run with --socket %s",
                    yaml_item(sockets, i)->text);
    return 0;
}

int sandbox_read(struct sandbox *sandbox, const struct yaml_value *settings, const char *const *also_handled,
                 struct import *import, struct error *err)
{
    const char *keys[16] = {"filesystem", "network", "credentials", "mandatoryDenySearchDepth",
                            "allowNestedUserNamespaces"};
    for (size_t count = 5; *also_handled && count + 1 < COUNT_OF(keys);)
        keys[count++] = *also_handled++;
    sandbox->search_depth = DEFAULT_SEARCH_DEPTH;
    if (import_lose_others(import, settings, keys, err) < 0 ||
        yaml_number(import_get(settings, "mandatoryDenySearchDepth"), MAX_SEARCH_DEPTH,
                    &sandbox->search_depth, err) < 0 ||
        yaml_bool(import_get(settings, "allowNestedUserNamespaces"), &sandbox->nested, err) < 0 ||
        read_credentials(sandbox, import_get(settings, "credentials"), import, err) < 0 ||
        read_files(sandbox, import_get(settings, "filesystem"), import, err) < 0)
        return -1;
    return read_network(sandbox, import_get(settings, "network"), import, err);
}

int import_sandbox_runtime(const struct yaml_value *document, struct import *out, struct error *err)
{
    AUTO_SANDBOX struct sandbox sandbox = {.base = "."};
    if (sandbox_read(&sandbox, document, YAML_WORDS("$schema"), out, err) < 0)
        return -1;
    sandbox_write(&sandbox, document, out);
    return 0;
}
