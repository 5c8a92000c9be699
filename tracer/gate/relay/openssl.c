#include "tracer/gate/relay/openssl.h"

#include <dlfcn.h>

struct openssl_api openssl;

int openssl_load(struct error *err)
{
    void *library = dlopen("libssl.so.3", RTLD_NOW);
    if (!library)
        return error_set(err, 0, "secrets, http_rules and https:// proxies need OpenSSL 3: %s", dlerror());
#define LOAD(name)                               \
    if (!(openssl.name = dlsym(library, #name))) \
        return error_set(err, 0, "this OpenSSL lacks " #name);
    OPENSSL_FUNCTIONS(LOAD)
    if (!openssl.OPENSSL_init_ssl(OPENSSL_INIT_LOAD_CONFIG | OPENSSL_INIT_LOAD_SSL_STRINGS, NULL))
        return error_set(err, 0, "OpenSSL cannot start: %s", openssl_failure());
    return 0;
}

const char *openssl_failure(void)
{
    return openssl.ERR_reason_error_string(openssl.ERR_peek_last_error()) ?: "unknown error";
}
