#include "audit/export/collector.h"

#include "audit/mask/mask.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/url.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#define CONNECT_TIMEOUT_S 10L
#define REQUEST_TIMEOUT_S 30L
#define FIRST_PAUSE_MS 500
#define LONGEST_PAUSE_MS 30000
#define LONGEST_RESPONSE (1 << 20)

#define CURL_FUNCTIONS(EACH) \
    EACH(easy_init)          \
    EACH(easy_setopt)        \
    EACH(easy_perform)       \
    EACH(easy_getinfo)       \
    EACH(easy_strerror)      \
    EACH(easy_unescape)      \
    EACH(easy_cleanup)       \
    EACH(slist_append)       \
    EACH(slist_free_all)     \
    EACH(free)

struct curl_api {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
};

struct collector {
    struct curl_api curl;
    CURL *handle;
    struct curl_slist *headers;
    struct buf shown_url; /* without its credentials */
    int64_t retry_ms;
    char failure[CURL_ERROR_SIZE];
};

/* The library stays loaded: its TLS libraries register exit handlers. */
static int load_curl(struct curl_api *curl, struct error *err)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library && !(library = dlopen("libcurl-gnutls.so.4", RTLD_NOW)))
        return error_set(err, 0, "--otlp needs libcurl (the package libcurl4), which cannot be loaded");
#define LOAD(name)                                     \
    if (!(curl->name = dlsym(library, "curl_" #name))) \
        return error_set(err, 0, "this libcurl lacks curl_" #name);
    CURL_FUNCTIONS(LOAD)
    return 0;
}

static size_t keep_response(char *bytes, size_t size, size_t count, void *context)
{
    struct buf *response = context;
    if (response->length < LONGEST_RESPONSE)
        buf_add(response, bytes, size * count);
    return size * count;
}

static void add_header(struct collector *collector, const char *line)
{
    collector->headers = collector->curl.slist_append(collector->headers, line);
}

/* An error never quotes the text, which usually holds a token. */
static int add_user_headers(struct collector *collector, const char *list, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(list ? list : "");
    char *rest = NULL;
    for (char *item = strtok_r(copy, ",", &rest); item; item = strtok_r(NULL, ",", &rest)) {
        item += strspn(item, " ");
        const char *equals = strchr(item, '=');
        char *value = equals ? collector->curl.easy_unescape(collector->handle, equals + 1, 0, NULL) : NULL;
        AUTO_FREE char *line = value ? xasprintf("%.*s: %s", (int)strcspn(item, " ="), item, value) : NULL;
        collector->curl.free(value);
        if (!line || equals == item || strpbrk(line, "\r\n"))
            return error_set(err, 0, "OTEL_EXPORTER_OTLP_HEADERS must be a list of NAME=VALUE");
        add_header(collector, line);
    }
    return 0;
}

static char *logs_url(const char *url)
{
    const char *path = url_split(span_of(url)).rest.data, *query = path + (*path == '/');
    if (*query && !strchr("?#", *query))
        return xstrdup(url);
    return xasprintf("%.*s/v1/logs%s", (int)(path - url), url, query);
}

int collector_open(const struct otlp_options *options, struct collector **out, struct error *err)
{
    AUTO_COLLECTOR struct collector *collector = xcalloc(1, sizeof *collector);
    const struct curl_api *curl = &collector->curl;
    if (load_curl(&collector->curl, err) < 0)
        return -1;
    CURL *handle = collector->handle = curl->easy_init();
    if (!handle)
        return error_set(err, 0, "libcurl cannot start");
    add_header(collector, "Content-Type: application/json");
    add_header(collector, "Expect:");
    if (add_user_headers(collector, options->headers, err) < 0)
        return -1;
    AUTO_FREE char *url = logs_url(options->url);
    mask_text(NULL, MASK_COMMAND, url, &collector->shown_url);
    collector->retry_ms = options->retry_ms;
    curl->easy_setopt(handle, CURLOPT_URL, url);
    curl->easy_setopt(handle, CURLOPT_HTTPHEADER, collector->headers);
    curl->easy_setopt(handle, CURLOPT_USERAGENT, "agenttrace/" AGENTTRACE_VERSION);
    curl->easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl->easy_setopt(handle, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_S);
    curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_response);
    curl->easy_setopt(handle, CURLOPT_ERRORBUFFER, collector->failure);
    const char *authority = getenv("OTEL_EXPORTER_OTLP_CERTIFICATE");
    if (authority && *authority)
        curl->easy_setopt(handle, CURLOPT_CAINFO, authority);
    *out = TAKE(collector);
    return 0;
}

void collector_close(struct collector *collector)
{
    if (!collector)
        return;
    if (collector->handle) {
        collector->curl.easy_cleanup(collector->handle);
        collector->curl.slist_free_all(collector->headers);
    }
    buf_free(&collector->shown_url);
    free(collector);
}

static bool is_transient(CURLcode code)
{
    return code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST ||
           code == CURLE_OPERATION_TIMEDOUT || code == CURLE_GOT_NOTHING || code == CURLE_SEND_ERROR ||
           code == CURLE_RECV_ERROR || code == CURLE_PARTIAL_FILE || code == CURLE_HTTP2 ||
           code == CURLE_HTTP2_STREAM;
}

enum attempt {
    ATTEMPT_TAKEN,
    ATTEMPT_AGAIN,
    ATTEMPT_REFUSED,
};

/* *asked_ms is what Retry-After asks for, or 0. */
static enum attempt attempt(struct collector *collector, struct buf *response, int64_t *asked_ms,
                            struct error *err)
{
    const struct curl_api *curl = &collector->curl;
    buf_truncate(response, 0);
    *asked_ms = 0;
    CURLcode code = curl->easy_perform(collector->handle);
    if (code != CURLE_OK) {
        error_fill(err, 0, "%s", *collector->failure ? collector->failure : curl->easy_strerror(code));
        return is_transient(code) ? ATTEMPT_AGAIN : ATTEMPT_REFUSED;
    }
    long status = 0;
    curl_off_t seconds = 0;
    curl->easy_getinfo(collector->handle, CURLINFO_RESPONSE_CODE, &status);
    curl->easy_getinfo(collector->handle, CURLINFO_RETRY_AFTER, &seconds);
    if (status >= 200 && status < 300)
        return ATTEMPT_TAKEN;
    *asked_ms = MIN(MAX(seconds, 0), INT_MAX / 1000) * 1000;
    int shown = (int)MIN(strcspn(buf_str(response), "\r\n"), 200);
    error_fill(err, 0, "it answered HTTP %ld%s%.*s", status, shown ? ": " : "", shown, buf_str(response));
    return status == 429 || (status >= 502 && status <= 504) ? ATTEMPT_AGAIN : ATTEMPT_REFUSED;
}

int collector_post(struct collector *collector, const struct buf *request, struct buf *response,
                   struct error *err)
{
    const struct curl_api *curl = &collector->curl;
    curl->easy_setopt(collector->handle, CURLOPT_POSTFIELDS, request->data);
    curl->easy_setopt(collector->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->length);
    curl->easy_setopt(collector->handle, CURLOPT_WRITEDATA, response);
    int64_t start_ns = clock_steady_ns(), backoff_ms = FIRST_PAUSE_MS;
    for (int tries = 1;; tries++, backoff_ms = MIN(backoff_ms * 2, LONGEST_PAUSE_MS)) {
        int64_t asked_ms;
        enum attempt result = attempt(collector, response, &asked_ms, err);
        if (result == ATTEMPT_TAKEN)
            return 0;
        /* The jitter keeps a fleet from coming back all at once. */
        int64_t elapsed_ns = clock_steady_ns() - start_ns;
        int64_t pause_ms = MAX(asked_ms, backoff_ms * 3 / 4 + elapsed_ns % (backoff_ms / 2));
        if (result == ATTEMPT_REFUSED || elapsed_ns / NS_PER_MS + pause_ms > collector->retry_ms)
            return error_prefix(err, "cannot send to %s (%d %s)", collector->shown_url.data, tries,
                                tries == 1 ? "try" : "tries");
        poll(NULL, 0, (int)pause_ms);
    }
}
