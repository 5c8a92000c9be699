/* Secrets that can be told by their own form. This runs on every path, so it is one pass without a regex. */
#include "audit/mask/marks.h"

#include "policy/util/cleanup.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

#define SHORTEST_KEY 20

struct key_shape {
    const char *prefix;
    size_t shortest; /* the whole key */
    bool dotted;
};

static const struct key_shape key_shapes[] = {
    {"sk-", 20, false},      {"sk_live_", 20, false},  {"sk_test_", 20, false},
    {"rk_live_", 20, false}, {"whsec_", 24, false},    {"ghp_", 20, false},
    {"gho_", 20, false},     {"ghu_", 20, false},      {"ghs_", 20, false},
    {"ghr_", 20, false},     {"glpat-", 20, true},     {"github_pat_", 24, false},
    {"xoxa-", 20, false},    {"xoxb-", 20, false},     {"xoxp-", 20, false},
    {"xoxr-", 20, false},    {"xoxs-", 20, false},     {"xapp-", 24, false},
    {"AKIA", 20, false},     {"ASIA", 20, false},      {"AIza", 30, false},
    {"ya29.", 30, true},     {"npm_", 36, false},      {"pypi-Ag", 40, false},
    {"hf_", 30, false},      {"gsk_", 30, false},      {"xai-", 40, false},
    {"dop_v1_", 40, false},  {"dckr_pat_", 24, false}, {"hvs.", 24, true},
    {"SG.", 40, true},       {"eyJ", 30, true},        {"AGE-SECRET-KEY-", 40, false},
};

/* Tells a key from a name such as sk-learn-model-selection: it has a long unbroken run, or mixes digits
 * with capitals, or is rich in digits. */
static bool looks_random(const char *start, const char *end)
{
    size_t run = 0, digits = 0;
    bool capital = false;
    for (const char *at = start; at < end; at++) {
        run = is_alphanumeric(*at) ? run + 1 : 0;
        digits += *at >= '0' && *at <= '9';
        capital |= *at >= 'A' && *at <= 'Z';
        if (run >= 16 || (digits && capital) || digits >= 10)
            return true;
    }
    return false;
}

/* Returns where to look next. */
static const char *mark_key_at(struct marks *marks, const char *start)
{
    for (const struct key_shape *shape = key_shapes; shape < key_shapes + COUNT_OF(key_shapes); shape++) {
        const char *body = shape->prefix[0] == start[0] ? text_after(start, shape->prefix) : NULL;
        if (!body)
            continue;
        const char *end = body;
        while (is_name_character(*end) || (shape->dotted && *end == '.'))
            end++;
        if ((size_t)(end - start) >= shape->shortest && looks_random(body, end))
            marks_add(marks, start, end);
        /* No later part of this run can do better, and trying each would take quadratic time. */
        return end;
    }
    return start + 1;
}

/* The label alone, as in a pattern that looks for keys, hides nothing after it. */
static void mark_private_keys(struct marks *marks)
{
    static const char label[] = "PRIVATE KEY-----";
    static const char body[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=:,\\ \r\n";
    for (const char *at = marks->text; (at = strstr(at, label));) {
        const char *start = at + strlen(label);
        /* An encrypted key has headers with single dashes. */
        for (at = start + strspn(start, body); at[0] == '-' && is_alphanumeric(at[1]);)
            at += 1 + strspn(at + 1, body);
        if (text_after(at, "-----END") || looks_random(start, at))
            marks_add(marks, start, at);
    }
}

void mark_key_shapes(struct marks *marks)
{
    for (const char *at = marks->text; *at;) {
        const char *end = at;
        while (is_name_character(*end) || *end == '.')
            end++;
        for (const char *start = at; end - at >= SHORTEST_KEY;)
            at = at == start || !is_alphanumeric(at[-1]) ? mark_key_at(marks, at) : at + 1;
        at = *end ? end + 1 : end;
    }
    mark_private_keys(marks);
}

const char *url_find_credentials(const char *text, const char **end)
{
    for (const char *at = text; (at = strstr(at, "://"));) {
        bool http = at - text >= 4 && (strncmp(at - 4, "http", 4) == 0 || strncmp(at - 4, "ttps", 4) == 0);
        struct url url =
            url_split_careless((struct span){at, strlen("://") + strcspn(at + strlen("://"), "/ \t\n\"")});
        struct span user = url.userinfo;
        /* In ssh://git@host the lone name is an account. In https://NAME@host it is often a token. */
        if (user.length && (http || memchr(user.data, ':', user.length))) {
            *end = user.data + user.length;
            return user.data;
        }
        at += strlen("://");
    }
    return NULL;
}

void mark_url_credentials(struct marks *marks)
{
    for (const char *start, *end = marks->text; (start = url_find_credentials(end, &end));)
        marks_add(marks, start, end);
}
