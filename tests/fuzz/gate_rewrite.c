/* What the gate makes of a head: its fields, the swap, its path, and the messages that tell of it. */
#include "policy/util/http_path.h"
#include "policy/util/url.h"
#include "tracer/gate/channel.h"
#include "tracer/gate/proto/fields.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

/* The next hop must find the same end of the message as the gate did. */
static void require_same_body(const struct http_head *before, const struct http_head *after, size_t length)
{
    require(after->length == length && after->body.state == before->body.state &&
            after->body.remaining == before->body.remaining);
}

static void check_fields(const struct http_head *head, bool guarded)
{
    static struct needles stand_ins;
    if (!stand_ins.count)
        needles_add(&stand_ins, "standin/1", "realkey/2", 1);
    AUTO_BUF struct buf sent = {0};
    struct http_head again;
    struct error err;
    buf_printf(&sent, "GET / HTTP/1.%d\r\n", head->minor_version);
    bool upgrade =
        fields_add_request(head, &(struct field_changes){&stand_ins, guarded, guarded, guarded}, &sent);
    buf_add_str(&sent, "\r\n");
    require(http_parse_request((struct span){sent.data, sent.length}, &again, &err) == PARSE_DONE);
    require_same_body(head, &again, sent.length);
    require(!again.host.data && again.upgrade == upgrade);
    require(fields_override_request(head) || !fields_override_request(&again));
    require(fields_have_credentials(head) || !fields_have_credentials(&again));
}

/* What is sent is judged alike when it is read again, and has no dot segment left. */
static void check_path(struct span target)
{
    AUTO_BUF struct buf sent = {0}, judged = {0}, sent_again = {0}, judged_again = {0};
    struct error err;
    if (http_path_normalise(target, &sent, &judged, &err) < 0)
        return;
    require(judged.data[0] == '/' && strlen(judged.data) == judged.length);
    require(!strstr(judged.data, "/../") && !strstr(judged.data, "/./") && !strstr(judged.data, "//"));
    require(http_path_normalise((struct span){sent.data, sent.length}, &sent_again, &judged_again, &err) ==
            0);
    require(strcmp(judged.data, judged_again.data) == 0 && strcmp(sent.data, sent_again.data) == 0);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct span text = {data, size};
    struct http_head head, again;
    struct message message;
    struct error err;
    if (http_parse_request(text, &head, &err) == PARSE_DONE) {
        check_fields(&head, false);
        check_fields(&head, true);
        check_path(url_split(head.target).rest);
    }
    if (http_parse_response(text, &head, &err) == PARSE_DONE) {
        AUTO_BUF struct buf passed = {0};
        fields_add_response(text, &head, &passed);
        require(http_parse_response((struct span){passed.data, passed.length}, &again, &err) == PARSE_DONE);
        require_same_body(&head, &again, passed.length);
    }
    if (message_decode(text, &message))
        require(message.text[MESSAGE_TEXTS - 1] + strlen(message.text[MESSAGE_TEXTS - 1]) + 1 == data + size);
    return 0;
}
