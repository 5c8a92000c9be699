#include "cli/run/secrets/binding.h"

#include "cli/run/secrets/stand_in.h"
#include "policy/profile/rule_text.h"
#include "policy/secrets.h"
#include "policy/util/alloc.h"
#include "policy/util/base64.h"
#include "policy/util/program.h"
#include "policy/util/text.h"
#include "tracer/gate/messages.h"
#include "tracer/gate/proto/host_set.h"

#include <ctype.h>

#define VALUE_MAX 16384
#define OUTPUT_MAX ((size_t)1 << 20)

/* Forges ignore the user name that comes with a token. */
#define TOKEN_USER "x-access-token"

/* Without a port it is these two, as for --allow. */
static void add_host(struct secret *secret, const char *glob, uint16_t port)
{
    const uint16_t ports[] = {port ?: 443, 80};
    for (size_t i = 0; i < (port ? 1 : COUNT_OF(ports)); i++)
        *ARRAY_PUSH(secret->hosts, secret->host_count) = (struct secret_host){xstrdup(glob), ports[i]};
}

static int parse_host(const char *text, struct host_set *out, struct error *err)
{
    if (host_set_parse(span_of(text), out, err) < 0)
        return error_prefix(err, "host '%s'", text);
    if (!out->base.host[0] && out->prefix != (out->base.address.family == AF_INET ? 32 : 128))
        return error_set(err, 0, "host '%s': a secret is bound to one address, not to a network", text);
    return 0;
}

int binder_check_host(const char *host, struct error *err)
{
    return parse_host(host, &(struct host_set){0}, err);
}

static void add_hosts(struct secret *secret, const struct strv *hosts)
{
    for (size_t i = 0; i < hosts->count; i++) {
        struct host_set set;
        struct error ignored;
        char address[INET6_ADDRSTRLEN];
        if (parse_host(hosts->items[i], &set, &ignored) < 0) {
            /* A profile names a cloud's regional hosts so. */
            if (strpbrk(hosts->items[i], "*{"))
                add_host(secret, hosts->items[i], 0);
            continue;
        }
        const struct endpoint *base = &set.base;
        AUTO_FREE char *glob = xasprintf("%s%s", set.subdomains_only ? "**." : "",
                                         base->host[0] ? base->host : ip_format(&base->address, address));
        add_host(secret, glob, base->port);
        /* NO_PROXY makes clients connect to localhost directly, where only the address shows. */
        if (text_equal(glob, "localhost")) {
            add_host(secret, "127.0.0.1", base->port);
            add_host(secret, "::1", base->port);
        }
    }
}

static char *basic_header(const char *user, const char *password)
{
    AUTO_FREE char *pair = xasprintf("%s:%s", user, password);
    struct buf line = {0};
    buf_add_str(&line, "Authorization: Basic ");
    base64_add(&line, span_of(pair));
    return buf_take(&line);
}

static char *fill_header(const char *form, const char *value)
{
    const char *place = strstr(form, SECRET_PLACEHOLDER);
    return xasprintf("%.*s%s%s", (int)(place - form), form, value, place + strlen(SECRET_PLACEHOLDER));
}

static int check_value(const char *value, struct error *err)
{
    if (strlen(value) > VALUE_MAX)
        return error_set(err, 0, "the value is longer than %d bytes", VALUE_MAX);
    for (const char *c = value; *c; c++)
        if (iscntrl((unsigned char)*c))
            return error_set(err, 0,
                             "the value has a line break or a control character, so no header can carry it");
    return 0;
}

static int add_secret(const struct binder *binder, const struct binding *binding, struct secret **out,
                      struct error *err)
{
    struct secrets *secrets = binder->secrets;
    const struct secret_entry *entry = binder->entry;
    const char *known = NULL;
    for (size_t i = 0; i < secrets->count; i++) {
        *out = &secrets->items[i];
        if (!text_equal((*out)->value, binding->value))
            continue;
        if ((*out)->entry == entry && !(*out)->header && !binding->header && !binding->user &&
            !(entry && entry->user))
            return 0;
        known = (*out)->stand_in;
    }
    if (secrets->count == SECRETS_MAX)
        return error_set(err, 0, "a session has at most %d secrets", SECRETS_MAX);
    char *stand_in = known ? xstrdup(known) : stand_in_make(binding->value);
    if (!stand_in)
        return error_set(err, 0, "the value is too short: it needs %d letters or digits",
                         STAND_IN_MIN_RANDOM);
    struct secret *secret = *out = ARRAY_PUSH(secrets->items, secrets->count);
    *secret = (struct secret){.name = xstrdup(binding->name),
                              .value = xstrdup(binding->value),
                              .stand_in = stand_in,
                              .git_header = basic_header(binding->user ?: TOKEN_USER, binding->value),
                              .entry = entry};
    if (binding->header)
        secret->header = fill_header(binding->header, binding->value);
    else if (entry && entry->user)
        secret->header = basic_header(entry->user, binding->value);
    if (entry && entry->for_agent && binder->run->profile)
        rule_text_own_programs(binder->run->profile, &secret->agent_programs);
    return 0;
}

int binder_add(const struct binder *binder, const struct binding *binding, struct error *err)
{
    struct secret *secret = NULL;
    if (check_value(binding->value, err) < 0 || add_secret(binder, binding, &secret, err) < 0)
        return error_prefix(err, "secret %s", binding->name);
    add_hosts(secret, binding->hosts);
    /* The value is replaced wherever it is once all secrets are known, because a later one may read it here.
     */
    if (binding->is_variable) {
        run_setenv(binder->run, binding->name, secret->value);
        strv_remove(&binder->run->removed_variables, binding->name);
    }
    return 0;
}

const char *binder_variable(const struct binder *binder, const char *name)
{
    const struct run *run = binder->run;
    const char *passed = strv_contains(&run->removed_variables, name) ? NULL : run_getenv(run, name);
    const char *value = passed ?: getenv(name);
    return value && *value ? value : NULL;
}

int binder_run(const char *line, const struct strv *words, const char *directory, struct buf *out,
               struct error *err)
{
    AUTO_STRV struct strv argv = {0};
    const char *const start[] = {"sh", "-c", line, "sh"};
    for (size_t i = 0; i < COUNT_OF(start) + (words ? words->count : 0); i++)
        strv_add(&argv, i < COUNT_OF(start) ? start[i] : words->items[i - COUNT_OF(start)]);
    int status = program_run(&(struct program_call){.path = "/bin/sh",
                                                    .argv = (const char *const *)argv.items,
                                                    .directory = directory,
                                                    .limit = OUTPUT_MAX},
                             out, err);
    while (out->length && strchr("\r\n", out->data[out->length - 1]))
        buf_truncate(out, out->length - 1);
    return status;
}
