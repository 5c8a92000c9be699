/* The variables of the OpenTelemetry exporter specification. */
#include "audit/export/export.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

#include <strings.h>

#define DEFAULT_TIMEOUT_MS 10000
#define DEFAULT_RETRY_MS 20000

/* An empty variable counts as unset. */
static const char *variable(const char *name)
{
    AUTO_FREE char *whole = xasprintf("OTEL_EXPORTER_OTLP_%s", name);
    const char *value = getenv(whole);
    return value && *value ? value : NULL;
}

/* The variable for logs beats the one for all signals. */
#define SETTING(name) (variable("LOGS_" name) ?: variable(name))

static bool has_path(const char *url)
{
    const char *path = url_split(span_of(url)).rest.data;
    return *path == '/' && !strchr("?#", path[1]);
}

static char *with_logs_path(const char *base)
{
    const char *query = base + strcspn(base, "?#"), *end = query;
    while (end[-1] == '/')
        end--;
    return xasprintf("%.*s/v1/logs%s", (int)(end - base), base, query);
}

static int read_url(const char *given, struct otlp_options *out, struct error *err)
{
    const char *exact = variable("LOGS_ENDPOINT"), *url = given ?: SETTING("ENDPOINT");
    const char *protocol = given ? NULL : SETTING("PROTOCOL");
    if (!url)
        return 0;
    struct url parts = url_split(span_of(url));
    if (!url_is_web(&parts) || !parts.authority.length)
        return error_set(err, 0, "%s needs an http:// or https:// URL, such as http://localhost:4318",
                         given   ? "--otlp"
                         : exact ? "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT"
                                 : "OTEL_EXPORTER_OTLP_ENDPOINT");
    /* With http/protobuf we go on in JSON, since a collector takes both on one port. */
    if (protocol && strcasecmp(protocol, "grpc") == 0)
        return error_set(err, 0,
                         "OTEL_EXPORTER_OTLP_PROTOCOL asks for grpc, and agenttrace speaks http/json; "
                         "give the collector's HTTP address with --otlp");
    out->url = (given ? has_path(given) : exact != NULL) ? xstrdup(url) : with_logs_path(url);
    return 0;
}

int otlp_options_read(const char *url, struct otlp_options *out, struct error *err)
{
    const char *compression = SETTING("COMPRESSION"), *timeout = SETTING("TIMEOUT");
    *out = (struct otlp_options){
        .headers = SETTING("HEADERS"),
        .certificate = SETTING("CERTIFICATE"),
        .client_certificate = SETTING("CLIENT_CERTIFICATE"),
        .client_key = SETTING("CLIENT_KEY"),
        .gzip = compression && strcasecmp(compression, "gzip") == 0,
        .timeout_ms = DEFAULT_TIMEOUT_MS,
        .retry_ms = DEFAULT_RETRY_MS,
    };
    /* The specification wants a value that cannot be read to be ignored, with a warning. */
    if (compression && !out->gzip && strcasecmp(compression, "none") != 0)
        strv_add(&out->warnings, "OTEL_EXPORTER_OTLP_COMPRESSION is neither gzip nor none, and is ignored");
    if (timeout && (timeout[strspn(timeout, "0123456789")] || strtod(timeout, NULL) > INT32_MAX)) {
        strv_add(&out->warnings, "OTEL_EXPORTER_OTLP_TIMEOUT is no number of milliseconds, and is ignored");
    } else if (timeout) {
        /* It limits the wait for a whole batch, retries included. */
        out->timeout_ms = strtoll(timeout, NULL, 10);
        out->retry_ms = out->timeout_ms ?: DEFAULT_RETRY_MS;
    }
    if (out->client_key && !out->client_certificate)
        strv_add(&out->warnings, "OTEL_EXPORTER_OTLP_CLIENT_KEY is ignored without a client certificate");
    return read_url(url, out, err);
}

void otlp_options_free(struct otlp_options *options)
{
    free(options->url);
    strv_free(&options->warnings);
}
