#include "audit/settings/sieve.h"

#include "audit/mask/mask.h"
#include "policy/glob.h"
#include "policy/match/regex.h"
#include "policy/util/text.h"

#include <ctype.h>

/* Secrets in forms that the masker does not know: a login without a scheme or with a slash in it, a URL's
 * query, and a token as a part of a URL's path, which is how several registries hand them out. */
#define SUSPECT_VALUE                                                \
    ":(?!//git@)[^\\s\"']*[^/\\s\"']@|://\\S*(\\?|/t/)|://[^/\\s]*/" \
    "\\S*?(?=[a-z]*[A-Z0-9])(?=[A-Za-z]*[0-9])[A-Za-z0-9]{16}"

/* Tools differ in how they spell one key (store-dir, storeDir, STORE_DIR), so case, '-' and '_' are dropped.
 */
size_t sieve_enter(struct sieve *sieve, const char *key, size_t length)
{
    size_t before = sieve->path.length;
    buf_add_char(&sieve->path, '/');
    for (size_t i = 0; i < length; i++)
        if (!strchr("-_\"' \t", key[i]))
            buf_add_char(&sieve->path, (char)(key[i] == '/' ? '|' : tolower((unsigned char)key[i])));
    return before;
}

static bool is_harmless_key(const struct sieve *sieve)
{
    const char *path = buf_str(&sieve->path);
    for (size_t i = 0; i < sieve->harmless.count; i++)
        if (glob_match_once(sieve->harmless.items[i], GLOB_PATH, path))
            return true;
    return false;
}

static bool may_hold_secret(const char *text)
{
    /* The masker knows NAME=VALUE, and these files also write NAME = VALUE. */
    AUTO_BUF struct buf tight = {0};
    for (const char *at = text; *at; at++) {
        const char *next = at + strspn(at, " \t");
        if (*next == '=' || (tight.length && tight.data[tight.length - 1] == '=' && *next))
            at = next;
        buf_add_char(&tight, *at);
    }
    struct regex *suspect = NULL;
    struct error ignored;
    bool found = mask_finds_secret(NULL, MASK_COMMAND, buf_str(&tight)) ||
                 regex_compile(SUSPECT_VALUE, false, &suspect, &ignored) < 0 ||
                 regex_match(suspect, text, strlen(text)) != REGEX_NO;
    regex_free(suspect);
    return found;
}

bool sieve_value(struct sieve *sieve, const char *value, struct buf *out)
{
    AUTO_BUF struct buf plain = {0};
    bool had_login = mask_drop_logins(value, &plain);
    bool kept = is_harmless_key(sieve) && !may_hold_secret(buf_str(&plain));
    if (kept)
        buf_add_str(out, buf_str(&plain));
    sieve->left_out |= had_login || !kept;
    return kept;
}
