/* Secrets that can be told only by the name in front of them. */
#include "audit/mask/mask.h"

#include "audit/mask/marks.h"
#include "policy/util/text.h"

#include <ctype.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define LONGEST_NAME 128
#define MOST_LEADING_WORDS 32 /* among which a program's name is looked for */

struct word {
    const char *text;
    size_t length;
};

static bool word_in(struct word word, const char *const *list, bool as_ending)
{
    for (; *list; list++) {
        size_t length = strlen(*list);
        if ((as_ending ? word.length >= length : word.length == length) &&
            strncasecmp(word.text + word.length - length, *list, length) == 0)
            return true;
    }
    return false;
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Words are split at punctuation, and where camelCase rises. */
static struct word next_word(const char **at, const char *end)
{
    while (*at < end && !is_alphanumeric(**at))
        ++*at;
    const char *start = *at;
    while (*at < end && is_alphanumeric(**at) &&
           !(*at > start && isupper((unsigned char)**at) && islower((unsigned char)(*at)[-1])))
        ++*at;
    return (struct word){start, *at - start};
}

/* `before` is the word before it, or empty. */
static bool word_means_secret(struct word before, struct word word, bool last)
{
    static const char *const endings[] = {"token",      "secret",      "secrets",   "password",  "passwd",
                                          "passphrase", "apikey",      "accesskey", "secretkey", "privatekey",
                                          "credential", "credentials", NULL};
    if (word_in(word, WORDS("key"), false))
        return before.length &&
               !word_in(before, WORDS("public", "pub", "config", "sort", "cache", "primary"), false);
    return word_in(word, endings, true) ||
           word_in(word, WORDS("pass", "authorization", "cookie", "pat", "dsn", "bearer"), false) ||
           (last && word_in(word, WORDS("auth", "jwt"), false)) ||
           (before.length && word_in(word, WORDS("pwd", "signature"), false));
}

bool mask_name_is_secret(const char *name, size_t length)
{
    /* A name that ends so tells something about a secret, such as where it is. */
    static const char *const about[] = {
        "file", "path",   "dir",   "sock",     "socket", "helper", "stdin",    "fd",       "name", "type",
        "mode", "method", "limit", "provider", "store",  "user",   "username", "checking", NULL};
    bool secret = false;
    const char *at = name;
    for (struct word before = {0}, word; (word = next_word(&at, name + length)).length; before = word) {
        bool last = at == name + length;
        if ((!before.length && word_in(word, WORDS("no", "max", "with", "ask"), false)) ||
            (last && word_in(word, about, false)))
            return false;
        secret |= word_means_secret(before, word, last);
    }
    return secret;
}

static const char *name_start(const struct marks *marks, const char *end)
{
    const char *start = end;
    while (start > marks->text && end - start < LONGEST_NAME && is_name_character(start[-1]))
        start--;
    return start;
}

static const char *skip_scheme(const char *value)
{
    size_t length = strcspn(value, BLANKS);
    bool scheme = word_in((struct word){value, length}, WORDS("bearer", "basic", "token"), false);
    return scheme && value[length] == ' ' ? value + length + 1 : value;
}

/* $NAME only refers to a secret. */
static bool is_reference(const char *value)
{
    return value[0] == '$' && value[1] && (strchr("{(", value[1]) || isupper((unsigned char)value[1]));
}

/* The quote that ends a string in which `at` lies, or the end of the text. */
static const char *closing_quote(const char *at, char quote)
{
    for (; *at && *at != quote; at++)
        at += quote == '"' && at[0] == '\\' && at[1];
    return at;
}

/* Marks a value inside a script or a document, and returns its end. */
static const char *mark_value(struct marks *marks, const char *value)
{
    bool escaped = value[0] == '\\' && value[1] == '"';
    char quote = value[escaped];
    bool quoted = quote == '\'' || quote == '"';
    value = skip_scheme(value + escaped + quoted);
    if (quote != '\'' && is_reference(value))
        return value;
    const char *end = quoted && !escaped ? closing_quote(value, quote)
                                         : value + strcspn(value, quoted ? "\"" : BLANKS "'\";&|");
    marks_add(marks, value, end);
    return end;
}

/* When the name starts an argument or a quoted word, and that is no script, all the rest of it is the value,
 * whatever it holds. Marks that, and returns its end; otherwise returns `value`. */
static const char *mark_rest_of_word(struct marks *marks, struct word name, const char *value)
{
    const char *end = marks->text + marks->length;
    bool header = name.text[name.length] == ':' && word_in(name, WORDS("cookie", "authorization"), true);
    if (name.text > marks->text) {
        char quote = name.text[-1];
        if ((quote != '\'' && quote != '"') || is_reference(skip_scheme(value)))
            return value;
        bool escaped = name.text - 1 > marks->text && name.text[-2] == '\\';
        end = escaped ? strchrnul(value, quote) : closing_quote(value, quote);
        if (!*end)
            return value;
    }
    if (*name.text != '-' && !header && value + strcspn(value, BLANKS) < end)
        return value;
    marks_add(marks, header ? skip_scheme(value) : value, end);
    return end;
}

/* NAME=VALUE, "NAME": VALUE and NAME: VALUE. Returns where to look next. */
static const char *mark_after_sign(struct marks *marks, const char *sign)
{
    const char *end = sign, *value = sign + 1;
    while (end > marks->text && sign - end < 2 && strchr("\"'\\", end[-1]))
        end--;
    const char *start = name_start(marks, end);
    if (!mask_name_is_secret(start, end - start) || (*sign == ':' && (*value == ':' || *value == '/')))
        return value;
    if (*sign == ':')
        value += strspn(value, " ");
    const char *word_end =
        end == sign ? mark_rest_of_word(marks, (struct word){start, end - start}, value) : value;
    const char *value_end = mark_value(marks, value);
    return word_end > value_end ? word_end : value_end;
}

static bool is_user_option(struct word option)
{
    return word_in(option, WORDS("-u", "--user", "--proxy-user"), false);
}

/* USER:PASSWORD, but not a container's 1000:1000. */
static void mark_password_of_user(struct marks *marks, const char *value, const char *end)
{
    const char *colon = memchr(value, ':', end - value);
    if (colon && colon[1] != '$' && colon + 1 + strspn(colon + 1, "0123456789") < end)
        marks_add(marks, colon + 1, end);
}

/* --NAME VALUE and Bearer VALUE. Returns where to look next. */
static const char *mark_after_space(struct marks *marks, const char *space)
{
    const char *start = name_start(marks, space), *value = space + 1;
    struct word name = {start, space - start};
    if (is_user_option(name))
        mark_password_of_user(marks, value, value + strcspn(value, BLANKS));
    bool option = *start == '-' && mask_name_is_secret(start, name.length);
    bool bearer = name.length == strlen("Bearer") && text_after(start, "Bearer");
    return (option || bearer) && *value != '-' ? mark_value(marks, value) : value;
}

/* How the command that is being read takes a password after -p. */
enum short_option {
    SHORT_GLUED = 1 << 0,
    SHORT_APART = 1 << 1,
};

/* Any word can be the program, because of `sudo`, `docker exec`, `ssh` and the like. */
static unsigned short_option_of(struct word before, struct word word)
{
    const char *slash = memrchr(word.text, '/', word.length);
    if (slash && (!before.length || word_in((struct word){word.text, slash - word.text}, WORDS("bin"), true)))
        word = (struct word){slash + 1, word.length - (slash + 1 - word.text)};
    if (word_in(word, WORDS("sshpass"), false))
        return SHORT_GLUED | SHORT_APART;
    if (word_in(word, WORDS("login"), false))
        return before.length && *before.text != '-' ? SHORT_APART : 0;
    static const char *const clients[] = {"mysql",         "mysqldump", "mysqladmin", "mysqlcheck",
                                          "mysqlimport",   "mysqlshow", "mariadb",    "mariadb-dump",
                                          "mariadb-admin", NULL};
    return word_in(word, clients, false) && !word_in(before, WORDS("--name", "-name"), false) ? SHORT_GLUED
                                                                                              : 0;
}

/* Marks the password that the -p at `option` brings, if any, and returns its end. */
static const char *mark_short_option(struct marks *marks, const char *option, unsigned takes)
{
    const char *value = option + strlen("-p"), *next = value + strspn(value, " \t");
    if (next > value)
        return takes & SHORT_APART && *next != '-' ? mark_value(marks, next) : value;
    if (!(takes & SHORT_GLUED))
        return value;
    if (option[-1] != '\'' && (option[-1] != '"' || is_reference(value)))
        return mark_value(marks, value);
    const char *end = closing_quote(value, option[-1]);
    marks_add(marks, value, end);
    return end;
}

static char quote_after(char quote, char c)
{
    if (quote)
        return (char)(c == quote ? 0 : quote);
    return (char)(c == '\'' || c == '"' ? c : 0);
}

/* Follows a script's commands just far enough to know whose option each -p is. */
static void mark_short_options(struct marks *marks)
{
    struct word before = {0};
    unsigned takes = 0;
    char quote = 0; /* one that opened after the program's name, and so hides separators */
    for (const char *at = marks->text; *at;) {
        if (!takes)
            quote = 0;
        struct word word = {at, strcspn(at, BLANKS "'\"\\;&|(`")};
        if (word.length && takes && text_after(at, "-p")) {
            const char *end = mark_short_option(marks, at, takes);
            takes = takes & SHORT_APART && end > at + 2 ? 0 : takes; /* A later -p is a port. */
            for (; at < end; at++)
                quote = quote_after(quote, *at);
        } else if (word.length) {
            takes |= short_option_of(before, word);
            before = word;
            at += word.length;
        } else {
            quote = quote_after(quote, *at);
            if (!quote && strchr(";&|(`\n", *at) && !(*at == '&' && at > marks->text && at[-1] == '>')) {
                takes = 0;
                before.length = 0;
            }
            at += 1 + (*at == '\\' && at[1] && strchr("\n;", at[1]));
        }
    }
}

void mark_named_values(struct marks *marks)
{
    for (const char *at = marks->text; (at = strpbrk(at, "=: "));)
        at = *at == ' ' ? mark_after_space(marks, at) : mark_after_sign(marks, at);
    if (strchr(marks->text, ' ') && strstr(marks->text, "-p"))
        mark_short_options(marks);
}

static unsigned short_option_before(const char *const *words, size_t index)
{
    struct word before = {0};
    unsigned takes = 0;
    for (size_t i = 0; i < index && i < MOST_LEADING_WORDS; i++) {
        struct word word = {words[i], strlen(words[i])};
        takes |= short_option_of(before, word);
        before = word;
    }
    return takes;
}

void mark_option_value(struct marks *marks, const char *const *words, size_t index)
{
    if (index == 0)
        return;
    const char *text = marks->text, *end = text + marks->length, *before = words[index - 1];
    struct word option = {before, strlen(before)};
    bool bare_option = *before == '-' && !strpbrk(before, "= ");

    if (bare_option && *text != '-' &&
        (mask_name_is_secret(before, option.length) ||
         (text_equal(before, "-p") && short_option_before(words, index) & SHORT_APART)))
        marks_add(marks, text, end);
    else if (is_user_option(option) || text_after(text, "--user="))
        mark_password_of_user(marks, text, end);
    else if (text_after(text, "-p") && short_option_before(words, index) & SHORT_GLUED)
        marks_add(marks, text + 2, end);
}
