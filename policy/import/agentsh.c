/* An agentsh policy loads as it is, but a few words stop more there than here. The import copies the policy
 * and spells those out. */
#include "policy/import/agentsh.h"

#include "policy/import/format.h"
#include "policy/import/writer.h"
#include "policy/model.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

/* agentsh removes these unless env_policy has an `allow` list. */
static const char *const secret_variables[] = {
    "AWS_{SECRET_ACCESS_KEY,ACCESS_KEY_ID,SESSION_TOKEN,PROFILE}",
    "AZURE_{CLIENT_SECRET,CLIENT_ID,TENANT_ID,SUBSCRIPTION_ID}",
    "{GOOGLE_APPLICATION_CREDENTIALS,GCP_SERVICE_ACCOUNT,KUBECONFIG,DOCKER_HOST,DOCKER_TLS_VERIFY}",
    "{GITHUB_TOKEN,GH_TOKEN,GIT_ASKPASS,GIT_SSH_COMMAND,SSH_ASKPASS,SSH_AUTH_SOCK,SSH_AGENT_PID}",
    "LD_{PRELOAD,LIBRARY_PATH,AUDIT,DEBUG,DEBUG_OUTPUT,DYNAMIC_WEAK,HWCAP_MASK,ORIGIN_PATH}",
    "LD_{PROFILE,PROFILE_OUTPUT,SHOW_AUXV,TRACE_LOADED_OBJECTS}",
    "DYLD_*",
    "{PYTHON{PATH,STARTUP,HOME,USERBASE},RUBY{LIB,OPT},PERL{5LIB,5OPT,LIB},NODE_{PATH,OPTIONS}}",
    "{BASH_ENV,ENV,SHELLOPTS,BASHOPTS,CDPATH,GLOBIGNORE,MAILPATH,PROMPT_COMMAND}",
};

static bool lists(const struct yaml_value *rule, const char *key, const char *word)
{
    const struct yaml_value *list = yaml_get(rule, key);
    for (size_t i = 0; i < yaml_length(list); i++)
        if (strcasecmp(yaml_item(list, i)->text, word) == 0)
            return true;
    return false;
}

static bool restricts(const struct yaml_value *rule)
{
    return !lists(rule, "decision", "allow") && !lists(rule, "decision", "soft_delete");
}

/* To agentsh, opening a missing file for writing is `write`. */
static bool misses_new_files(const struct yaml_value *rule)
{
    return lists(rule, "operations", "write") && !lists(rule, "operations", "create") &&
           !lists(rule, "operations", "*");
}

static bool has_capitals(const char *command)
{
    while (*command && !isupper((unsigned char)*command))
        command++;
    return *command;
}

static bool removes_secrets(const struct yaml_value *document)
{
    return yaml_length(import_get(yaml_get(document, "env_policy"), "allow")) == 0;
}

static void report(struct strv *out, const struct yaml_value *where, const char *subject, const char *text)
{
    strv_add_owned(out, xasprintf("%s:%u: %s %s", where->source, where->line, subject, text));
}

void agentsh_list_differences(const struct yaml_value *document, struct strv *out)
{
    const struct yaml_value *files = yaml_get(document, "file_rules"),
                            *commands = yaml_get(document, "command_rules");
    if (!format_is_agentsh(document))
        return;
    for (size_t i = 0; i < yaml_length(files); i++)
        if (restricts(yaml_item(files, i)) && misses_new_files(yaml_item(files, i)))
            report(out, yaml_item(files, i), "`write`",
                   "covers new files in agentsh; here that takes `create`");
    for (size_t i = 0; i < yaml_length(commands); i++) {
        const struct yaml_value *rule = yaml_item(commands, i), *names = yaml_get(rule, "commands");
        for (size_t j = 0; restricts(rule) && j < yaml_length(names); j++)
            if (has_capitals(yaml_item(names, j)->text) && !strchr(yaml_item(names, j)->text, '$'))
                report(out, yaml_item(names, j), yaml_item(names, j)->text,
                       "matches in any letter case in agentsh; here only as it is written");
    }
    /* A file without command rules runs nothing by itself, and so is only a part of a policy. */
    if (commands && removes_secrets(document))
        report(out, yaml_get(document, "env_policy") ?: document, "without env_policy.allow,",
               "agentsh removes GITHUB_TOKEN, LD_PRELOAD and other variables; here they pass");
}

/* A name that is stopped is stopped in any letter case. A path stays plain, so that its links are followed.
 */
static void add_spellings(const char *command, bool restricted, struct strv *out)
{
    AUTO_BUF struct buf lower = {0}, any_case = {0};
    for (const char *at = command; *at; at++) {
        int c = (unsigned char)*at;
        buf_add_char(&lower, (char)tolower(c));
        if (isalpha(c))
            buf_printf(&any_case, "[%c%c]", tolower(c), toupper(c));
        else
            buf_add_char(&any_case, *at);
    }
    bool widened = restricted && !strpbrk(command, "/[\\$");
    strv_add_unique(out, widened ? buf_str(&any_case) : command);
    if (!widened && !strpbrk(command, "*?[$"))
        strv_add_unique(out, buf_str(&lower));
}

static void copy_value(const struct yaml_value *value, int indent, struct buf *out);

static void copy_entry(const struct yaml_value *value, int indent, struct buf *out)
{
    buf_printf(out, "%*s", indent, "");
    yaml_quote(value->key, out);
    buf_add_char(out, ':');
    copy_value(value, indent + 2, out);
}

/* Puts a list item's dash into the margin of the map that was written from `start` on. */
static void mark_item(struct buf *out, size_t start, int indent)
{
    if (out->length > start)
        out->data[start + (size_t)indent] = '-';
}

static void copy_value(const struct yaml_value *value, int indent, struct buf *out)
{
    if (value->count == 0) {
        buf_add_str(out, value->type == YAML_LIST ? " []" : value->type == YAML_MAP ? " {}" : " ");
        if (value->type == YAML_TEXT)
            yaml_quote(value->text, out);
    }
    buf_add_char(out, '\n');
    for (size_t i = 0; i < value->count; i++) {
        if (value->type == YAML_MAP) {
            copy_entry(value->items[i], indent, out);
        } else {
            buf_printf(out, "%*s-", indent, "");
            copy_value(value->items[i], indent + 2, out);
        }
    }
}

/* Fills `out` with what takes the place of one key of a rule, if anything does. */
static int translate(const struct yaml_value *rule, const struct yaml_value *value, struct strv *out,
                     struct error *err)
{
    if (strcasecmp(value->key, "commands") == 0)
        for (size_t i = 0; i < yaml_length(value); i++)
            add_spellings(yaml_item(value, i)->text, restricts(rule), out);
    if (strcasecmp(value->key, "operations") != 0 || !restricts(rule) || !misses_new_files(rule))
        return 0;
    strv_add(out, "create");
    return yaml_texts(value, out, err);
}

static int copy_rules(const struct yaml_value *section, struct import *import, struct error *err)
{
    struct buf *out = &import->yaml;
    buf_printf(out, "\n%s:\n", section->key);
    for (size_t i = 0; i < yaml_length(section); i++) {
        const struct yaml_value *rule = yaml_item(section, i);
        size_t start = out->length;
        for (size_t j = 0; j < rule->count; j++) {
            const struct yaml_value *value = rule->items[j];
            AUTO_STRV struct strv words = {0};
            if (translate(rule, value, &words, err) < 0)
                return -1;
            if (words.count) {
                import_add_list(out, 4, value->key, &words);
            } else if (strcasecmp(value->key, "match") == 0) {
                /* There a redirect's expression may match a part of the name. */
                AUTO_FREE char *whole = xasprintf(".*(?:%s).*", value->text);
                copy_entry(&(struct yaml_value){.type = YAML_TEXT, .key = value->key, .text = whole}, 4, out);
            } else {
                copy_entry(value, 4, out);
            }
        }
        mark_item(out, start, 2);
        if (lists(rule, "decision", "allow") && misses_new_files(rule))
            import_lose(import, rule, "`write` without `create` lets no new file be made here");
    }
    return 0;
}

/* One environment serves the whole session, so what a command rule withholds is withheld from all. */
static int write_variables(const struct yaml_value *document, struct import *import, struct error *err)
{
    const struct yaml_value *given = yaml_get(document, "env_policy"),
                            *rules = yaml_get(document, "command_rules");
    AUTO_STRV struct strv denied = {0};
    AUTO_BUF struct buf body = {0};
    if (yaml_texts(import_get(given, "deny"), &denied, err) < 0)
        return -1;
    for (size_t i = 0; i < yaml_length(rules); i++)
        if (yaml_texts(import_get(yaml_item(rules, i), "env_deny"), &denied, err) < 0)
            return -1;
    for (size_t i = 0; removes_secrets(document) && i < COUNT_OF(secret_variables); i++)
        strv_add(&denied, secret_variables[i]);
    for (size_t i = 0; given && i < given->count; i++)
        if (strcasecmp(given->items[i]->key, "deny") != 0)
            copy_entry(given->items[i], 2, &body);
    import_add_list(&body, 2, "deny", &denied);
    import_section(import, "env_policy", &body);
    return 0;
}

/* Loading finds the mistakes, under the original's line numbers, and the keys that have no effect here. */
static int check(const struct yaml_value *document, struct import *import, struct error *err)
{
    AUTO_POLICY struct policy *policy =
        policy_new(&(struct policy_context){.workspace = "/", .home = "/", .environment = environ});
    if (policy_add_yaml(policy, document, err) < 0)
        return -1;
    for (size_t i = 0; i < policy->unenforced_count; i++) {
        const struct unenforced_key *key = &policy->unenforced[i];
        import_lose(import, &(struct yaml_value){.source = key->source, .line = key->line}, "%s %s", key->key,
                    text_ends_with(key->key, ".env_deny") ? "now holds for every command"
                                                          : "is not enforced");
    }
    return 0;
}

int import_agentsh(const struct yaml_value *document, struct import *out, struct error *err)
{
    static const char *const translated[] = {"file_rules", "command_rules", "dns_redirects",
                                             "connect_redirects"};
    if (check(document, out, err) < 0)
        return -1;
    for (size_t i = 0; i < document->count; i++) {
        const struct yaml_value *section = document->items[i];
        bool translates = false;
        for (size_t j = 0; j < COUNT_OF(translated); j++)
            translates |= strcasecmp(section->key, translated[j]) == 0 && yaml_length(section) > 0;
        if (translates && copy_rules(section, out, err) < 0)
            return -1;
        if (!translates && strcasecmp(section->key, "env_policy") != 0)
            copy_entry(section, 0, &out->yaml);
    }
    /* `defaults` also marks the result as ours, so that it is not taken for agentsh's again. */
    buf_printf(&out->yaml, "\ndefaults:\n  command: deny\n%s",
               yaml_length(import_get(document, "signal_rules")) ? "  signal: deny\n" : "");
    if (yaml_length(import_get(document, "unix_socket_rules")))
        import_lose(out, yaml_get(document, "unix_socket_rules"),
                    "where no socket rule matches, the session may still make sockets and use its own");
    return write_variables(document, out, err);
}
