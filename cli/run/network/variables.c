#include "cli/run/network/variables.h"

#include "cli/run/network/java.h"
#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/span.h"
#include "policy/util/text.h"

#define LOOPBACK_NAMES "localhost,127.0.0.1,::1"
#define SSH_VARIABLE "GIT_SSH_COMMAND"
#define SSH_OPTION_START " -o 'ProxyCommand="
#define SSH_OPTION_END " tunnel %h %p'"

/* ALL_PROXY is an http:// URL too: given a socks5 one, Python's httpx refuses to start without an extra
 * package. */
static const char *const proxy_variables[] = {"HTTP_PROXY",  "http_proxy", "HTTPS_PROXY",
                                              "https_proxy", "ALL_PROXY",  "all_proxy"};

/* Tools' own settings, which beat the common ones, end in these. */
static const char *const proxy_suffixes[] = {"http_proxy", "https_proxy",      "ftp_proxy", "all_proxy",
                                             "grpc_proxy", "npm_config_proxy", "pip_proxy", "yarn_proxy"};
static const char *const bypass_suffixes[] = {"no_proxy", "npm_config_noproxy"};

/* Tools that look for their own updates or send telemetry. Behind an allow-list each try would be a denial.
 */
static const char *const quiet_settings[][2] = {
    {"npm_config_update_notifier", "false"},
    {"pnpm_config_update_notifier", "false"},
    {"NO_UPDATE_NOTIFIER", "1"},
    {"YARN_ENABLE_TELEMETRY", "0"},
    {"COREPACK_DEFAULT_TO_LATEST", "0"},
    {"DENO_NO_UPDATE_CHECK", "1"},
    {"NEXT_TELEMETRY_DISABLED", "1"},
    {"ASTRO_TELEMETRY_DISABLED", "1"},
    {"PIP_DISABLE_PIP_VERSION_CHECK", "1"},
    {"PDM_CHECK_UPDATE", "false"},
    {"DOTNET_CLI_TELEMETRY_OPTOUT", "1"},
    {"GH_NO_UPDATE_NOTIFIER", "1"},
    {"CHECKPOINT_DISABLE", "1"},
    {"DISABLE_AUTOUPDATER", "1"},
    {"CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"},
};

bool network_is_former_gate(const char *url)
{
    const char *gate = getenv(GATE_VARIABLE), *address = text_after(url, "http://");
    return gate && address && text_equal(address, gate);
}

static bool ends_with_any(const char *name, const char *const *suffixes, size_t count)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < count; i++) {
        size_t tail = strlen(suffixes[i]);
        if (length >= tail && span_is(span_of(name + length - tail), suffixes[i]))
            return true;
    }
    return false;
}

static void list_names(const struct run *run, struct strv *out)
{
    for (size_t i = 0; i < run->environment.count; i++)
        if (strchr(run->environment.items[i], '='))
            strv_add_owned(out, xstrndup(run->environment.items[i], strcspn(run->environment.items[i], "=")));
}

/* In any letter case, as npm reads its variables. */
static bool has_name(const struct strv *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (span_is(span_of(names->items[i]), name))
            return true;
    return false;
}

static void clear_ssh_option(struct run *run)
{
    const char *command = run_getenv(run, SSH_VARIABLE);
    const char *option = command ? strstr(command, SSH_OPTION_START) : NULL;
    if (!option || !text_ends_with(option, SSH_OPTION_END))
        return;
    AUTO_FREE char *plain = xstrndup(command, option - command);
    if (text_equal(plain, "ssh"))
        run_unsetenv(run, SSH_VARIABLE);
    else
        run_setenv(run, SSH_VARIABLE, plain);
}

void network_variables_clear(struct run *run)
{
    /* It stands for --proxy, and may contain credentials. */
    run_unsetenv(run, "AGENTTRACE_PROXY");
    if (!getenv(GATE_VARIABLE))
        return;
    AUTO_STRV struct strv names = {0};
    list_names(run, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *value = run_getenv(run, names.items[i]);
        if (value && network_is_former_gate(value))
            run_unsetenv(run, names.items[i]);
    }
    run_unsetenv(run, GATE_VARIABLE);
    clear_ssh_option(run);
    java_clear_properties(run);
}

void network_variables_set(struct run *run, uint16_t port)
{
    AUTO_FREE char *url = xasprintf("http://127.0.0.1:%u", port);
    AUTO_STRV struct strv names = {0};
    list_names(run, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        if (ends_with_any(name, proxy_suffixes, COUNT_OF(proxy_suffixes)) &&
            strchr(run_getenv(run, name), ':'))
            run_setenv(run, name, url);
        else if (ends_with_any(name, bypass_suffixes, COUNT_OF(bypass_suffixes)))
            run_setenv(run, name, LOOPBACK_NAMES);
    }
    for (size_t i = 0; i < COUNT_OF(proxy_variables); i++)
        run_setenv(run, proxy_variables[i], url);
    run_setenv(run, "NO_PROXY", LOOPBACK_NAMES);
    run_setenv(run, "no_proxy", LOOPBACK_NAMES);
    run_setenv(run, "NODE_USE_ENV_PROXY", "1");
    run_setenv(run, GATE_VARIABLE, text_after(url, "http://"));
    /* On an open network a JVM can connect by itself, and is spared its line about JAVA_TOOL_OPTIONS. */
    if (policy_default(run->policy, KIND_NETWORK, OP_CONNECT) == DECISION_ALLOW)
        return;
    java_use_gate(run, port);
    for (size_t i = 0; i < COUNT_OF(quiet_settings); i++)
        if (!has_name(&names, quiet_settings[i][0]))
            run_setenv(run, quiet_settings[i][0], quiet_settings[i][1]);
}

/* The path passes through git's shell inside single quotes, then ssh's % tokens, then ssh's shell. */
static void add_program(struct buf *out, const char *program)
{
    for (const char *c = program; *c; c++) {
        if (*c == '%')
            buf_add_str(out, "%%");
        else if (*c == '\'')
            buf_add_str(out, "\\'\\''");
        else if (strchr(" \t\"\\$`&|;<>()*?[]{}#~!", *c))
            buf_printf(out, "\\%c", *c);
        else
            buf_add_char(out, *c);
    }
}

void network_variables_route_ssh(struct run *run, const char *program)
{
    const char *own = run_getenv(run, SSH_VARIABLE);
    if (!own && run_getenv(run, "GIT_SSH"))
        return;
    /* ssh keeps the first value that it is given, so a ProxyCommand of the user's own stays in force. */
    AUTO_BUF struct buf command = {0};
    buf_printf(&command, "%s%s", own && *own ? own : "ssh", SSH_OPTION_START);
    add_program(&command, program);
    buf_add_str(&command, SSH_OPTION_END);
    run_setenv(run, SSH_VARIABLE, command.data);
}
