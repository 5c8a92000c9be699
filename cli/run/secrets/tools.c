/* The words that --secret takes: where the agent and each tool keep their tokens, and which hosts want them.
 */
#include "audit/mask/variables.h"
#include "cli/directories.h"
#include "cli/run/secrets/binding.h"
#include "policy/glob.h"
#include "policy/profile.h"
#include "policy/secrets.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

#include <fcntl.h>

#define SETTINGS_MAX ((size_t)1 << 20)
#define BEARER "Authorization: Bearer " SECRET_PLACEHOLDER

/* Credentials that are no API key in a header: subscription logins, and what signs a request or goes into a
 * body. They pass as they always do. */
#define NOT_KEYS                                                                                         \
    "{*OAUTH*,*IDENTITY*,*_IDE_*,*_CLIENT_*,*_HEADERS,*_CONTENT,*_PASSWORD,CODEX_ACCESS_TOKEN,OPENCODE_" \
    "CONSOLE_TOKEN,"                                                                                     \
    "AWS_{ACCESS,SECRET,SESSION,CONTAINER}_*,*_{FILE,MECHANISM,CREDENTIALS}}"

void secret_list_agent_keys(const struct run *run, struct strv *out)
{
    for (size_t i = 0; run->profile && i < run->environment.count; i++) {
        const char *entry = run->environment.items[i], *value = strchrnul(entry, '=');
        AUTO_FREE char *name = xstrndup(entry, (size_t)(value - entry));
        for (size_t j = 0; *value && j < run->profile->credentials.count; j++)
            if (glob_match_once(run->profile->credentials.items[j], GLOB_TEXT, name) &&
                !glob_match_once(NOT_KEYS, GLOB_TEXT, name) && variable_is_secret(name, value + 1, NULL))
                strv_add_unique(out, name);
    }
}

static int bind_variable(const struct binder *binder, const char *name, const struct strv *hosts,
                         struct error *err)
{
    const char *value = binder_variable(binder, name);
    return value && hosts->count
               ? binder_add(binder, &(struct binding){name, value, hosts, true, NULL, NULL}, err)
               : 0;
}

static int bind_agent(const struct binder *binder, struct error *err)
{
    AUTO_STRV struct strv keys = {0};
    secret_list_agent_keys(binder->run, &keys);
    for (size_t i = 0; i < keys.count; i++) {
        AUTO_STRV struct strv hosts = {0};
        profile_key_hosts(binder->run->profile, keys.items[i], &hosts);
        if (!hosts.count)
            return error_set(err, 0, "no host is known for %s; write --secret %s@HOST", keys.items[i],
                             keys.items[i]);
        if (bind_variable(binder, keys.items[i], &hosts, err) < 0)
            return -1;
    }
    return 0;
}

static const struct forge_token {
    const char *tool, *variable;
    const char *host_variable; /* it replaces `hosts` when it is set */
    const char *hosts[4];
} forge_tokens[] = {
    {"gh", "GH_TOKEN", NULL, {"github.com", "api.github.com", "uploads.github.com"}},
    {"gh", "GITHUB_TOKEN", NULL, {"github.com", "api.github.com", "uploads.github.com"}},
    {"gh", "GH_ENTERPRISE_TOKEN", "GH_HOST", {NULL}},
    {"gh", "GITHUB_ENTERPRISE_TOKEN", "GH_HOST", {NULL}},
    {"glab", "GITLAB_TOKEN", "GITLAB_HOST", {"gitlab.com"}},
};

static void list_hosts(const struct binder *binder, const struct forge_token *token, struct strv *out)
{
    const char *own = token->host_variable ? binder_variable(binder, token->host_variable) : NULL;
    if (own)
        strv_add(out, own);
    for (const char *const *host = token->hosts; !own && *host; host++)
        strv_add(out, *host);
}

/* With a NULL tool, those of every forge. */
static int bind_forge_tokens(const struct binder *binder, const char *tool, struct error *err)
{
    for (const struct forge_token *token = forge_tokens; token < forge_tokens + COUNT_OF(forge_tokens);
         token++) {
        AUTO_STRV struct strv hosts = {0};
        list_hosts(binder, token, &hosts);
        if ((!tool || text_equal(tool, token->tool)) &&
            bind_variable(binder, token->variable, &hosts, err) < 0)
            return -1;
    }
    return 0;
}

static int bind_gh(const struct binder *binder, struct error *err)
{
    AUTO_BUF struct buf stored = {0};
    AUTO_STRV struct strv hosts = {0};
    list_hosts(binder, &forge_tokens[0], &hosts);
    if (!binder_variable(binder, "GH_TOKEN") && !binder_variable(binder, "GITHUB_TOKEN") &&
        binder_run("gh auth token --hostname github.com 2>/dev/null", NULL, "/", &stored, err) == 0 &&
        stored.length)
        run_setenv(binder->run, "GH_TOKEN", stored.data);
    return bind_forge_tokens(binder, "gh", err);
}

static int bind_glab(const struct binder *binder, struct error *err)
{
    return bind_forge_tokens(binder, "glab", err);
}

/* The rest of the line that starts with `start`, which begins with a line break. The caller frees it. */
static char *line_after(const char *text, const char *start)
{
    const char *found = strstr(text, start);
    return found ? xstrndup(found + strlen(start), strcspn(found + strlen(start), "\n")) : NULL;
}

/* git's helpers give only what is stored for that host, so a remote that a session has added gains nothing.
 */
static int bind_git_url(const struct binder *binder, struct span text, struct strv *done, struct error *err)
{
    struct url url = url_split_careless(text);
    AUTO_FREE char *host = xasprintf("%.*s://%.*s", (int)url.scheme.length, url.scheme.data,
                                     (int)url.authority.length, url.authority.data);
    if (!url_is_web(&url) || strv_contains(done, host) || binder_check_host(host, err) < 0)
        return 0;
    strv_add(done, host);
    AUTO_STRV struct strv words = {0}, hosts = {0};
    AUTO_BUF struct buf answer = {0};
    struct span user = span_split(&url.userinfo, ':');
    strv_add_owned(&words,
                   xasprintf("%.*s://%.*s%s%.*s%.*s", (int)url.scheme.length, url.scheme.data,
                             (int)user.length, user.data, user.length ? "@" : "", (int)url.authority.length,
                             url.authority.data, (int)url.rest.length, url.rest.data));
    if (binder_run("printf 'url=%s\\n' \"$1\" | GIT_TERMINAL_PROMPT=0 GCM_INTERACTIVE=never git credential "
                   "fill 2>/dev/null",
                   &words, binder->run->workspace, &answer, err) != 0)
        return 0;
    AUTO_FREE char *username = line_after(buf_str(&answer), "\nusername=");
    AUTO_FREE char *password = line_after(buf_str(&answer), "\npassword=");
    AUTO_FREE char *name = xasprintf("git:%.*s", (int)url.authority.length, url.authority.data);
    strv_add(&hosts, host);
    return password && *password
               ? binder_add(binder, &(struct binding){name, password, &hosts, .user = username}, err)
               : 0;
}

static int bind_git(const struct binder *binder, struct error *err)
{
    AUTO_BUF struct buf urls = {0};
    AUTO_STRV struct strv done = {0};
    if (binder_run("{ git remote -v; cat ~/.git-credentials "
                   "\"${XDG_CONFIG_HOME:-$HOME/.config}/git/credentials\"; } 2>/dev/null",
                   NULL, binder->run->workspace, &urls, err) < 0)
        return -1;
    char *rest = urls.data;
    for (const char *word; (word = strsep(&rest, " \t\n"));)
        if (bind_git_url(binder, span_of(word), &done, err) < 0)
            return -1;
    return bind_forge_tokens(binder, NULL, err);
}

/* A line such as //registry.example.com/path/:_authToken=VALUE. npm takes the same key from a variable. */
static int bind_npm_line(const struct binder *binder, struct span line, struct strv *named, struct error *err)
{
    struct span key = span_trim(span_split(&line, '='));
    AUTO_FREE char *name = xasprintf("npm_config_%.*s", (int)key.length, key.data);
    const char *registry = text_after(name, "npm_config_//");
    if (!registry || !text_ends_with(name, ":_authToken"))
        return 0;
    AUTO_FREE char *written = xstrndup(line.data, line.length);
    char *value = written + strspn(written, " \t\"'");
    value[strcspn(value, " \t\r\"'}?")] = '\0';
    const char *variable = text_after(value, "${");
    const char *token = variable ? binder_variable(binder, variable) : value;
    AUTO_STRV struct strv hosts = {0};
    strv_add_owned(&hosts, xstrndup(registry, strcspn(registry, "/")));
    if (!token || !*token || binder_check_host(hosts.items[0], err) < 0)
        return 0;
    if (variable)
        strv_add(named, variable);
    if (variable && bind_variable(binder, variable, &hosts, err) < 0)
        return -1;
    return binder_add(binder, &(struct binding){name, token, &hosts, true, BEARER, NULL}, err);
}

static int bind_npm(const struct binder *binder, struct error *err)
{
    AUTO_BUF struct buf settings = {0}, registry = {0};
    AUTO_STRV struct strv named = {0};
    AUTO_FREE char *usual = xasprintf("%s/.npmrc", directories_home());
    const char *path = getenv("NPM_CONFIG_USERCONFIG") ?: getenv("npm_config_userconfig") ?: usual;
    if (file_read_at(AT_FDCWD, path, SETTINGS_MAX, &settings) < 0 && errno != ENOENT)
        return error_set(err, errno, "cannot read %s", path);
    for (struct span rest = span_of(buf_str(&settings)); rest.length;)
        if (bind_npm_line(binder, span_split(&rest, '\n'), &named, err) < 0)
            return -1;

    static const char *const usual_variables[] = {"NPM_TOKEN", "NODE_AUTH_TOKEN"};
    for (size_t i = 0; i < COUNT_OF(usual_variables); i++) {
        AUTO_STRV struct strv hosts = {0};
        /* Not in the workspace, where a session could have named a registry of its own. */
        if (binder_variable(binder, usual_variables[i]) && !strv_contains(&named, usual_variables[i]) &&
            binder_run("npm config get registry 2>/dev/null", NULL, "/", &registry, err) == 0 &&
            registry.length)
            strv_add(&hosts, registry.data);
        if (bind_variable(binder, usual_variables[i], &hosts, err) < 0)
            return -1;
    }
    return 0;
}

static const struct tool {
    const char *word;
    int (*bind)(const struct binder *binder, struct error *err);
    const char *lack;
} tools[] = {
    {"agent", bind_agent, "no API key of the agent's is set; a subscription login passes as it is"},
    {"git", bind_git,
     "git's credential helpers have no password for an HTTPS remote, and no forge's token is set"},
    {"gh", bind_gh, "GH_TOKEN is not set, and gh is not logged in"},
    {"glab", bind_glab, "GITLAB_TOKEN is not set"},
    {"npm", bind_npm, "~/.npmrc has no token, and NPM_TOKEN is not set"},
};

static const struct tool *find_tool(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (text_equal(tools[i].word, word))
            return &tools[i];
    return NULL;
}

bool secret_tool_exists(const char *word)
{
    return find_tool(word) != NULL;
}

void secret_tools_list(struct strv *out)
{
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        strv_add(out, tools[i].word);
}

static size_t count_hosts(const struct secrets *secrets)
{
    size_t count = 0;
    for (size_t i = 0; i < secrets->count; i++)
        count += secrets->items[i].host_count;
    return count;
}

int secret_tool_bind(const struct binder *binder, const char *word, struct error *err)
{
    const struct tool *tool = find_tool(word);
    size_t before = count_hosts(binder->secrets);
    if (tool->bind(binder, err) < 0)
        return error_prefix(err, "--secret %s", word);
    if (count_hosts(binder->secrets) == before)
        run_say(binder->run, "--secret %s binds nothing: %s", word,
                tool->bind == bind_agent && !binder->run->profile ? "the command is no known agent"
                                                                  : tool->lack);
    return 0;
}
