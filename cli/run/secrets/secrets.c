#include "cli/run/secrets/secrets.h"

#include "cli/directories.h"
#include "cli/options/arguments.h"
#include "cli/run/environment_file.h"
#include "cli/run/secrets/binding.h"
#include "cli/run/shown.h"
#include "policy/policy.h"
#include "policy/secrets.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/span.h"
#include "policy/util/text.h"

#include <fcntl.h>

#define FILE_MAX 65536

bool secrets_wanted(const struct run *run, const struct policy *policy)
{
    return arguments_values(run->arguments, "secret")->count || policy_secret_at(policy, 0);
}

/* Splits "NAME@HOST,HOST". The caller frees the name. */
static char *split_option(const char *text, struct strv *hosts)
{
    struct span rest = span_of(text), name = span_split(&rest, '@');
    while (rest.length) {
        struct span host = span_split(&rest, ',');
        strv_add_owned(hosts, xstrndup(host.data, host.length));
    }
    return xstrndup(name.data, name.length);
}

/* A wrong name is not quoted, because it may be the value itself. */
static int check(const char *name, const struct strv *hosts, struct error *err)
{
    if (hosts->count ? !variable_name_is_valid(name, strlen(name)) : !secret_tool_exists(name)) {
        AUTO_STRV struct strv words = {0};
        secret_tools_list(&words);
        AUTO_FREE char *list = strv_join(&words, ", ");
        return error_set(
            err, 0,
            "a secret is a variable's name with its hosts, as in API_KEY@api.example.com, or one of: %s",
            list);
    }
    for (size_t i = 0; i < hosts->count; i++)
        if (binder_check_host(hosts->items[i], err) < 0)
            return -1;
    return 0;
}

static int blame_entry(const struct secret_entry *entry, struct error *err)
{
    struct rule_info place = rule_describe(entry->rule);
    error_add_context(err, "%s:%u", place.source, place.line);
    return EXIT_BAD_POLICY;
}

int secrets_add_layer(struct run *run, struct error *err)
{
    const struct setting *given = arguments_setting(run->arguments, "secret");
    for (size_t i = 0; i < given->values.count; i++) {
        AUTO_STRV struct strv hosts = {0};
        AUTO_FREE char *name = split_option(given->values.items[i], &hosts);
        if (check(name, &hosts, err) < 0) {
            error_add_context(err, "%s", given->origin ?: "--secret");
            return given->origin ? EXIT_BAD_POLICY : EXIT_USAGE;
        }
    }
    const struct secret_entry *entry;
    for (size_t i = 0; (entry = policy_secret_at(run->draft, i)); i++) {
        if (check(entry->name, &entry->hosts, err) < 0)
            return blame_entry(entry, err);
        AUTO_FREE char *file = entry->file ? directories_resolve(entry->file) : NULL;
        if (file)
            policy_protect(run->draft, &(struct protection){.path = file, .hidden = true});
    }
    return 0;
}

static int read_value(const struct binder *binder, const char *name, struct buf *out, struct error *err)
{
    const struct secret_entry *entry = binder->entry;
    if (entry && entry->file) {
        if (file_read_at(AT_FDCWD, entry->file, FILE_MAX, out) < 0)
            return error_set(err, errno, "cannot read %s", entry->file);
        while (out->length && strchr("\r\n", out->data[out->length - 1]))
            buf_truncate(out, out->length - 1);
    } else if (entry && entry->command.count) {
        /* Not in the workspace, whose files a session can change. */
        bool is_line = entry->command.count == 1;
        int status = binder_run(is_line ? entry->command.items[0] : "exec \"$@\"",
                                is_line ? NULL : &entry->command, "/", out, err);
        if (status)
            return status < 0 ? -1 : error_set(err, 0, "its command exited with status %d", status);
    } else {
        const char *variable = entry && entry->variable ? entry->variable : name;
        if (!binder_variable(binder, variable))
            return error_set(err, 0, "the variable %s is not set", variable);
        buf_set(out, binder_variable(binder, variable));
    }
    if (strlen(buf_str(out)) < out->length)
        return error_set(err, 0, "the value has a NUL byte");
    return out->length ? 0 : error_set(err, 0, "the value is empty");
}

static int bind_one(const struct binder *binder, const char *name, const struct strv *hosts,
                    struct error *err)
{
    if (!hosts->count)
        return secret_tool_bind(binder, name, err);
    AUTO_BUF struct buf value = {0};
    if (read_value(binder, name, &value, err) < 0)
        return error_prefix(err, "secret %s", name);
    return binder_add(
        binder,
        &(struct binding){name, value.data, hosts, true, binder->entry ? binder->entry->header : NULL, NULL},
        err);
}

/* The same value may be in other variables too, or in an argument. Its stand-in is just as long. */
static void replace_value(struct strv *texts, const struct secret *secret)
{
    size_t length = strlen(secret->value);
    for (size_t i = 0; i < texts->count; i++)
        for (char *at = texts->items[i]; (at = strstr(at, secret->value)); at += length)
            memcpy(at, secret->stand_in, length);
}

static bool policy_has_word(const struct policy *policy, const char *word)
{
    const struct secret_entry *entry;
    for (size_t i = 0; (entry = policy_secret_at(policy, i)); i++)
        if (!entry->hosts.count && text_equal(entry->name, word))
            return true;
    return false;
}

static int bind_all(struct run *run, struct secrets *out, struct error *err)
{
    struct binder binder = {run, out, NULL};
    for (size_t i = 0; (binder.entry = policy_secret_at(run->policy, i)); i++)
        if (bind_one(&binder, binder.entry->name, &binder.entry->hosts, err) < 0)
            return blame_entry(binder.entry, err);
    const struct strv *given = arguments_values(run->arguments, "secret");
    for (size_t i = 0; i < given->count; i++) {
        AUTO_STRV struct strv hosts = {0};
        AUTO_FREE char *name = split_option(given->items[i], &hosts);
        /* The flag must not undo the entry's `programs`. */
        if ((hosts.count || !policy_has_word(run->policy, name)) && bind_one(&binder, name, &hosts, err) < 0)
            return EXIT_BAD_POLICY;
    }
    return 0;
}

int secrets_prepare(struct run *run, struct secrets *out, struct error *err)
{
    int status = run->dry_run ? 0 : bind_all(run, out, err);
    secret_list_agent_keys(run, &run->inherited_keys);
    for (size_t i = 0; i < out->count; i++) {
        const struct secret *secret = &out->items[i];
        for (size_t j = run->inherited_keys.count; j-- > 0;) {
            AUTO_FREE char *name = xstrdup(run->inherited_keys.items[j]);
            if (text_equal(run_getenv(run, name), secret->value))
                strv_remove(&run->inherited_keys, name);
        }
        replace_value(&run->environment, secret);
        replace_value(&run->argv, secret);
        shown_blank_in_command_line(span_of(secret->value), strlen(secret->value));
        strv_add(&run->secrets, secret->value);
        strv_add(&run->secrets, secret->stand_in);
    }
    if (out->count && run->audit_only)
        run_say(run,
                "warning: under --audit-only the session can read the real secrets wherever they are kept");
    return status;
}

void secrets_describe(const struct run *run, struct buf *out)
{
    const struct strv *given = arguments_values(run->arguments, "secret");
    const struct secret_entry *entry;
    for (size_t i = 0; (entry = policy_secret_at(run->policy, i)); i++) {
        AUTO_FREE char *hosts = strv_join(&entry->hosts, ",");
        buf_printf(out, "secret: %s%s%s\n", entry->name, *hosts ? "@" : "", hosts);
    }
    for (size_t i = 0; i < given->count; i++)
        buf_printf(out, "secret: %s\n", given->items[i]);
}
