/* OpenSSL 3, which only the relay loads, and only when it has TLS to speak. Linked in, it would slow the
 * start of every command. */
#pragma once

#include "policy/util/error.h"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

// clang-format off
#define OPENSSL_FUNCTIONS(EACH) \
    EACH(ASN1_INTEGER_set_uint64) EACH(BIO_ctrl) EACH(BIO_free) EACH(BIO_new) EACH(BIO_new_mem_buf) \
    EACH(BIO_read) EACH(BIO_s_mem) EACH(BIO_write) EACH(ERR_clear_error) EACH(ERR_peek_last_error) \
    EACH(ERR_reason_error_string) EACH(EVP_PKEY_Q_keygen) EACH(EVP_sha256) EACH(OPENSSL_init_ssl) \
    EACH(PEM_read_bio_X509_AUX) EACH(PEM_write_bio_X509) EACH(RAND_bytes) EACH(SSL_CTX_ctrl) \
    EACH(SSL_CTX_get0_param) EACH(SSL_CTX_get_cert_store) EACH(SSL_CTX_new) EACH(SSL_CTX_set_alpn_protos) \
    EACH(SSL_CTX_set_alpn_select_cb) EACH(SSL_CTX_set_num_tickets) EACH(SSL_CTX_set_options) \
    EACH(SSL_CTX_set_verify) EACH(SSL_ctrl) EACH(SSL_do_handshake) EACH(SSL_free) EACH(SSL_get0_param) \
    EACH(SSL_get_error) EACH(SSL_get_verify_result) EACH(SSL_new) \
    EACH(SSL_read) EACH(SSL_select_next_proto) EACH(SSL_set_accept_state) EACH(SSL_set_bio) \
    EACH(SSL_set_connect_state) EACH(SSL_shutdown) EACH(SSL_use_PrivateKey) EACH(SSL_use_certificate) \
    EACH(SSL_write) EACH(TLS_client_method) EACH(TLS_server_method) EACH(X509V3_EXT_nconf) \
    EACH(X509V3_set_ctx) EACH(X509_EXTENSION_free) EACH(X509_NAME_add_entry_by_txt) \
    EACH(X509_STORE_add_cert) EACH(X509_VERIFY_PARAM_set1_host) EACH(X509_VERIFY_PARAM_set1_ip_asc) \
    EACH(X509_VERIFY_PARAM_set_flags) EACH(X509_VERIFY_PARAM_set_hostflags) EACH(X509_add_ext) \
    EACH(X509_free) EACH(X509_get_serialNumber) EACH(X509_get_subject_name) EACH(X509_getm_notAfter) \
    EACH(X509_getm_notBefore) EACH(X509_gmtime_adj) EACH(X509_new) EACH(X509_set_issuer_name) \
    EACH(X509_set_pubkey) EACH(X509_set_version) EACH(X509_sign) EACH(X509_verify_cert_error_string)
// clang-format on

struct openssl_api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is the member being declared
#define DECLARE(name) __typeof__(name) *name;
    OPENSSL_FUNCTIONS(DECLARE)
#undef DECLARE
};

extern struct openssl_api openssl;

/* Fills `openssl`, and lets the library read its configuration. Call it before the process is confined. */
MUST_USE int openssl_load(struct error *err);

/* The library's words for its last failure. The text is static. */
const char *openssl_failure(void);
