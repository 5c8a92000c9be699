/* SOCKS5 messages and the TLS ClientHello. Their first bytes differ, so one input serves both. */
#include "tracer/gate/proto/socks.h"
#include "tracer/gate/proto/tls.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

static void check_socks(struct span text)
{
    size_t length;
    bool anonymous;
    if (socks_parse_greeting(text, &length, &anonymous) == PARSE_DONE && length > text.length)
        abort();

    struct socks_message message, again;
    if (socks_parse_message(text, &message) != PARSE_DONE || !message.endpoint.port)
        return;
    AUTO_BUF struct buf written = {0};
    socks_add_message(&written, message.code, &message.endpoint);
    if (message.length > text.length ||
        socks_parse_message((struct span){written.data, written.length}, &again) != PARSE_DONE ||
        !endpoint_equal(&message.endpoint, &again.endpoint))
        abort();
}

/* Half of the stream gives the same name, or no answer yet. */
static void check_tls(struct span text)
{
    char name[HOST_SIZE], early[HOST_SIZE];
    if (tls_server_name(text, name) != PARSE_DONE)
        return;
    enum parse_result half = tls_server_name((struct span){text.data, text.length / 2}, early);
    if (half != PARSE_PARTIAL && (half != PARSE_DONE || strcmp(name, early) != 0))
        abort();
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    check_socks((struct span){data, size});
    check_tls((struct span){data, size});
    return 0;
}
