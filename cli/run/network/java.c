#include "cli/run/network/java.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define VARIABLE "JAVA_TOOL_OPTIONS"
#define MARK "-Dagenttrace=" /* What follows it is a session's. */
#define LOOPBACK_NAMES "localhost|127.*|[::1]"

/* The JVM splits the variable at spaces. It knows both kinds of quotes, and no backslash. */
static void add_quoted(struct buf *out, const char *text)
{
    for (; *text; text++) {
        if (strchr(" \t\n\r\f\v\"'", *text))
            buf_printf(out, *text == '"' ? "'%c'" : "\"%c\"", *text);
        else
            buf_add_char(out, *text);
    }
}

void java_set_property(struct run *run, const char *name, const char *value)
{
    const char *options = run_getenv(run, VARIABLE) ?: "", *added = strstr(options, MARK);
    AUTO_BUF struct buf option = {0};
    buf_printf(&option, " -D%s=", name);
    add_quoted(&option, value);
    if (added && strstr(added, option.data))
        return;
    AUTO_FREE char *longer =
        xasprintf("%s%s%s%s", options, *options && !added ? " " : "", added ? "" : MARK, option.data);
    run_setenv(run, VARIABLE, longer);
}

void java_use_gate(struct run *run, uint16_t port)
{
    AUTO_FREE char *number = xasprintf("%u", port);
    const char *const properties[][2] = {
        {"http.proxyHost", "127.0.0.1"},
        {"http.proxyPort", number},
        {"https.proxyHost", "127.0.0.1"},
        {"https.proxyPort", number},
        {"http.nonProxyHosts", LOOPBACK_NAMES},
        /* Database drivers and other users of plain sockets. */
        {"socksProxyHost", "127.0.0.1"},
        {"socksProxyPort", number},
        /* Maven 3.9 ignores the properties above unless it is told otherwise. */
        {"aether.connector.http.useSystemProperties", "true"},
    };
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        java_set_property(run, properties[i][0], properties[i][1]);
}

void java_clear_properties(struct run *run)
{
    const char *options = run_getenv(run, VARIABLE), *added = options ? strstr(options, MARK) : NULL;
    if (!added)
        return;
    AUTO_FREE char *own = xstrndup(options, added > options ? (size_t)(added - options - 1) : 0);
    if (*own)
        run_setenv(run, VARIABLE, own);
    else
        run_unsetenv(run, VARIABLE);
}
