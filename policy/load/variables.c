/* ${NAME}, ${NAME:-fallback} and ${NAME[@]}. */
#include "policy/load/load.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <ctype.h>

void variables_set(struct policy *policy, const char *name, const char *value)
{
    struct map_entry *entry = map_entry_str(&policy->variables, name);
    free(entry->value);
    entry->value = xstrdup(value);
}

const char *policy_variable(const struct policy *policy, const char *name)
{
    return map_get_str(&policy->variables, name);
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return isdigit((unsigned char)text[0]) ? 0 : length;
}

/* An empty value counts as none, or a rule for a directory would become one for the root. */
static const char *use_variable(struct policy *policy, const char *text, size_t length)
{
    AUTO_FREE char *name = xstrndup(text, length);
    const char *value = policy_variable(policy, name);
    if (!value || !*value)
        return NULL;
    strv_add_unique(&policy->used_variables, name);
    return value;
}

static void add_value(const char *value, bool as_glob, struct buf *out)
{
    if (as_glob)
        glob_escape(value, out);
    else
        buf_add_str(out, value);
}

static const char *closing_brace(const char *at, const char *end)
{
    for (size_t depth = 0; at < end; at++) {
        if (*at == '}' && depth-- == 0)
            return at;
        depth += *at == '{';
        at += *at == '\\';
    }
    return NULL;
}

struct expansion {
    struct policy *policy;
    bool as_glob;
    unsigned depth;
    struct buf text;
    struct error *err;
};

static int expand_span(struct expansion *expansion, const char *at, const char *end);

/* `name` is just after "${", and `close` at its "}". */
static int expand_reference(struct expansion *expansion, const char *name, const char *close)
{
    size_t length = name_length(name);
    const char *fallback = text_after(name + length, ":-");
    if (length == 0 || (!fallback && name + length != close))
        return error_set(expansion->err, 0, "bad variable ${%.*s}: write ${NAME} or ${NAME:-fallback}",
                         (int)(close - name), name);
    const char *value = use_variable(expansion->policy, name, length);
    if (value) {
        add_value(value, expansion->as_glob, &expansion->text);
        return 0;
    }
    if (!fallback)
        return error_set(expansion->err, 0, "the variable ${%.*s} is undefined or empty", (int)length, name);
    if (++expansion->depth > YAML_MAX_DEPTH)
        return error_set(expansion->err, 0, "fallbacks are nested deeper than %d levels", YAML_MAX_DEPTH);
    int result = expand_span(expansion, fallback, close);
    expansion->depth--;
    return result;
}

static int expand_span(struct expansion *expansion, const char *at, const char *end)
{
    while (at < end) {
        if (expansion->text.length > PATTERN_MAX_BYTES)
            return error_set(expansion->err, 0, "an entry is longer than %d bytes", PATTERN_MAX_BYTES);
        if (at[0] == '$' && at[1] == '{') {
            const char *close = closing_brace(at + 2, end);
            if (!close)
                return error_set(expansion->err, 0, "a ${ is not closed");
            if (expand_reference(expansion, at + 2, close) < 0)
                return -1;
            at = close + 1;
            continue;
        }
        bool escape = at[0] == '\\' && at + 1 < end && (expansion->as_glob || at[1] == '$');
        if (escape && expansion->as_glob)
            buf_add_char(&expansion->text, '\\');
        at += escape;
        buf_add_char(&expansion->text, *at++);
    }
    return 0;
}

/* Each absolute path in a value such as PATH's, followed by `tail`. */
static void expand_list(const char *value, const char *tail, bool as_glob, struct strv *out)
{
    while (value && *value) {
        AUTO_BUF struct buf item = {0};
        for (; *value && *value != ':'; value++) {
            value += value[0] == '\\' && value[1] == ':';
            buf_add_char(&item, *value);
        }
        value += *value == ':';
        if (buf_str(&item)[0] != '/')
            continue;
        struct buf result = {0};
        add_value(item.data, as_glob, &result);
        buf_add_str(&result, tail);
        strv_add_owned(out, buf_take(&result));
    }
}

int variables_expand(struct policy *policy, const char *text, bool as_glob, struct strv *out,
                     struct error *err)
{
    /* Left as text, "$HOME/.ssh" would quietly name something in the workspace. */
    size_t bare = text[0] == '$' ? name_length(text + 1) : 0;
    AUTO_FREE char *braced = bare ? xasprintf("${%.*s}%s", (int)bare, text + 1, text + 1 + bare) : NULL;
    text = braced ?: text;

    const char *name = text_after(text, "${");
    size_t length = name ? name_length(name) : 0;
    const char *after_list = length ? text_after(name + length, "[@]}") : NULL;
    if (length && text_after(name + length, ":-}/") && !use_variable(policy, name, length)) {
        AUTO_FREE char *warning = xasprintf("%s matches nothing: %.*s is not set", text, (int)length, name);
        policy_add_warning(policy, warning);
        return 0;
    }
    struct expansion expansion = {.policy = policy, .as_glob = as_glob, .err = err};
    int result = expand_span(&expansion, after_list ?: text, text + strlen(text));
    if (result == 0 && after_list)
        expand_list(use_variable(policy, name, length), buf_str(&expansion.text), as_glob, out);
    else if (result == 0 && expansion.text.length > 0)
        strv_add(out, expansion.text.data);
    buf_free(&expansion.text);
    return result;
}

int variables_expand_one(struct policy *policy, const char *text, char **out, struct error *err)
{
    AUTO_STRV struct strv results = {0};
    if (variables_expand(policy, text, false, &results, err) < 0)
        return -1;
    if (results.count != 1)
        return error_set(err, 0, "%s must stand for exactly one value", text);
    *out = xstrdup(results.items[0]);
    return 0;
}
