#include "policy/lint.h"

#include "policy/decide/judge.h"
#include "policy/lint/shadow.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <ctype.h>
#include <stdarg.h>

static void add_place(const struct rule *rule, struct buf *out)
{
    buf_add_str(out, rule->source);
    if (rule->line)
        buf_printf(out, ":%u", rule->line);
}

static PRINTF_LIKE(3, 4) void report(struct strv *findings, const struct rule *rule, const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    struct buf line = {0};
    add_place(rule, &line);
    buf_printf(&line, ": rule \"%s\" %s", rule->name, text);
    strv_add_owned(findings, buf_take(&line));
}

static void report_shadow(struct strv *findings, const struct rule *rule, struct shadow shadow)
{
    AUTO_BUF struct buf place = {0};
    AUTO_BUF struct buf subject = {0};
    add_place(shadow.by, &place);
    if (shadow.subject) {
        buf_add_str(&subject, " ");
        pattern_describe(shadow.subject, &subject);
    }
    report(findings, rule, "can never match%s: it is shadowed by the earlier %s rule \"%s\" (%s)",
           buf_str(&subject), decision_name(shadow.by->decision), shadow.by->name, place.data);
}

static bool is_built_in(const struct rule *rule)
{
    return text_after(rule->source, "built-in ");
}

void policy_find_shadowed_denials(const struct policy *policy, struct strv *findings)
{
    for (enum request_kind kind = 0; kind < RULE_KIND_COUNT; kind++) {
        bool after_grant = false;
        for (size_t i = 0; i < policy->rules[kind].count; i++) {
            const struct rule *rule = policy->rules[kind].items[i];
            after_grant |= decision_grants(rule->decision) && !rule->is_grant;
            if (!after_grant || rule->decision != DECISION_DENY)
                continue;
            struct shadow shadow = shadow_find(policy, kind, i);
            if (shadow.by && decision_grants(shadow.by->decision))
                report_shadow(findings, rule, shadow);
        }
    }
}

static bool repeats_by_mistake(const char *star)
{
    return isalnum((unsigned char)star[-1]) || strchr("/-=_", star[-1]) ||
           (star[-1] == ' ' && strchr(". ", star[1]));
}

/* In a glob, "*" stands alone; in a regular expression it follows what it repeats. */
static bool looks_like_glob(const char *regex)
{
    bool in_class = false;
    for (const char *at = regex; *at; at++) {
        if (*at == '\\' && at[1])
            at += at[2] == '*' ? 2 : 1;
        else if (*at == '[' || *at == ']')
            in_class = *at == '[';
        else if (*at == '*' && !in_class && at > regex && repeats_by_mistake(at))
            return true;
    }
    return false;
}

static void check_rule(const struct policy *policy, const struct rule *rule, struct map *names,
                       struct strv *findings)
{
    struct map_entry *entry = map_entry_str(names, rule->name);
    const struct rule *namesake = entry->value;
    if (namesake)
        report(findings, rule, "has a duplicate name (first at %s:%u)", namesake->source, namesake->line);
    else
        entry->value = (void *)rule;

    struct shadow shadow = shadow_find(policy, rule->kind, rule->position);
    if (shadow.by && (!is_built_in(rule) || rule->decision == DECISION_DENY))
        report_shadow(findings, rule, shadow);
    if (rule->operations == 0)
        report(findings, rule, "can never match: stat, access and readlink are not supervised");
    for (size_t i = 0; i < rule->written[FIELD_ARGS_PATTERNS].count; i++) {
        const char *regex = rule->written[FIELD_ARGS_PATTERNS].items[i];
        if (looks_like_glob(regex))
            report(findings, rule,
                   "has \"%s\", which looks like a glob; args_patterns are regular expressions, "
                   "where * repeats one character: write .* for any text",
                   regex);
    }
}

/* Asks the policy about one file in each credential store, and reports each rule that opens any. */
static void check_credentials(const struct policy *policy, struct strv *findings)
{
    const struct policy *reference = policy_reference(policy);
    struct map reported = {0};
    for (size_t i = 0; reference && i < reference->files.count; i++) {
        const struct index_entry *store = &reference->files.entries[i];
        /* The machine's own are kept by their file modes, and "read /etc" is a usual grant. */
        if (!text_after(store->rule->name, CREDENTIAL_RULE_PREFIX) ||
            text_equal(store->rule->name, "credentials-system") ||
            text_equal(store->rule->name, "credentials-raw-disks"))
            continue;
        AUTO_BUF struct buf path = {0};
        pattern_sample(store->pattern, &path);
        const struct rule *rule =
            paths_find_rule(&policy->files, &(struct path_question){.path = path.data, .operation = OP_READ});
        if (!rule || !decision_grants(rule->decision) || map_get(&reported, &rule, sizeof rule))
            continue;
        map_entry(&reported, &rule, sizeof rule)->value = (void *)rule;
        report(findings, rule,
               "exposes credentials, such as %s: deny them first, or add `extends: protections`",
               store->base);
    }
    map_free(&reported, NULL);
}

void policy_lint(const struct policy *policy, struct strv *findings)
{
    for (size_t kind = 0; kind < RULE_KIND_COUNT; kind++) {
        struct map names = {0};
        for (size_t i = 0; i < policy->rules[kind].count; i++)
            check_rule(policy, policy->rules[kind].items[i], &names, findings);
        map_free(&names, NULL);
    }
    check_credentials(policy, findings);
    for (size_t i = 0; i < policy->unenforced_count; i++) {
        const struct unenforced_key *key = &policy->unenforced[i];
        strv_add_owned(findings,
                       xasprintf("%s:%u: the key %s is not enforced", key->source, key->line, key->key));
    }
}
