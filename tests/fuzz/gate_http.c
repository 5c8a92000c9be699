/* HTTP heads, the URLs in them, and body framing. */
#include "policy/util/url.h"
#include "tracer/gate/proto/http.h"

#include "policy/util/address.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* Where a body ends must not depend on how the stream was cut up. */
static void check_body(struct http_body whole, struct span bytes)
{
    struct http_body piecewise = whole;
    size_t length = http_body_scan(&whole, bytes), sum = 0;
    require(length <= bytes.length);
    while (bytes.length)
        sum += http_body_scan(&piecewise, span_take(&bytes, 1));
    require(sum == length && piecewise.state == whole.state);
}

static void check_request(struct span text, const struct http_head *head)
{
    struct http_head shorter;
    struct error err;
    require(head->length <= text.length);
    require(http_parse_request((struct span){text.data, head->length - 1}, &shorter, &err) == PARSE_PARTIAL);

    struct span fields = head->fields, name, value;
    while (http_next_field(&fields, &name, &value))
        require(name.length && !memchr(value.data, '\r', value.length) &&
                !memchr(value.data, 0, value.length));

    struct url url = url_split(head->target);
    struct endpoint endpoint, again;
    if (endpoint_parse(url.authority.data, url.authority.length, 80, &endpoint, &err) == 0) {
        char formatted[ENDPOINT_SIZE];
        endpoint_format(&endpoint, formatted);
        require(endpoint_parse(formatted, strlen(formatted), 0, &again, &err) == 0);
        require(endpoint_equal(&endpoint, &again));
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct span text = {data, size};
    struct http_head head;
    struct error err;
    if (http_parse_request(text, &head, &err) == PARSE_DONE) {
        check_request(text, &head);
        check_body(head.body, (struct span){data + head.length, size - head.length});
    }
    if (http_parse_response(text, &head, &err) == PARSE_DONE)
        check_body(head.body, (struct span){data + head.length, size - head.length});
    check_body((struct http_body){.state = BODY_CHUNK_START}, text);
    return 0;
}
