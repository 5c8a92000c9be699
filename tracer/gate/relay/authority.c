#include "tracer/gate/relay/authority.h"

#include "policy/util/alloc.h"
#include "policy/util/map.h"

#include <inttypes.h>
#include <string.h>

#define DAY_SECONDS (24L * 3600)
#define LIFE_DAYS 365

/* A wildcard lets a client ask for any number of names. */
#define CERTIFICATES_KEPT 256

static struct {
    EVP_PKEY *key;
    X509 *certificate;
    EVP_PKEY *site_key;      /* all sites share it: making a key takes longer than a handshake */
    struct map certificates; /* by subject alternative name */
} authority;

/* Each extension is a name and a value, as in OpenSSL's configuration; NULL ends them. */
static X509 *issue(EVP_PKEY *key, const char *role, const char *const *extensions)
{
    X509 *made = openssl.X509_new(), *issuer = authority.certificate ?: made;
    uint64_t serial = 0;
    bool done = made && openssl.RAND_bytes((unsigned char *)&serial, sizeof serial) == 1;
    /* Clients take a common name for a host name and hold it against the constraints, so there is none. */
    AUTO_FREE char *subject = xasprintf("agenttrace %s %016" PRIx64, role, serial);
    done = done && openssl.X509_set_version(made, X509_VERSION_3) &&
           openssl.ASN1_INTEGER_set_uint64(openssl.X509_get_serialNumber(made), serial) &&
           openssl.X509_gmtime_adj(openssl.X509_getm_notBefore(made), -DAY_SECONDS) &&
           openssl.X509_gmtime_adj(openssl.X509_getm_notAfter(made), LIFE_DAYS * DAY_SECONDS) &&
           openssl.X509_NAME_add_entry_by_txt(openssl.X509_get_subject_name(made), "O", MBSTRING_ASC,
                                              (const unsigned char *)subject, -1, -1, 0) &&
           openssl.X509_set_issuer_name(made, openssl.X509_get_subject_name(issuer)) &&
           openssl.X509_set_pubkey(made, key);
    X509V3_CTX context = {0};
    openssl.X509V3_set_ctx(&context, issuer, made, NULL, NULL, 0);
    for (; done && *extensions; extensions += 2) {
        X509_EXTENSION *extension = openssl.X509V3_EXT_nconf(NULL, &context, extensions[0], extensions[1]);
        done = extension && openssl.X509_add_ext(made, extension, -1);
        openssl.X509_EXTENSION_free(extension);
    }
    if (done && openssl.X509_sign(made, authority.key, openssl.EVP_sha256()))
        return made;
    openssl.X509_free(made);
    return NULL;
}

/* The labels at a glob's end that have no wildcard: "example.com" for "api-*.example.com". */
static const char *fixed_domain(const char *glob)
{
    const char *domain = glob;
    for (const char *at = glob; *at; at++)
        if (!strchr("abcdefghijklmnopqrstuvwxyz0123456789-_.", *at))
            domain = strchr(at, '.') ? strchr(at, '.') + 1 : "";
    return domain;
}

/* Leaves `out` empty if some glob can match any name. */
static void write_constraints(const struct strv *names, struct buf *out)
{
    /* A kind of name that no entry mentions would be free, so there is one of each that matches nothing. */
    buf_add_str(out, "critical,permitted;DNS:invalid,permitted;IP:0.0.0.0/255.255.255.255");
    for (size_t i = 0; i < names->count; i++) {
        struct ip_address address;
        const char *name = names->items[i];
        if (ip_parse(name, &address)) {
            buf_printf(out, ",permitted;IP:%s/%s", name,
                       address.family == AF_INET ? "255.255.255.255"
                                                 : "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff");
        } else if (*fixed_domain(name)) {
            buf_printf(out, ",permitted;DNS:%s", fixed_domain(name));
        } else {
            buf_truncate(out, 0);
            return;
        }
    }
}

int authority_make(const struct strv *names, struct buf *certificate, struct error *err)
{
    AUTO_BUF struct buf constraints = {0};
    write_constraints(names, &constraints);
    /* Python 3.13 and other strict verifiers want the key identifiers and the key usage. */
    const char *const extensions[] = {"basicConstraints",
                                      "critical,CA:TRUE,pathlen:0",
                                      "keyUsage",
                                      "critical,keyCertSign,cRLSign",
                                      "subjectKeyIdentifier",
                                      "hash",
                                      constraints.length ? "nameConstraints" : NULL,
                                      constraints.data,
                                      NULL};
    BIO *text = openssl.BIO_new(openssl.BIO_s_mem());
    bool done = text && (authority.key = openssl.EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256")) &&
                (authority.site_key = openssl.EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256")) &&
                (authority.certificate = issue(authority.key, "session CA", extensions)) &&
                openssl.PEM_write_bio_X509(text, authority.certificate);
    char *bytes = NULL;
    long length = done ? openssl.BIO_ctrl(text, BIO_CTRL_INFO, 0, &bytes) : 0;
    if (done)
        buf_add(certificate, bytes, length);
    openssl.BIO_free(text);
    return done ? 0 : error_set(err, 0, "cannot make the session's CA: %s", openssl_failure());
}

static void free_certificate(void *certificate)
{
    openssl.X509_free(certificate);
}

bool authority_certify(SSL *ssl, const struct endpoint *site)
{
    char address[INET6_ADDRSTRLEN];
    AUTO_FREE char *name = site->host[0] ? xasprintf("DNS:%s", site->host)
                                         : xasprintf("IP:%s", ip_format(&site->address, address));
    if (authority.certificates.count >= CERTIFICATES_KEPT)
        map_free(&authority.certificates, free_certificate);
    struct map_entry *entry = map_entry_str(&authority.certificates, name);
    if (!entry->value && authority.certificate)
        entry->value =
            issue(authority.site_key, "gate",
                  (const char *const[]){"basicConstraints", "critical,CA:FALSE", "keyUsage",
                                        "critical,digitalSignature", "extendedKeyUsage", "serverAuth",
                                        "subjectKeyIdentifier", "hash", "authorityKeyIdentifier",
                                        "keyid:always", "subjectAltName", name, NULL});
    return entry->value && openssl.SSL_use_certificate(ssl, entry->value) &&
           openssl.SSL_use_PrivateKey(ssl, authority.site_key);
}
