/* Compiles the entries of a rule's lists. */
#include "policy/load/load.h"
#include "policy/subcommand.h"
#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

#include <ctype.h>

enum entry_form {
    FORM_PATH,
    FORM_SOCKET,  /* a path, or "@name" */
    FORM_PROGRAM, /* a path, or a file's name */
    FORM_DOMAIN,
    FORM_URL_PATH,
    FORM_URL_PATH_ANY_CASE,
};

int policy_count_pattern(struct policy *policy, size_t bytes, struct error *err)
{
    policy->pattern_bytes += bytes;
    if (++policy->pattern_count > POLICY_MAX_PATTERNS || policy->pattern_bytes > POLICY_MAX_PATTERN_BYTES)
        return error_set(err, 0, "the policy expands too far (the limit is %d patterns and %d MiB)",
                         POLICY_MAX_PATTERNS, POLICY_MAX_PATTERN_BYTES >> 20);
    return 0;
}

static int add_pattern(struct policy *policy, struct pattern_list *list, const char *glob,
                       enum glob_syntax syntax, struct error *err)
{
    if (policy_count_pattern(policy, strlen(glob), err) < 0)
        return -1;
    return pattern_compile(glob, syntax, &ARRAY_PUSH(list->items, list->count)->pattern, err);
}

static int add_regex(struct policy *policy, struct rule *rule, const char *text, struct error *err)
{
    struct regex **regex = ARRAY_PUSH(rule->arguments, rule->argument_count);
    return regex_compile(text, false, regex, err) < 0 ? -1
                                                      : policy_count_pattern(policy, regex_size(*regex), err);
}

/* Requests carry resolved paths, so a pattern that leads through a symlink needs its target too. */
static void add_twin(struct policy *policy, struct pattern_list *list)
{
    const struct pattern written = list->items[list->count - 1].pattern;
    size_t length = pattern_base_length(&written);
    AUTO_FREE char *base = xstrndup(written.prefix, length);
    const char *resolved = length ? links_resolve(policy, base) : base;
    if (text_equal(resolved, base))
        return;
    struct rule_pattern *twin = ARRAY_PUSH(list->items, list->count);
    twin->is_twin = true;
    bool more_follows = written.token_count > 0;
    pattern_rebase(&written, length, more_follows && text_equal(resolved, "/") ? "" : resolved,
                   &twin->pattern);
}

static int add_domain(struct policy *policy, struct pattern_list *list, char *glob, struct error *err)
{
    struct ip_address address;
    char canonical[INET6_ADDRSTRLEN];
    if (ip_parse(glob, &address))
        return add_pattern(policy, list, ip_format(&address, canonical), GLOB_DOMAIN, err);
    if (strpbrk(glob, "/: "))
        return error_set(err, 0,
                         "a domain is a host name alone: ports go in `ports` and networks in `cidrs`");
    bool ascii = true;
    for (char *at = glob; *at; at++) {
        ascii &= isascii((unsigned char)*at);
        *at = (char)tolower((unsigned char)*at);
    }
    if (!ascii) {
        AUTO_FREE char *warning = xasprintf("%s matches nothing: write the domain in its xn-- form", glob);
        policy_add_warning(policy, warning);
    }
    if (text_ends_with(glob, "."))
        glob[strlen(glob) - 1] = '\0';
    if (glob[0] == '.' || !glob[0])
        return error_set(err, 0, "a domain cannot start with a dot: write **.example.com for subdomains");
    return add_pattern(policy, list, glob, GLOB_DOMAIN, err);
}

/* Spells the glob as http_path_normalise() spells a request's path. */
static int add_url_path(struct policy *policy, struct pattern_list *list, const char *glob, bool any_case,
                        struct error *err)
{
    if (*glob != '/' && !text_after(glob, "**"))
        return error_set(err, 0, "a request's path starts with /");
    AUTO_BUF struct buf plain = {0};
    for (const char *at = glob; *at; at++) {
        AUTO_BUF struct buf byte = {0};
        url_decode((struct span){at, *at == '%' ? strnlen(at, strlen("%XX")) : 1}, &byte);
        bool escaped = *at == '%' && at[1] && byte.length == 1;
        char c = byte.data[0];
        at += escaped ? strlen("XX") : 0;
        if (c == '%' || c == '#' || (escaped && (c == '?' || !c)))
            buf_printf(&plain, "%%%02X", c);
        else if (c != '/' || !text_ends_with(buf_str(&plain), "/"))
            buf_printf(&plain, "%s%c", escaped && is_one_of(c, "*[]{}\\") ? "\\" : "", c);
    }
    if (plain.length > 1 && text_ends_with(plain.data, "/"))
        buf_truncate(&plain, plain.length - 1);
    for (size_t i = 0; any_case && i < plain.length; i++)
        plain.data[i] = (char)tolower((unsigned char)plain.data[i]);
    return add_pattern(policy, list, buf_str(&plain), GLOB_PATH, err);
}

static int add_alternative(struct policy *policy, struct pattern_list *list, char *glob, enum entry_form form,
                           struct error *err)
{
    if (form == FORM_DOMAIN)
        return add_domain(policy, list, glob, err);
    if (form == FORM_URL_PATH || form == FORM_URL_PATH_ANY_CASE)
        return add_url_path(policy, list, glob, form == FORM_URL_PATH_ANY_CASE, err);
    if (form == FORM_SOCKET && glob[0] == '@')
        return add_pattern(policy, list, glob, GLOB_PATH, err);
    if (form == FORM_PROGRAM && !strchr(glob, '/')) {
        const char *name = text_equal(glob, "[") ? "\\[" : text_equal(glob, "[[") ? "\\[\\[" : glob;
        return add_pattern(policy, list, name, GLOB_TEXT, err);
    }
    AUTO_FREE char *path = NULL;
    if (path_complete(policy, glob, true, &path, err) < 0 ||
        add_pattern(policy, list, path, GLOB_PATH, err) < 0)
        return -1;
    add_twin(policy, list);
    return 0;
}

static int add_glob(struct policy *policy, struct pattern_list *list, const char *text, enum entry_form form,
                    struct error *err)
{
    AUTO_STRV struct strv expanded = {0};
    if (variables_expand(policy, text, true, &expanded, err) < 0)
        return -1;
    for (size_t i = 0; i < expanded.count; i++) {
        AUTO_STRV struct strv alternatives = {0};
        int result = pattern_expand_braces(expanded.items[i], &alternatives, err);
        for (size_t j = 0; j < alternatives.count && result == 0; j++)
            result = add_alternative(policy, list, alternatives.items[j], form, err);
        if (result < 0)
            return error_prefix(err, "bad glob \"%.200s\"", text);
    }
    return 0;
}

static int add_number(struct policy *policy, struct rule *rule, enum field field, const char *text,
                      struct error *err)
{
    AUTO_FREE char *value = NULL;
    if (variables_expand_one(policy, text, &value, err) < 0)
        return -1;
    if (field == FIELD_CIDRS)
        return subnet_parse(value, ARRAY_PUSH(rule->subnets, rule->subnet_count), err);
    return port_range_parse(value, ARRAY_PUSH(rule->ports, rule->port_count), err);
}

/* A list's first word replaces the rule's default of "all". */
static int add_keyword(struct rule *rule, enum field field, const char *word, struct error *err)
{
    bool first = rule->written[field].count == 1;
    uint64_t signals = 0;
    uint32_t set = 0;
    int result = 0;
    if (field == FIELD_SIGNALS) {
        result = signals_parse(word, &signals, err);
        rule->signals = signals | (first ? 0 : rule->signals);
    } else if (field == FIELD_OPERATIONS) {
        result = operations_parse(rule->kind, word, &set, err);
        rule->operations = set | (first ? 0 : rule->operations);
    } else {
        result = unless_parse(word, &set, err);
        rule->unless |= set;
    }
    return result;
}

int rule_add_entry(struct policy *policy, struct rule *rule, enum field field, const char *text,
                   struct error *err)
{
    enum entry_form path_form = rule->kind == KIND_UNIX ? FORM_SOCKET : FORM_PATH;
    strv_add(&rule->written[field], text);
    switch (field) {
    case FIELD_METHODS:
        if (text_equal(text, "*") ||
            !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_")])
            return 0;
        return error_set(err, 0, "\"%.40s\" is not a method: write a list, such as [GET, HEAD]", text);
    case FIELD_PATHS:
        if (rule->kind == KIND_HTTP)
            return add_glob(policy, &rule->url_paths, text,
                            decision_grants(rule->decision) ? FORM_URL_PATH : FORM_URL_PATH_ANY_CASE, err);
        return add_glob(policy, &rule->subjects, text, path_form, err);
    case FIELD_EXCEPT:
        return add_glob(policy, &rule->exceptions, text, path_form, err);
    case FIELD_COMMANDS:
        return add_glob(policy, &rule->subjects, text, FORM_PROGRAM, err);
    case FIELD_PROGRAMS:
        return add_glob(policy, &rule->programs, text, FORM_PROGRAM, err);
    case FIELD_DOMAINS:
        return add_glob(policy, &rule->subjects, text, FORM_DOMAIN, err);
    case FIELD_SUBCOMMANDS:
        return subcommand_check(text, err);
    case FIELD_ARGS_PATTERNS:
        return add_regex(policy, rule, text, err);
    case FIELD_CIDRS:
    case FIELD_PORTS:
        return add_number(policy, rule, field, text, err);
    default:
        return add_keyword(rule, field, text, err);
    }
}

int rule_set_target_pattern(struct policy *policy, struct rule *rule, const char *text, struct error *err)
{
    rule->target_pattern = xstrdup(text);
    return add_glob(policy, &rule->subjects, text, FORM_PROGRAM, err);
}
