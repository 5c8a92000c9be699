#include "tracer/gate/relay/cipher.h"

#include "policy/util/alloc.h"
#include "tracer/gate/relay/authority.h"

#define RECORD_SIZE 16384

static const unsigned char http_1[] = "\x08http/1.1\x08http/1.0";
#define HTTP_1_1_LENGTH 9

static SSL_CTX *accepting, *connecting;

struct cipher {
    SSL *ssl;
    BIO *input, *output; /* owned by `ssl` */
    const char *failure;
    bool ready;
    bool heard_goodbye;
};

static int choose_protocol(SSL *ssl, const unsigned char **out, unsigned char *out_length,
                           const unsigned char *offered, unsigned offered_length, void *context)
{
    (void)ssl, (void)context;
    return openssl.SSL_select_next_proto((unsigned char **)out, out_length, http_1, sizeof http_1 - 1,
                                         offered, offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = openssl.SSL_CTX_new(method);
    if (!context)
        return NULL;
    openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, NULL);
    openssl.SSL_CTX_ctrl(context, SSL_CTRL_SET_SESS_CACHE_MODE, SSL_SESS_CACHE_OFF, NULL);
    openssl.SSL_CTX_ctrl(context, SSL_CTRL_MODE, SSL_MODE_RELEASE_BUFFERS, NULL);
    openssl.SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    return context;
}

/* One certificate at a time, so that a damaged one costs only itself. */
static void add_roots(struct span roots)
{
    static const char start[] = "-----BEGIN ";
    for (const char *at; (at = memmem(roots.data, roots.length, start, strlen(start)));) {
        span_take(&roots, at - roots.data);
        BIO *text = openssl.BIO_new_mem_buf(roots.data, (int)roots.length);
        X509 *root = text ? openssl.PEM_read_bio_X509_AUX(text, NULL, NULL, NULL) : NULL;
        if (root)
            openssl.X509_STORE_add_cert(openssl.SSL_CTX_get_cert_store(connecting), root);
        openssl.X509_free(root);
        openssl.BIO_free(text);
        span_take(&roots, strlen(start));
    }
}

int cipher_set_up(struct span roots, struct error *err)
{
    if (!(accepting = new_context(openssl.TLS_server_method())) ||
        !(connecting = new_context(openssl.TLS_client_method())))
        return error_set(err, 0, "cannot set up TLS: %s", openssl_failure());
    openssl.SSL_CTX_set_num_tickets(accepting, 0);
    openssl.SSL_CTX_set_alpn_select_cb(accepting, choose_protocol, NULL);
    openssl.SSL_CTX_set_alpn_protos(connecting, http_1, HTTP_1_1_LENGTH);
    openssl.SSL_CTX_set_verify(connecting, SSL_VERIFY_PEER, NULL);
    /* As curl does, trust any certificate that the user lists, though it be no root. */
    openssl.X509_VERIFY_PARAM_set_flags(openssl.SSL_CTX_get0_param(connecting), X509_V_FLAG_PARTIAL_CHAIN);
    add_roots(roots);
    return 0;
}

static struct cipher *cipher_new(SSL_CTX *context)
{
    struct cipher *cipher = xcalloc(1, sizeof *cipher);
    cipher->ssl = openssl.SSL_new(context);
    cipher->input = openssl.BIO_new(openssl.BIO_s_mem());
    cipher->output = openssl.BIO_new(openssl.BIO_s_mem());
    if (!cipher->ssl || !cipher->input || !cipher->output)
        abort(); /* out of memory, as in xmalloc() */
    openssl.SSL_set_bio(cipher->ssl, cipher->input, cipher->output);
    return cipher;
}

struct cipher *cipher_accept(const struct endpoint *site)
{
    struct cipher *cipher = cipher_new(accepting);
    openssl.SSL_set_accept_state(cipher->ssl);
    if (!authority_certify(cipher->ssl, site))
        cipher->failure = "no certificate can be made for this name";
    return cipher;
}

struct cipher *cipher_connect(const struct endpoint *site)
{
    struct cipher *cipher = cipher_new(connecting);
    X509_VERIFY_PARAM *wanted = openssl.SSL_get0_param(cipher->ssl);
    char address[INET6_ADDRSTRLEN];
    openssl.SSL_set_connect_state(cipher->ssl);
    openssl.X509_VERIFY_PARAM_set_hostflags(wanted, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool named = site->host[0]
                     ? openssl.X509_VERIFY_PARAM_set1_host(wanted, site->host, 0) &&
                           openssl.SSL_ctrl(cipher->ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME,
                                            TLSEXT_NAMETYPE_host_name, (void *)site->host)
                     : openssl.X509_VERIFY_PARAM_set1_ip_asc(wanted, ip_format(&site->address, address));
    if (!named)
        cipher->failure = "no certificate can be checked against this name";
    return cipher;
}

static void note_stop(struct cipher *cipher, int result)
{
    int cause = openssl.SSL_get_error(cipher->ssl, result);
    long verification = openssl.SSL_get_verify_result(cipher->ssl);
    if (cause == SSL_ERROR_ZERO_RETURN)
        cipher->heard_goodbye = true;
    else if (cause != SSL_ERROR_WANT_READ)
        cipher->failure = verification == X509_V_OK ? openssl_failure()
                                                    : openssl.X509_verify_cert_error_string(verification);
}

void cipher_decrypt(struct cipher *cipher, struct span bytes, struct buf *plain)
{
    if (cipher->failure)
        return;
    openssl.ERR_clear_error();
    if (bytes.length)
        openssl.BIO_write(cipher->input, bytes.data, (int)bytes.length);
    int result = cipher->ready ? 1 : openssl.SSL_do_handshake(cipher->ssl);
    cipher->ready = result == 1;
    char record[RECORD_SIZE];
    while (result > 0 && (result = openssl.SSL_read(cipher->ssl, record, sizeof record)) > 0)
        buf_add(plain, record, result);
    note_stop(cipher, result);
}

void cipher_encrypt(struct cipher *cipher, struct span plain)
{
    openssl.ERR_clear_error();
    if (!cipher->failure && plain.length &&
        (!cipher->ready || openssl.SSL_write(cipher->ssl, plain.data, (int)plain.length) <= 0))
        cipher->failure = "data cannot be encrypted";
}

void cipher_say_goodbye(struct cipher *cipher)
{
    if (cipher_is_ready(cipher))
        openssl.SSL_shutdown(cipher->ssl);
}

void cipher_take_output(struct cipher *cipher, struct buf *out)
{
    long length = openssl.BIO_ctrl(cipher->output, BIO_CTRL_PENDING, 0, NULL);
    if (length > 0 && openssl.BIO_read(cipher->output, buf_reserve(out, length), (int)length) == length)
        buf_truncate(out, out->length + length);
}

bool cipher_is_ready(const struct cipher *cipher)
{
    return cipher->ready && !cipher->failure;
}

bool cipher_heard_goodbye(const struct cipher *cipher)
{
    return cipher->heard_goodbye;
}

const char *cipher_failure(const struct cipher *cipher)
{
    return cipher->failure;
}

void cipher_free(struct cipher *cipher)
{
    openssl.SSL_free(cipher->ssl);
    free(cipher);
}
