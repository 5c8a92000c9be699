#include "cli/run/secrets/stand_in.h"

#include "policy/util/alloc.h"
#include "policy/util/digest.h"
#include "policy/util/text.h"

#include <ctype.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

#define REMEMBERED_PREFIX "sk-ant-"
#define UNGUESSABLE_LENGTH 64

/* Only prefixes that issuers publish: in a password, the first word is part of the secret. */
static const char *const prefixes[] = {
    "sk-ant-api03-", "sk-ant-oat01-", "sk-ant-", "sk-proj-", "sk-svcacct-", "sk-or-v1-", "sk-",   "sk_live_",
    "sk_test_",      "github_pat_",   "ghp_",    "gho_",     "ghu_",        "ghs_",      "ghr_",  "glpat-",
    "npm_",          "pypi-",         "hf_",     "gsk_",     "xai-",        "xoxb-",     "xoxp-", "AIza",
};

static size_t prefix_length(const char *value)
{
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_after(value, prefixes[i]))
            return strlen(prefixes[i]);
    return 0;
}

/* One alphabet for the whole text, or the stand-in would tell which characters of the value are digits. */
static const char *choose_alphabet(const char *text)
{
    static const char *const alphabets[] = {DIGITS, DIGITS "abcdef", DIGITS "ABCDEF", DIGITS LOWER,
                                            DIGITS UPPER};
    for (size_t i = 0; i < COUNT_OF(alphabets); i++) {
        const char *c = text;
        while (*c && (!isalnum((unsigned char)*c) || strchr(alphabets[i], *c)))
            c++;
        if (!*c)
            return alphabets[i];
    }
    return DIGITS LOWER UPPER;
}

/* claude asks before it uses an API key that it has not seen, so such a key has the same stand-in in each
 * session. A hash gives nothing away there, because the issuer chose the key at random. It would let the
 * session test guesses at a password. */
static unsigned choose_bits(const char *value, size_t position)
{
    unsigned bits;
    if (text_after(value, REMEMBERED_PREFIX) && strlen(value) >= UNGUESSABLE_LENGTH) {
        AUTO_FREE char *text = xasprintf("agenttrace stand-in %zu %s", position, value);
        struct digest digest = digest_of(text, strlen(text));
        digest.hex[2 * sizeof bits] = '\0';
        return (unsigned)strtoul(digest.hex, NULL, 16);
    }
    if (getentropy(&bits, sizeof bits) < 0)
        abort();
    return bits;
}

char *stand_in_make(const char *value)
{
    AUTO_FREE char *stand_in = xstrdup(value);
    char *start = stand_in + prefix_length(value);
    const char *alphabet = choose_alphabet(start);
    size_t random_count = 0;
    for (char *c = start; *c; c++) {
        if (isalnum((unsigned char)*c))
            *c = alphabet[choose_bits(value, random_count++) % strlen(alphabet)];
    }
    return random_count < STAND_IN_MIN_RANDOM ? NULL : TAKE(stand_in);
}
