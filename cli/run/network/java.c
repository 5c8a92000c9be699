#include "cli/run/network/java.h"

#include "policy/util/alloc.h"
#include "policy/util/base64.h"
#include "policy/util/text.h"

#include <nettle/sha1.h>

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

static void add_number(struct buf *out, uint64_t number, int size)
{
    while (size-- > 0)
        buf_add_char(out, (char)(number >> 8 * size));
}

static void add_counted(struct buf *out, struct span bytes, int count_size)
{
    add_number(out, bytes.length, count_size);
    buf_add(out, bytes.data, bytes.length);
}

/* keytool would take a second to start, and the session may have Java where the supervisor has none. */
void java_make_trust_store(const char *certificates, struct buf *out)
{
    enum {
        VERSION = 2,
        TRUSTED_CERTIFICATE = 2
    };
    static const char start[] = "-----BEGIN CERTIFICATE-----";
    /* The store's checksum starts with its password, in UTF-16, and these words. Java skips it without one.
     */
    static const char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    AUTO_BUF struct buf entries = {0};
    unsigned count = 0;
    for (const char *at = certificates; (at = strstr(at, start));) {
        at += strlen(start);
        AUTO_BUF struct buf encoded = {0};
        AUTO_FREE char *alias = xasprintf("%u", count);
        if (!base64_add_decoded(&encoded, (struct span){at, strcspn(at, "-")}))
            continue;
        add_number(&entries, TRUSTED_CERTIFICATE, 4);
        add_counted(&entries, span_of(alias), 2);
        add_number(&entries, 0, 8); /* its date */
        add_counted(&entries, span_of("X.509"), 2);
        add_counted(&entries, (struct span){encoded.data, encoded.length}, 4);
        count++;
    }
    add_number(out, 0xfeedfeed, 4);
    add_number(out, VERSION, 4);
    add_number(out, count, 4);
    buf_add(out, buf_str(&entries), entries.length);

    struct sha1_ctx hash;
    uint8_t digest[SHA1_DIGEST_SIZE];
    sha1_init(&hash);
    sha1_update(&hash, sizeof salt - 1, (const uint8_t *)salt);
    sha1_update(&hash, out->length, (const uint8_t *)out->data);
    sha1_digest(&hash, sizeof digest, digest);
    buf_add(out, digest, sizeof digest);
}
