#include "audit/mask/mask.h"

#include "audit/mask/marks.h"
#include "policy/util/alloc.h"
#include "policy/util/strv.h"

#include <string.h>

#define SHORTEST_SECRET 6
#define SHORTEST_NUMBER 8

struct masker {
    struct strv values;
};

struct masker *masker_new(void)
{
    return xcalloc(1, sizeof(struct masker));
}

void masker_free(struct masker *masker)
{
    if (masker)
        strv_free(&masker->values);
    free(masker);
}

void masker_add(struct masker *masker, const char *value)
{
    /* A value read from a file often ends with a newline that its uses lack. */
    size_t length = strlen(value);
    while (length && strchr(" \r\n", value[length - 1]))
        length--;
    if (length < (strspn(value, "0123456789") == length ? SHORTEST_NUMBER : SHORTEST_SECRET))
        return;
    AUTO_FREE char *trimmed = xstrndup(value, length);
    strv_add_unique(&masker->values, trimmed);
}

static void add_url_passwords(struct masker *masker, const char *text)
{
    for (const char *start, *end = text; (start = url_find_credentials(end, &end));) {
        const char *colon = memchr(start, ':', end - start);
        if (colon) {
            AUTO_FREE char *password = xstrndup(colon + 1, end - colon - 1);
            masker_add(masker, password);
        }
    }
}

void masker_add_environment(struct masker *masker, char *const *environment)
{
    for (char *const *entry = environment; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals)
            continue;
        const char *value = equals + 1;
        /* The path of a file that holds a secret is not one, and the record should show who read it. */
        if (mask_name_is_secret(*entry, equals - *entry) && (*value != '/' || access(value, F_OK) < 0))
            masker_add(masker, value);
        add_url_passwords(masker, value);
    }
}

void marks_add(struct marks *marks, const char *start, const char *end)
{
    if (start >= end)
        return;
    if (!marks->secret)
        marks->secret = xcalloc(marks->length + 1, sizeof *marks->secret);
    memset(marks->secret + (start - marks->text), true, end - start);
}

static struct marks find_secrets(const struct masker *masker, enum mask_scope scope, const char *text)
{
    struct marks marks = {.text = text, .length = strlen(text)};
    for (size_t i = 0; masker && i < masker->values.count; i++) {
        const char *value = masker->values.items[i];
        for (const char *at = text; (at = strstr(at, value)); at++)
            marks_add(&marks, at, at + strlen(value));
    }
    mark_key_shapes(&marks);
    mark_url_credentials(&marks);
    if (scope == MASK_COMMAND)
        mark_named_values(&marks);
    return marks;
}

/* Takes the marks. */
static bool write_masked(struct marks marks, struct buf *out)
{
    AUTO_FREE bool *secret = marks.secret;
    if (!secret) {
        buf_add(out, marks.text, marks.length);
        return false;
    }
    for (size_t i = 0; i < marks.length; i++) {
        if (!secret[i])
            buf_add_char(out, marks.text[i]);
        else if (!secret[i + 1])
            buf_add_str(out, MASK_TEXT);
    }
    return true;
}

bool mask_text(const struct masker *masker, enum mask_scope scope, const char *text, struct buf *out)
{
    return write_masked(find_secrets(masker, scope, text), out);
}

bool mask_finds_secret(const struct masker *masker, enum mask_scope scope, const char *text)
{
    AUTO_FREE bool *secret = find_secrets(masker, scope, text).secret;
    return secret != NULL;
}

bool mask_finds_key(const char *text)
{
    struct marks marks = {.text = text, .length = strlen(text)};
    mark_key_shapes(&marks);
    AUTO_FREE bool *secret = marks.secret;
    return secret != NULL;
}

bool mask_drop_logins(const char *text, struct buf *out)
{
    const char *rest = text;
    for (const char *start, *end = NULL; (start = url_find_credentials(rest, &end)); rest = end + 1)
        buf_add(out, rest, (size_t)(start - rest));
    buf_add_str(out, rest);
    return rest != text;
}

bool mask_words(const struct masker *masker, const char *const *words, size_t count, struct buf *out)
{
    bool masked = false;
    for (size_t i = 0; i < count; i++) {
        struct marks marks = find_secrets(masker, MASK_COMMAND, words[i]);
        mark_option_value(&marks, words, i);
        masked |= write_masked(marks, out);
        buf_add_char(out, '\0');
    }
    return masked;
}
