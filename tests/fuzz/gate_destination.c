/* What users write: --allow values, NO_PROXY lists and proxy URLs. */
#include "policy/util/alloc.h"
#include "tracer/gate/proto/host_set.h"
#include "tracer/gate/upstream.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    struct upstream upstream = {.bypass = xstrndup(data, size)};
    struct host_set destination;
    struct error err;
    if (host_set_parse(span_of(upstream.bypass), &destination, &err) == 0 && !destination.subdomains_only &&
        !host_set_covers(&destination, &destination.base))
        abort();

    AUTO_BUF struct buf field = {0};
    if (proxy_parse(upstream.bypass, &upstream.plain, &err) == 0)
        proxy_add_authorization(&upstream.plain, &field);
    upstream.tunnels.protocol = PROXY_HTTP;
    upstream_choose(&upstream, &(struct endpoint){.host = "a.test", .port = 443}, false);
    upstream_free(&upstream);
    return 0;
}
