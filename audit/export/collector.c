#include "audit/export/collector.h"

#include "audit/mask/mask.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <jansson.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <zlib.h>

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define GZIP_MEMORY_LEVEL 8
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
    bool gzip;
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
    if (options->gzip)
        add_header(collector, "Content-Encoding: gzip");
    mask_text(NULL, MASK_COMMAND, options->url, &collector->shown_url);
    collector->retry_ms = options->retry_ms;
    collector->gzip = options->gzip;
    curl->easy_setopt(handle, CURLOPT_URL, options->url);
    curl->easy_setopt(handle, CURLOPT_HTTPHEADER, collector->headers);
    curl->easy_setopt(handle, CURLOPT_USERAGENT, "agenttrace/" AGENTTRACE_VERSION);
    curl->easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
    curl->easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)options->timeout_ms);
    curl->easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_response);
    curl->easy_setopt(handle, CURLOPT_ERRORBUFFER, collector->failure);
    if (options->certificate)
        curl->easy_setopt(handle, CURLOPT_CAINFO, options->certificate);
    curl->easy_setopt(handle, CURLOPT_SSLCERT, options->client_certificate);
    curl->easy_setopt(handle, CURLOPT_SSLKEY, options->client_certificate ? options->client_key : NULL);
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

/* A login page or a web server's catch-all says 200 too. A collector answers with a JSON object; some send
 * nothing in place of an empty one. */
static bool is_collector_answer(const struct collector *collector, const struct buf *response)
{
    const char *type = NULL;
    collector->curl.easy_getinfo(collector->handle, CURLINFO_CONTENT_TYPE, &type);
    if (response->length == 0)
        return !type || !strcasestr(type, "html");
    json_t *root = json_loadb(response->data, response->length, 0, NULL);
    bool is_object = json_is_object(root);
    json_decref(root);
    return is_object;
}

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
    bool success = status >= 200 && status < 300;
    if (success && is_collector_answer(collector, response))
        return ATTEMPT_TAKEN;
    *asked_ms = MIN(MAX(seconds, 0), INT_MAX / 1000) * 1000;
    int shown = (int)MIN(strcspn(buf_str(response), "\r\n"), 200);
    error_fill(err, 0, "it answered HTTP %ld%s%s%.*s", status, success ? ", but not as a collector does" : "",
               shown ? ": " : "", shown, buf_str(response));
    return status == 429 || (status >= 502 && status <= 504) ? ATTEMPT_AGAIN : ATTEMPT_REFUSED;
}

static int compress_request(const struct buf *request, char **out, size_t *length, struct error *err)
{
    z_stream stream = {.next_in = (Bytef *)request->data, .avail_in = (uInt)request->length};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_set(err, ENOMEM, "cannot compress a request");
    stream.avail_out = (uInt)deflateBound(&stream, request->length);
    stream.next_out = (Bytef *)(*out = xmalloc(stream.avail_out));
    int result = deflate(&stream, Z_FINISH);
    *length = stream.total_out;
    deflateEnd(&stream);
    return result == Z_STREAM_END ? 0 : error_set(err, 0, "cannot compress a request");
}

int collector_post(struct collector *collector, const struct buf *request, struct buf *response,
                   struct error *err)
{
    const struct curl_api *curl = &collector->curl;
    AUTO_FREE char *compressed = NULL;
    size_t length = request->length;
    if (collector->gzip && compress_request(request, &compressed, &length, err) < 0)
        return -1;
    curl->easy_setopt(collector->handle, CURLOPT_POSTFIELDS, compressed ?: request->data);
    curl->easy_setopt(collector->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)length);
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
