#include "cli/run/network/trust.h"

#include "cli/run/network/java.h"
#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/span.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#define BUNDLE_MAX ((size_t)16 << 20)

/* Debian, Fedora, SUSE and Alpine. The first that exists counts. */
static const char *const system_bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                             "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                             "/etc/ssl/cert.pem"};

/* The file that one of these names replaces a client's roots, or with the second kind adds to them. */
static const char *const replacing_variables[] = {"SSL_CERT_FILE",      "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
                                                  "REQUESTS_CA_BUNDLE", "PIP_CERT",       "CARGO_HTTP_CAINFO",
                                                  "npm_config_cafile",  "AWS_CA_BUNDLE"};
static const char *const adding_variables[] = {"NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "DENO_CERT"};

int trust_add_layer(struct run *run, struct trust *trust, struct error *err)
{
    const char *path = trust->directory.path = scratch_temporary_path(run->session_id, "-ca");
    policy_protect(run->draft, &(struct protection){.path = path});
    return policy_grant(
        run->draft,
        &(struct grant){
            .kind = GRANT_READ, .pattern = path, .literal = true, .name = "session-ca", .source = "the gate"},
        err);
}

/* Only certificates are copied: such a file may hold a private key too, and the session reads the copy. */
static int add_certificates(const char *path, struct strv *seen, struct buf *out)
{
    static const char start[] = "-----BEGIN CERTIFICATE-----", end[] = "-----END CERTIFICATE-----";
    AUTO_BUF struct buf text = {0};
    AUTO_FREE char *resolved = realpath(path, NULL);
    if (resolved && strv_contains(seen, resolved))
        return 0;
    if (!resolved || file_read_at(AT_FDCWD, resolved, BUNDLE_MAX, &text) < 0)
        return -1;
    strv_add(seen, resolved);
    for (const char *at = buf_str(&text), *stop; (at = strstr(at, start)) && (stop = strstr(at, end));
         at = stop)
        buf_printf(out, "%.*s%s\n", (int)(stop - at), at, end);
    return 0;
}

static void add_named(const struct run *run, const char *const *variables, size_t count, struct strv *seen,
                      struct buf *out)
{
    for (size_t i = 0; i < count; i++) {
        const char *path = run_getenv(run, variables[i]) ?: getenv(variables[i]);
        /* What another session left in the environment is gone with that session. */
        if (path && *path && !strstr(path, SCRATCH_PREFIX) && add_certificates(path, seen, out) < 0)
            run_say(run, "warning: %s: cannot read %s: %s", variables[i], path, strerror(errno));
    }
}

/* OpenSSL looks only at the files that are named by a hash. */
static void add_directories(const char *list, struct strv *seen, struct buf *out)
{
    for (struct span rest = span_of(list); rest.length;) {
        struct span directory = span_split(&rest, ':');
        AUTO_FREE char *pattern = xasprintf("%.*s/????????.[0-9]", (int)directory.length, directory.data);
        glob_t found = {0};
        glob(pattern, 0, NULL, &found);
        for (size_t i = 0; i < found.gl_pathc; i++)
            add_certificates(found.gl_pathv[i], seen, out);
        globfree(&found);
    }
}

void trust_read_roots(const struct run *run, struct trust *trust)
{
    AUTO_STRV struct strv seen = {0};
    for (size_t i = 0;
         i < COUNT_OF(system_bundles) && add_certificates(system_bundles[i], &seen, &trust->roots) < 0;)
        i++;
    trust->system_length = trust->roots.length;
    add_named(run, replacing_variables, COUNT_OF(replacing_variables), &seen, &trust->roots);
    add_named(run, adding_variables, COUNT_OF(adding_variables), &seen, &trust->roots);
    add_directories(run_getenv(run, "SSL_CERT_DIR") ?: "", &seen, &trust->roots);
}

static int install_file(const struct trust *trust, const char *name, struct span contents, char **path,
                        struct error *err)
{
    *path = xasprintf("%s/%s", trust->directory.path, name);
    AUTO_CLOSE int fd = openat(trust->directory.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
    /* The modes are for a session that runs as another user. */
    if (fd < 0 || fd_write_all(fd, contents.data, contents.length) < 0 || fchmod(fd, 0444) < 0 ||
        fchmod(trust->directory.fd, 0755) < 0)
        return error_set(err, errno, "cannot write %s", *path);
    return 0;
}

int trust_make_directory(struct trust *trust, struct error *err)
{
    return trust->directory.path ? scratch_make(&trust->directory, err) : 0;
}

/* wget has no variable for its roots, but one for its system-wide settings. */
static int install_for_wget(struct run *run, const struct trust *trust, const char *roots, struct error *err)
{
    AUTO_BUF struct buf settings = {0};
    AUTO_FREE char *path = NULL;
    if (run_getenv(run, "SYSTEM_WGETRC"))
        return 0;
    if (file_read_at(AT_FDCWD, "/etc/wgetrc", BUNDLE_MAX, &settings) < 0)
        buf_truncate(&settings, 0);
    buf_printf(&settings, "\nca_certificate = %s\n", roots);
    if (install_file(trust, "wgetrc", span_of(settings.data), &path, err) < 0)
        return -1;
    run_setenv(run, "SYSTEM_WGETRC", path);
    return 0;
}

int trust_install(struct run *run, struct trust *trust, const char *certificate, struct error *err)
{
    AUTO_BUF struct buf all = {0}, store = {0};
    AUTO_FREE char *whole = NULL, *added = NULL, *for_java = NULL;
    buf_printf(&all, "%s%s", buf_str(&trust->roots), certificate);
    java_make_trust_store(all.data, &store);
    if (install_file(trust, "roots.pem", span_of(all.data), &whole, err) < 0 ||
        install_file(trust, "added.pem", span_of(all.data + trust->system_length), &added, err) < 0 ||
        install_file(trust, "roots.jks", (struct span){store.data, store.length}, &for_java, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(replacing_variables); i++)
        run_setenv(run, replacing_variables[i], whole);
    for (size_t i = 0; i < COUNT_OF(adding_variables); i++)
        run_setenv(run, adding_variables[i], added);
    java_set_property(run, "javax.net.ssl.trustStore", for_java);
    java_set_property(run, "javax.net.ssl.trustStoreType", "JKS");
    return install_for_wget(run, trust, whole, err);
}

void trust_finish(const struct run *run, struct trust *trust)
{
    struct error err;
    if (scratch_remove(&trust->directory, &err) < 0)
        run_say(run, "warning: %s", err.message);
    buf_free(&trust->roots);
}
