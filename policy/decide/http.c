/* HTTP requests, whose paths have been through http_path_normalise(). */
#include "policy/http.h"

#include "policy/decide/judge.h"
#include "policy/util/http_path.h"
#include "policy/util/text.h"

#include <ctype.h>

/* The ways in which servers differ when they read a path. */
enum reading {
    READING_SPLITS = 1,        /* an escaped slash separates segments */
    READING_NO_PARAMETERS = 2, /* ";..." is no part of a segment */
    READING_ANY_CASE = 4,
};

static bool names(const struct rule *rule, const struct endpoint *endpoint)
{
    char address[INET6_ADDRSTRLEN];
    return rule_fits_port(rule, endpoint->port) &&
           pattern_list_match(&rule->subjects,
                              endpoint->host[0] ? endpoint->host : ip_format(&endpoint->address, address));
}

static bool fits_method(const struct rule *rule, const char *method)
{
    const struct strv *methods = &rule->written[FIELD_METHODS];
    for (size_t i = 0; i < methods->count; i++)
        if (text_equal(methods->items[i], "*") || strcasecmp(methods->items[i], method) == 0)
            return true;
    return methods->count == 0;
}

static bool fits_reading(const struct rule *rule, const char *path, unsigned reading)
{
    AUTO_BUF struct buf read = {0};
    bool in_parameters = false;
    for (const char *at = path; *at; at++) {
        char c = *at;
        if ((reading & READING_SPLITS) && text_after(at, HTTP_INNER_SLASH)) {
            c = '/';
            at += strlen(HTTP_INNER_SLASH) - 1;
        }
        in_parameters = c != '/' && (in_parameters || (c == ';' && (reading & READING_NO_PARAMETERS)));
        if (!in_parameters && !(c == '/' && read.length && read.data[read.length - 1] == '/'))
            buf_add_char(&read, reading & READING_ANY_CASE ? (char)tolower((unsigned char)c) : c);
    }
    if (read.length > 1 && read.data[read.length - 1] == '/')
        buf_truncate(&read, read.length - 1);
    return pattern_list_match(&rule->url_paths, buf_str(&read));
}

/* A rule that lets a request pass must match its plainest reading. One that stops it matches any reading,
 * because the server might be of that kind. */
static bool fits_path(const struct rule *rule, const char *path)
{
    if (rule->written[FIELD_PATHS].count == 0)
        return true;
    if (decision_grants(rule->decision))
        return fits_reading(rule, path, READING_SPLITS);
    for (unsigned reading = 0; reading <= (READING_SPLITS | READING_NO_PARAMETERS); reading++)
        if (fits_reading(rule, path, reading | READING_ANY_CASE))
            return true;
    return false;
}

const char *http_target_split(const char *target, struct endpoint *out)
{
    struct error ignored;
    size_t length = strcspn(target, "/");
    return endpoint_parse(target, length, 0, out, &ignored) < 0 ? NULL : target + length;
}

struct verdict judge_http(const struct policy *policy, const struct request *request)
{
    if (request_leaks_stand_in(request))
        return verdict_of_reason(REASON_STAND_IN, DECISION_AUDIT);
    struct endpoint endpoint;
    const char *path = http_target_split(request->target, &endpoint);
    bool has_allow_list = !path;
    const struct rule_list *rules = &policy->rules[KIND_HTTP];
    for (size_t n = 0; n < rules->count; n++) {
        const struct rule *rule = rules->items[n];
        if (!path || !names(rule, &endpoint))
            continue;
        if (rule_fits_caller(rule, request) && fits_method(rule, request->second ?: "") &&
            fits_path(rule, path))
            return verdict_of_rule(rule);
        has_allow_list |= rule->decision == DECISION_ALLOW;
    }
    return verdict_of_reason(REASON_HTTP, has_allow_list ? DECISION_DENY : DECISION_ALLOW);
}

bool policy_has_http_rules(const struct policy *policy)
{
    return policy->rules[KIND_HTTP].count > 0;
}

bool policy_http_names(const struct policy *policy, const struct endpoint *endpoint)
{
    const struct rule_list *rules = &policy->rules[KIND_HTTP];
    for (size_t n = 0; n < rules->count; n++)
        if (names(rules->items[n], endpoint))
            return true;
    return false;
}

bool policy_http_covers_port(const struct policy *policy, uint16_t port)
{
    const struct rule_list *rules = &policy->rules[KIND_HTTP];
    for (size_t n = 0; n < rules->count; n++)
        if (rules->items[n]->port_count ? rule_fits_port(rules->items[n], port) : port == 80 || port == 443)
            return true;
    return false;
}

void policy_http_list_domains(const struct policy *policy, struct strv *out)
{
    const struct rule_list *rules = &policy->rules[KIND_HTTP];
    for (size_t n = 0; n < rules->count; n++) {
        for (size_t i = 0; i < rules->items[n]->subjects.count; i++) {
            AUTO_BUF struct buf name = {0};
            pattern_describe(&rules->items[n]->subjects.items[i].pattern, &name);
            strv_add_unique(out, buf_str(&name));
        }
    }
}
