#include "policy/match/regex.h"

#include "policy/util/alloc.h"

#include <pcre2.h>

enum {
    BASE_STEPS = 1000000,
    STEPS_PER_BYTE = 16,
    HEAP_KIB = 16384,
};

/* PCRE2 counts steps afresh at each starting point, and not at all inside a repeat that it has made
 * possessive. One anchored search without that optimisation makes the limit hold for the whole text. */
#define OPTIONS (PCRE2_NO_AUTO_POSSESS | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY)

static pcre2_code *compile(const char *pattern, uint32_t options, struct error *err)
{
    int code = 0;
    PCRE2_SIZE offset = 0;
    pcre2_code *compiled =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &code, &offset, NULL);
    if (!compiled) {
        PCRE2_UCHAR cause[256];
        pcre2_get_error_message(code, cause, sizeof cause);
        error_fill(err, 0, "%s at offset %zu", (const char *)cause, (size_t)offset);
    }
    return compiled;
}

int regex_compile(const char *pattern, bool whole, struct regex **out, struct error *err)
{
    pcre2_code *code =
        compile(pattern, OPTIONS | (whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_CASELESS : 0), err);
    /* A pattern that starts with ^ or .* is anchored already, and a second .* would square its work. */
    uint32_t options = 0;
    if (code && pcre2_pattern_info(code, PCRE2_INFO_ALLOPTIONS, &options) == 0 &&
        !(options & PCRE2_ANCHORED)) {
        AUTO_FREE char *search = xasprintf(".*?(?:%s\\E)", pattern);
        pcre2_code_free(code);
        code = compile(search, OPTIONS | PCRE2_ANCHORED, err);
    }
    if (!code)
        return error_prefix(err, "bad regular expression \"%.200s\"%s", pattern,
                            pattern[0] == '*' ? " (it is not a glob: write .* for *)" : "");
    *out = (struct regex *)code;
    return 0;
}

enum regex_result regex_match(const struct regex *regex, const char *text, size_t length)
{
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *limits = pcre2_match_context_create(NULL);
    int result = PCRE2_ERROR_NOMEMORY;
    if (data && limits) {
        pcre2_set_match_limit(limits, BASE_STEPS + STEPS_PER_BYTE * (uint32_t)length);
        pcre2_set_heap_limit(limits, HEAP_KIB);
        result = pcre2_match((const pcre2_code *)regex, (PCRE2_SPTR)text, length, 0, 0, data, limits);
    }
    pcre2_match_context_free(limits);
    pcre2_match_data_free(data);
    return result >= 0 ? REGEX_YES : result == PCRE2_ERROR_NOMATCH ? REGEX_NO : REGEX_GAVE_UP;
}

size_t regex_size(const struct regex *regex)
{
    size_t size = 0;
    pcre2_pattern_info((const pcre2_code *)regex, PCRE2_INFO_SIZE, &size);
    return size;
}

void regex_free(struct regex *regex)
{
    pcre2_code_free((pcre2_code *)regex);
}
